package trajio

import (
	"bufio"
	"bytes"
	"io"
	"os"
)

// spoolMemory is how much a spool holds before it moves to a file.
var spoolMemory = 8 << 20

// spool keeps bytes until they can be used. Its file has no name where the
// system allows that, so not even a killed process leaves it behind.
type spool struct {
	dir      string // "" is the system's folder for temporary files
	held     bytes.Buffer
	file     *os.File
	buffered *bufio.Writer
	fileless bool // no file could be made, so memory must do
}

func (s *spool) Write(p []byte) (int, error) {
	if s.file == nil && !s.fileless && s.held.Len()+len(p) > spoolMemory {
		var err error
		s.file, err = os.CreateTemp(s.dir, temporaryPrefix)
		if s.fileless = err != nil; !s.fileless {
			_ = os.Remove(s.file.Name()) // or else in close
			s.buffered = bufio.NewWriterSize(s.file, writeBuffer)
			_, _ = s.held.WriteTo(s.buffered) // whose error lasts
			s.held = bytes.Buffer{}
		}
	}
	if s.file == nil {
		return s.held.Write(p)
	}
	return s.buffered.Write(p)
}

// reader returns all that was written.
func (s *spool) reader() (*io.SectionReader, error) {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.held.Bytes()), 0, int64(s.held.Len())), nil
	}
	if err := s.buffered.Flush(); err != nil {
		return nil, err
	}
	size, err := s.file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(s.file, 0, size), err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// WriteWhole gives w all that write produces, or nothing if write fails. It is
// [Save] for a stream. Long output waits in the folder for temporary files.
func WriteWhole(w io.Writer, write func(io.Writer) error) error {
	s := &spool{}
	defer s.close()
	if err := write(s); err != nil {
		return err
	}
	whole, err := s.reader()
	if err == nil {
		_, err = io.Copy(w, whole)
	}
	return err
}

package trajio

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/natefinch/atomic"
)

// temporaryPrefix starts the name of a file that is still being written.
const temporaryPrefix = ".dynainfer-tmp-"

const writeBuffer = 1 << 16 // bytes

// Save replaces the file at path with what write produces, and makes its folder
// if need be. After an error or a crash the old file is still whole. It replaces
// any file; a [Guard] says which may be.
func Save(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return inFile(path, writeDevice(path, write))
	}
	file, err := stage(followed(path), temporaryPrefix, io.Discard, write)
	if err != nil {
		return err
	}
	defer file.discard()
	return file.commit()
}

// writeDevice writes to a pipe or a device, which must not be replaced.
func writeDevice(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return writeBuffered(f, write)
}

func writeBuffered(f io.Writer, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, writeBuffer)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// stagedFile is complete on disk, but not yet under its name.
type stagedFile struct{ temporary, path string }

// stage makes the temporary file itself because atomic.WriteFile would leave a
// new file readable by its owner alone. digest gets a copy of the content.
func stage(path, prefix string, digest io.Writer, write func(io.Writer) error) (stagedFile, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return stagedFile{}, inFile(path, err)
	}
	file := stagedFile{filepath.Join(filepath.Dir(path), prefix+rand.Text()), path}
	f, err := os.OpenFile(file.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return stagedFile{}, inFile(path, err)
	}
	if old, err := os.Stat(path); err == nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err = writeBuffered(io.MultiWriter(f, digest), write); err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		file.discard()
	}
	return file, inFile(path, err)
}

func (s stagedFile) commit() error {
	err := atomic.ReplaceFile(s.temporary, s.path)
	if link := (*os.LinkError)(nil); errors.As(err, &link) {
		err = link.Err
	}
	return inFile(s.path, err)
}

func (s stagedFile) discard() { _ = os.Remove(s.temporary) }

// followed returns where a path leads through its links. One that leads nowhere
// as it stands, such as absent/../file, may do so once it is cleaned.
func followed(path string) string {
	for _, form := range []string{path, filepath.Clean(path)} {
		if target, err := filepath.EvalSymlinks(form); err == nil {
			return target
		}
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func remove(dir string, names ...string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return inFile(path, err)
		}
	}
	return nil
}

// syncFolder makes renamings outlast a power cut. Windows and some file systems
// cannot sync a folder, so only a failure of the disk counts. Tests replace it.
var syncFolder = func(dir string) error {
	f, err := os.Open(dir)
	if err == nil {
		defer f.Close()
		err = f.Sync()
	}
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}

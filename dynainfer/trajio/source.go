package trajio

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// source is a file that can be read more than once.
type source struct {
	path string
	name string // in errors
	stem string // in ids and attributes

	size   int64  // when first opened, so that a file may grow meanwhile
	copied *spool // what a pipe held

	inPieces bool   // it is a table, and was cut
	whole    bool   // its pieces do not settle how to read it
	order    string // of day and month, for the pieces that leave it open
	outline         // from the survey
}

// newSources names the files without folder and extension, or by their paths if those collide.
func newSources(paths []string) []*source {
	sources := mapped(paths, func(path string) *source {
		name := path
		if path == "-" {
			name = "standard input"
		}
		return &source{path: path, name: name, stem: strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))}
	})
	if hasRepeats(mapped(sources, func(src *source) string { return src.stem })) {
		for _, src := range sources {
			src.stem = filepath.ToSlash(src.name)
		}
	}
	return sources
}

var errLargeFile = fmt.Errorf("it is larger than the limit of %d GiB", maxFileBytes>>30)

// use passes the content to read. A pipe is copied, and a large one to a temporary file unless inMemory is set.
func (src *source) use(stdin io.Reader, inMemory bool, read func(*io.SectionReader) error) error {
	pipe := cmp.Or[io.Reader](stdin, os.Stdin)
	if src.copied == nil && src.path != "-" {
		f, err := os.Open(src.path)
		if err != nil {
			return err
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			if src.size = cmp.Or(src.size, info.Size()); src.size > maxFileBytes {
				return errLargeFile
			}
			return read(io.NewSectionReader(f, 0, src.size))
		}
		pipe = f
	}
	if src.copied == nil {
		src.copied = &spool{fileless: inMemory}
		if _, err := io.Copy(src.copied, io.LimitReader(pipe, maxFileBytes+1)); err != nil {
			return err
		}
	}
	content, err := src.copied.reader()
	if err != nil {
		return err
	} else if content.Size() > maxFileBytes {
		return errLargeFile
	}
	return read(content)
}

func (src *source) discardCopy() {
	if src.copied != nil {
		src.copied.close()
	}
}

type fileKind int

const (
	textFile fileKind = iota
	arrayFile
	archiveFile
	workbookFile
)

// kindOf goes by the content, and by the name only to explain a damaged file.
func kindOf(content *io.SectionReader, path string) fileKind {
	var start [len(npyMagic)]byte
	_, _ = content.ReadAt(start[:], 0) // the reader reports it
	zipped := string(start[:4]) == "PK\x03\x04" || string(start[:4]) == "PK\x05\x06"
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case string(start[:]) == npyMagic || extension == ".npy" && !zipped:
		return arrayFile
	case zipped && (extension == ".xlsx" || hasWorkbook(content)):
		return workbookFile
	case zipped || extension == ".npz":
		return archiveFile
	}
	return textFile
}

func hasWorkbook(content *io.SectionReader) bool {
	z, err := zip.NewReader(content, content.Size())
	return err == nil && slices.ContainsFunc(z.File, func(f *zip.File) bool { return strings.EqualFold(f.Name, "xl/workbook.xml") })
}

// read passes on the file's trajectories in order, in parts of at most about the given size.
func (src *source) read(r *request, size int, each func(*part) error) error {
	return src.use(r.Stdin, size == oneBatch, func(content *io.SectionReader) error {
		switch kindOf(content, src.path) {
		case arrayFile:
			return readArrayData(archive{keyStates: func() (*npyArray, error) {
				return openArray(io.NewSectionReader(content, 0, content.Size()), content.Size())
			}}, r, true, size, each)
		case archiveFile:
			z, err := openArchive(content, content.Size())
			if err != nil {
				return err
			}
			return readArrayData(z, r, false, size, each)
		case workbookFile:
			p, err := r.readWorkbook(content)
			if err != nil {
				return err
			}
			return each(p)
		}
		return src.readText(*r, content, each)
	})
}

package trajio

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// deflateRatio is the most that a compressed byte can unpack to.
const deflateRatio = 1032

// archive opens arrays by name.
type archive map[string]func() (*npyArray, error)

func openArchive(r io.ReaderAt, size int64) (archive, error) {
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a whole .npz archive", errCutShort)
	}
	if len(z.File) > maxArrays {
		return nil, fmt.Errorf("it has %d arrays; the limit is %d", len(z.File), maxArrays)
	}
	arrays := archive{}
	var unpacked uint64
	for _, f := range z.File {
		if unpacked += min(f.UncompressedSize64, maxFileBytes+1); unpacked > maxFileBytes {
			return nil, fmt.Errorf("it unpacks to more than the limit of %d GiB", maxFileBytes>>30)
		}
		if unpacked/deflateRatio > uint64(size) || f.Method == zip.Store && f.UncompressedSize64 > uint64(size) {
			return nil, fmt.Errorf("%w: it claims more data than it can hold", errCutShort)
		}
		if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
			arrays[name] = func() (*npyArray, error) {
				entry, err := f.Open() // holds no resource of its own
				if err != nil {
					return nil, fmt.Errorf("%w: %w", errCutShort, err)
				}
				return openArray(entry, int64(f.UncompressedSize64))
			}
		}
	}
	if len(arrays) == 0 && len(z.File) > 0 {
		return nil, errors.New("it is neither a .npz archive nor a .xlsx workbook; unpack it, or save it as CSV")
	}
	return arrays, nil
}

func (z archive) names() []string { return slices.Sorted(maps.Keys(z)) }

// readNamed opens one array of an archive for read.
func readNamed[T any](z archive, name string, read func(*npyArray) (T, error)) (values T, shape []int, err error) {
	if z[name] == nil {
		return values, nil, fmt.Errorf("there is no array %q; it has %s", name, listNames(z.names()))
	}
	a, err := z[name]()
	if err == nil {
		values, err = read(a)
	}
	if err != nil {
		return values, nil, inArray(name, err)
	}
	return values, a.shape, nil
}

func inArray(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("array %q: %w", name, err)
}

// listNames quotes the first few names for a message.
func listNames(names []string) string {
	const most = 12
	if len(names) == 0 {
		return "none"
	}
	list := strings.Join(mapped(names[:min(len(names), most)], func(name string) string { return fmt.Sprintf("%.40q", name) }), ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// ReadArrays reads every array of a .npz file in row-major order. Floats become
// []float32 or []float64 by their size, bytes []uint8, other integers []int64
// and text []string.
func ReadArrays(path string) (dynainfer.Arrays, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, inFile(path, err)
	}
	arrays, err := readArrays(f, info.Size())
	return arrays, inFile(path, err)
}

func readArrays(r io.ReaderAt, size int64) (dynainfer.Arrays, error) {
	z, err := openArchive(r, size)
	if err != nil {
		return nil, err
	}
	arrays, total := dynainfer.Arrays{}, 0
	for _, name := range z.names() {
		data, shape, err := readNamed(z, name, func(a *npyArray) (any, error) {
			if total += a.count; total > dynainfer.MaxValues {
				return nil, fmt.Errorf("the file has more than the limit of %d values", dynainfer.MaxValues)
			}
			return readNatural(a)
		})
		if err != nil {
			return nil, err
		}
		arrays[name] = dynainfer.Array{Shape: shape, Data: data}
	}
	return arrays, nil
}

func readNatural(a *npyArray) (any, error) {
	switch {
	case a.isText():
		return readTexts(a, a.count)
	case a.kind == 'f' && a.width <= 4:
		return readNumbers[float32](a, a.count)
	case a.kind == 'f' || a.isTime():
		return readNumbers[float64](a, a.count)
	case a.kind == 'u' && a.width == 1:
		return readNumbers[uint8](a, a.count)
	}
	return readNumbers[int64](a, a.count)
}

// WriteArrays writes a .npz file. The same arrays give the same bytes.
func WriteArrays(path string, arrays dynainfer.Arrays) error {
	return Save(path, func(w io.Writer) error { return writeArrays(w, arrays) })
}

func writeArrays(w io.Writer, arrays dynainfer.Arrays) error {
	z := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		entry, err := z.CreateHeader(&zip.FileHeader{Name: name + ".npy", Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		if err := writeArray(entry, arrays[name]); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return z.Close()
}

// inFile puts the path in front of an error, in place of the system's own
// mention of it or of a temporary file.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	var system *fs.PathError
	if errors.As(err, &system) {
		err = system.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

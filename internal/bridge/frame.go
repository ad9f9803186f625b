package bridge

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// maxArrayBytes is the readers' limit on a file.
const maxArrayBytes = 16 << 30

// header starts a frame. It follows its own length, of four bytes, and is followed by
// the values of its arrays. All numbers are little-endian.
type header[Head any] struct {
	Head   Head    `json:"head"`
	Arrays []entry `json:"arrays"`
}

type entry struct {
	Name  string `json:"name"`
	Type  string `json:"type"` // as NumPy writes it
	Shape []int  `json:"shape"`
}

// readFrame returns io.EOF only where a frame would begin.
func readFrame[Head any](r io.Reader) (Head, dynainfer.Arrays, error) {
	var h header[Head]
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return h.Head, nil, err
	}
	decoder := json.NewDecoder(io.LimitReader(r, int64(length)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&h)
	arrays := dynainfer.Arrays{}
	for _, e := range h.Arrays {
		var values any
		if err == nil {
			values, err = e.read(r)
		}
		arrays[e.Name] = dynainfer.Array{Shape: e.Shape, Data: values}
	}
	if err == io.EOF { //nolint:errorlint // readers return it bare
		err = io.ErrUnexpectedEOF
	}
	return h.Head, arrays, err
}

func (e entry) read(r io.Reader) (any, error) {
	switch e.Type {
	case "|u1":
		return readValues[uint8](r, e)
	case "<i8":
		return readValues[int64](r, e)
	case "<f4":
		return readValues[float32](r, e)
	case "<f8":
		return readValues[float64](r, e)
	}
	return nil, fmt.Errorf("array %q has the unknown type %q", e.Name, e.Type)
}

func readValues[T uint8 | int64 | float32 | float64](r io.Reader, e entry) ([]T, error) {
	count, most := int64(1), maxArrayBytes/int64(binary.Size(T(0)))
	for _, side := range e.Shape {
		if side < 0 || int64(side) > most/max(count, 1) {
			return nil, fmt.Errorf("array %q of shape %v is past the limit of %d GiB", e.Name, e.Shape, maxArrayBytes>>30)
		}
		count *= int64(side)
	}
	values := make([]T, count)
	if bytes, ok := any(values).([]uint8); ok {
		_, err := io.ReadFull(r, bytes)
		return values, err
	}
	for part := range slices.Chunk(values, chunk) {
		if err := binary.Read(r, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// chunk bounds the copy that package binary makes of a slice.
const chunk = 1 << 13

func writeFrame(w *bufio.Writer, head any, arrays dynainfer.Arrays) error {
	h := header[any]{head, []entry{}}
	var writes []func() error
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		e := entry{Name: name, Shape: append([]int{}, arrays[name].Shape...)}
		switch values := arrays[name].Data.(type) {
		case []uint8:
			e.Type, writes = "|u1", append(writes, valueWriter(w, values))
		case []int64:
			e.Type, writes = "<i8", append(writes, valueWriter(w, values))
		case []float32:
			e.Type, writes = "<f4", append(writes, valueWriter(w, values))
		case []float64:
			e.Type, writes = "<f8", append(writes, valueWriter(w, values))
		default:
			return fmt.Errorf("array %q has the type %T, which a frame cannot hold", name, values)
		}
		h.Arrays = append(h.Arrays, e)
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...))
	for _, write := range writes {
		err = cmp.Or(err, write())
	}
	return cmp.Or(err, w.Flush())
}

func valueWriter[T any](w io.Writer, values []T) func() error {
	return func() error {
		for part := range slices.Chunk(values, chunk) {
			if err := binary.Write(w, binary.LittleEndian, part); err != nil {
				return err
			}
		}
		return nil
	}
}

func vector[T any](values []T) dynainfer.Array {
	return dynainfer.Array{Shape: []int{len(values)}, Data: values}
}

// valuesOf returns nil for an array that is absent or of another type.
func valuesOf[T any](arrays dynainfer.Arrays, name string) []T {
	values, _ := arrays[name].Data.([]T)
	return values
}

// under returns the arrays whose names have a prefix, without it.
func under(arrays dynainfer.Arrays, prefix string) dynainfer.Arrays {
	found := dynainfer.Arrays{}
	for name, array := range arrays {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = array
		}
	}
	return found
}

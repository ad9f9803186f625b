package trajio

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"codeberg.org/sbinet/npyio/npy"
	"codeberg.org/sbinet/npyio/npy/float16"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// chunk is the number of values converted at a time.
const chunk = 1 << 13

var errCutShort = errors.New("the file is truncated or damaged")

// npyArray is an array whose header has been read and checked, and whose values
// can be read once.
type npyArray struct {
	shape   []int
	count   int
	kind    byte    // NumPy's letter
	width   int     // bytes in a value
	tick    float64 // seconds in one unit of a date or a duration
	order   binary.ByteOrder
	fortran bool
	values  io.Reader
}

// openArray reads the header of an array that takes size bytes in all.
func openArray(r io.Reader, size int64) (*npyArray, error) {
	buffered := bufio.NewReader(r)
	header, headerBytes, err := readHeader(buffered)
	if err != nil {
		return nil, err
	}
	a := &npyArray{shape: header.Descr.Shape, fortran: header.Descr.Fortran, values: buffered}
	if err := a.setType(strings.Trim(header.Descr.Type, `'"`)); err != nil {
		return nil, err
	}
	if a.count, err = countValues(a.shape); err != nil {
		return nil, err
	}
	if need, have := int64(a.count)*int64(a.width), size-headerBytes; need > have {
		return nil, fmt.Errorf("%w: shape %v needs %d bytes, but there are %d", errCutShort, a.shape, need, have)
	}
	return a, nil
}

// readHeader guards npyio's parser, which trusts the stated length and panics
// on a malformed dictionary.
func readHeader(r *bufio.Reader) (header npy.Header, size int64, err error) {
	start, err := r.Peek(12)
	if err != nil {
		return header, 0, errCutShort
	}
	if !bytes.HasPrefix(start, npy.Magic[:]) {
		return header, 0, errors.New("it is not a NumPy array")
	}
	size = 10 + int64(binary.LittleEndian.Uint16(start[8:]))
	if start[6] > 1 {
		size = 12 + int64(binary.LittleEndian.Uint32(start[8:]))
	}
	if size > maxHeaderBytes {
		return header, 0, fmt.Errorf("the array's header has %d bytes; the limit is %d", size, maxHeaderBytes)
	}
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%w: the array's header is malformed", errCutShort)
		}
	}()
	parsed, err := npy.NewReader(r)
	if err != nil {
		return header, 0, fmt.Errorf("%w: %w", errCutShort, err)
	}
	return parsed.Header, size, nil
}

func countValues(shape []int) (int, error) {
	if len(shape) > maxAxes {
		return 0, fmt.Errorf("the array has %d axes; the limit is %d", len(shape), maxAxes)
	}
	count, bound := 1, 1
	for _, side := range shape {
		if side < 0 {
			return 0, fmt.Errorf("shape %v has a negative length", shape)
		}
		if side > dynainfer.MaxValues/bound {
			return 0, fmt.Errorf("shape %v is too large: the limit is %d values", shape, dynainfer.MaxValues)
		}
		count, bound = count*side, bound*max(side, 1)
	}
	return count, nil
}

var (
	typePattern = regexp.MustCompile(`^[<>|=]?(f[248]|[iu][1248]|b1|[US][1-9]\d{0,5}|[Mm]8)(?:\[(\w+)\])?$`)
	tickSeconds = map[string]float64{"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
)

func (a *npyArray) setType(descr string) error {
	if strings.HasSuffix(descr, "O") {
		return errors.New("it holds pickled Python objects, which are never loaded; save plain numbers or text, and pad unequal lengths with NaN")
	}
	match := typePattern.FindStringSubmatch(descr)
	if match == nil || strings.ContainsAny(match[1], "Mm") != (tickSeconds[match[2]] > 0) {
		return fmt.Errorf("its type %.40q is not supported; save real numbers or text", descr)
	}
	a.kind, a.tick, a.order = match[1][0], tickSeconds[match[2]], binary.LittleEndian
	if descr[0] == '>' {
		a.order = binary.BigEndian
	}
	a.width, _ = strconv.Atoi(match[1][1:])
	if a.width > maxTextLength {
		return fmt.Errorf("its texts have %d characters; the limit is %d", a.width, maxTextLength)
	}
	if a.kind == 'U' {
		a.width *= 4
	}
	return nil
}

func (a *npyArray) isText() bool { return a.kind == 'U' || a.kind == 'S' }

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// readNumbers reads the values in row-major order.
func readNumbers[D number](a *npyArray) ([]D, error) {
	switch string(a.kind) + strconv.Itoa(a.width) {
	case "f2":
		return convert(a, func(v uint16) D { return D(float16.Float16Frombits(v).Float32()) })
	case "f4":
		return convert(a, cast[float32, D])
	case "f8":
		return convert(a, cast[float64, D])
	case "i1":
		return convert(a, cast[int8, D])
	case "i2":
		return convert(a, cast[int16, D])
	case "i4":
		return convert(a, cast[int32, D])
	case "i8":
		return convert(a, cast[int64, D])
	case "u1", "b1":
		return convert(a, cast[uint8, D])
	case "u2":
		return convert(a, cast[uint16, D])
	case "u4":
		return convert(a, cast[uint32, D])
	case "u8":
		return convert(a, cast[uint64, D])
	case "M8", "m8":
		return convert(a, func(v int64) D {
			if v == math.MinInt64 { // NumPy's "not a time"
				return D(math.NaN())
			}
			if a.tick < 1 {
				return D(float64(v) / math.Round(1/a.tick))
			}
			return D(float64(v) * a.tick)
		})
	}
	return nil, errors.New("it holds text, not numbers")
}

func cast[S, D number](v S) D { return D(v) }

func convert[S, D number](a *npyArray, to func(S) D) ([]D, error) {
	out := make([]D, a.count)
	stored := make([]S, min(a.count, chunk))
	for part := range slices.Chunk(out, chunk) {
		if err := binary.Read(a.values, a.order, stored[:len(part)]); err != nil {
			return nil, fmt.Errorf("%w: %w", errCutShort, err)
		}
		for i := range part {
			part[i] = to(stored[i])
		}
	}
	return finishReading(a, out)
}

// readTexts reads the values as text. NaN becomes the empty string.
func readTexts(a *npyArray) ([]string, error) {
	if a.count > dynainfer.MaxTrajectories {
		return nil, fmt.Errorf("it has %d names; the limit is %d", a.count, dynainfer.MaxTrajectories)
	}
	switch {
	case a.kind == 'i':
		values, err := readNumbers[int64](a)
		return mapped(values, func(v int64) string { return strconv.FormatInt(v, 10) }), err
	case a.kind == 'u':
		values, err := readNumbers[uint64](a)
		return mapped(values, func(v uint64) string { return strconv.FormatUint(v, 10) }), err
	case !a.isText():
		values, err := readNumbers[float64](a)
		return mapped(values, func(v float64) string { return formatNumber(v, min(max(8*a.width, 32), 64)) }), err
	}
	out, raw := make([]string, a.count), make([]byte, a.width)
	for i := range out {
		if _, err := io.ReadFull(a.values, raw); err != nil {
			return nil, fmt.Errorf("%w: %w", errCutShort, err)
		}
		text := raw
		if a.kind == 'U' {
			text = nil
			for char := range slices.Chunk(raw, 4) {
				text = utf8.AppendRune(text, rune(a.order.Uint32(char)))
			}
		}
		out[i] = string(bytes.TrimRight(text, "\x00"))
	}
	return finishReading(a, out)
}

// finishReading reads to the end, where an archive checks its sum, and puts
// the values in row-major order.
func finishReading[T any](a *npyArray, values []T) ([]T, error) {
	if n, err := io.CopyN(io.Discard, a.values, 1); n > 0 {
		return nil, fmt.Errorf("there is more data than shape %v holds; save one array in a .npy file", a.shape)
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: %w", errCutShort, err)
	}
	if !a.fortran {
		return values, nil
	}
	out := make([]T, len(values))
	for from, v := range values {
		to := 0
		for _, side := range a.shape {
			to, from = to*side+from%side, from/side
		}
		out[to] = v
	}
	return out, nil
}

func mapped[S, D any](in []S, to func(S) D) []D {
	out := make([]D, len(in))
	for i, v := range in {
		out[i] = to(v)
	}
	return out
}

// formatNumber gives the shortest text that reads back as v, and "" for NaN.
func formatNumber(v float64, bits int) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return ""
	case size == 0 || size >= 1e-5 && size < 1e21:
		return strconv.FormatFloat(v, 'f', -1, bits)
	}
	return strconv.FormatFloat(v, 'e', -1, bits)
}

// writeArray writes one array in NumPy's format. npyio's writer cannot give a
// flat slice a shape.
func writeArray(w io.Writer, a dynainfer.Array) error {
	switch data := a.Data.(type) {
	case *stack:
		return cmp.Or(writeHeader(w, "<f8", a.Shape), data.writePadded(w))
	case []float32:
		return writeValues(w, "<f4", a.Shape, data, 1)
	case []float64:
		return writeValues(w, "<f8", a.Shape, data, 1)
	case []int64:
		return writeValues(w, "<i8", a.Shape, data, 1)
	case []uint8:
		return writeValues(w, "|u1", a.Shape, data, 1)
	case []string:
		width := 1
		for _, text := range data {
			width = max(width, utf8.RuneCountInString(text))
		}
		if width > maxTextLength {
			return fmt.Errorf("a text has %d characters; the limit is %d", width, maxTextLength)
		}
		chars := make([]rune, width*len(data))
		for i, text := range data {
			copy(chars[i*width:], []rune(text))
		}
		return writeValues(w, "<U"+strconv.Itoa(width), a.Shape, chars, width)
	}
	return fmt.Errorf("type %T cannot be saved", a.Data)
}

func writeValues[T number](w io.Writer, descr string, shape []int, data []T, perValue int) error {
	count, err := countValues(shape)
	if err != nil {
		return err
	}
	if count*perValue != len(data) {
		return fmt.Errorf("shape %v does not hold %d values", shape, len(data)/perValue)
	}
	err = writeHeader(w, descr, shape)
	for part := range slices.Chunk(data, chunk) {
		if err == nil {
			err = binary.Write(w, binary.LittleEndian, part)
		}
	}
	return err
}

func writeHeader(w io.Writer, descr string, shape []int) error {
	sides := strings.Join(mapped(shape, strconv.Itoa), ", ")
	if len(shape) == 1 {
		sides += ","
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, sides)
	header += strings.Repeat(" ", 63-(10+len(header))%64) + "\n"
	start := binary.LittleEndian.AppendUint16(append(npy.Magic[:], 1, 0), uint16(len(header)))
	_, err := w.Write(append(start, header...))
	return err
}

package trajio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const npyMagic = "\x93NUMPY"

var (
	errCutShort = errors.New("the file is truncated or damaged")
	errPickled  = errors.New("it holds pickled Python objects, which are never loaded; save plain numbers or text, and pad unequal lengths with NaN")
)

// npyArray is an array whose header has been read and checked, and whose values
// can be read once, in row-major order.
type npyArray struct {
	shape     []int
	count     int
	kind      byte   // NumPy's letter
	width     int    // bytes in a value
	unit      string // of a date or a duration
	ticks     int64  // units in one step of a date or a duration
	bigEndian bool
	fortran   bool

	values   io.Reader
	unread   int
	extended extendedFormat
}

// openArray reads the header of an array that takes size bytes in all.
func openArray(r io.Reader, size int64) (*npyArray, error) {
	header, headerBytes, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	a := &npyArray{values: r}
	if err := a.describe(header); err != nil {
		return nil, err
	}
	if a.count, err = countValues(a.shape); err != nil {
		return nil, err
	}
	if need, have := int64(a.count)*int64(a.width), size-headerBytes; need > have {
		return nil, fmt.Errorf("%w: shape %v needs %d bytes, but there are %d", errCutShort, a.shape, need, have)
	} else if need < have {
		return nil, fmt.Errorf("there is more data than shape %v holds; save one array in a .npy file", a.shape)
	}
	a.unread = a.count
	return a, nil
}

// readHeader returns the text of the dictionary, and the bytes up to its end.
func readHeader(r io.Reader) (string, int64, error) {
	var start [12]byte
	if _, err := io.ReadFull(r, start[:10]); err != nil {
		return "", 0, errCutShort
	}
	if string(start[:len(npyMagic)]) != npyMagic {
		return "", 0, errors.New("it is not a NumPy array")
	}
	fixed := 10
	switch version := start[len(npyMagic)]; version {
	case 1:
	case 2, 3:
		if _, err := io.ReadFull(r, start[fixed:]); err != nil {
			return "", 0, errCutShort
		}
		fixed = len(start)
	default:
		return "", 0, fmt.Errorf("it has NumPy's format %d; formats 1 to 3 are read", version)
	}
	length := int64(binary.LittleEndian.Uint32(start[8:]))
	if length > maxHeaderBytes {
		return "", 0, fmt.Errorf("the array's header has %d bytes; the limit is %d", length, maxHeaderBytes)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return "", 0, errCutShort
	}
	return string(text), int64(fixed) + length, nil
}

// The header is a Python dictionary. Writers differ in its order, quotes and commas.
var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|\[)`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([-\dL,\s]*)\)`)
	typePattern  = regexp.MustCompile(`^[<>|=]?(f(?:[248]|12|16)|[iu][1248]|b1|[US][1-9]\d{0,5}|[Mm]8)(?:\[([1-9]\d{0,8})?([a-zA-Z]+)\])?$`)
)

func (a *npyArray) describe(header string) error {
	malformed := fmt.Errorf("%w: the array's header is malformed", errCutShort)
	descr, fortran, shape := descrEntry.FindStringSubmatch(header), fortranEntry.FindStringSubmatch(header), shapeEntry.FindStringSubmatch(header)
	if descr == nil || fortran == nil || shape == nil {
		return malformed
	}
	for side := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(side, "L")) // Python 2 marks long integers
		if err != nil {
			return malformed
		}
		a.shape = append(a.shape, n)
	}
	a.fortran = fortran[1] == "True" && len(a.shape) > 1
	return a.setType(descr[1])
}

func (a *npyArray) setType(descr string) error {
	switch {
	case descr == "":
		return errors.New("it holds records with named fields; save an array of plain numbers, or a table")
	case strings.Contains(descr, "O"):
		return errPickled
	}
	match := typePattern.FindStringSubmatch(descr)
	if match == nil || match[3] != "" && tickSeconds[match[3]] == 0 {
		return fmt.Errorf("its type %.40q is not supported; save real numbers or text", descr)
	}
	a.kind, a.unit, a.bigEndian = match[1][0], match[3], descr[0] == '>'
	a.ticks, _ = strconv.ParseInt(match[2], 10, 64)
	a.ticks = max(a.ticks, 1)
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
func (a *npyArray) isTime() bool { return a.kind == 'M' || a.kind == 'm' }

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

func mapped[S, D any](in []S, to func(S) D) []D {
	out := make([]D, len(in))
	for i, v := range in {
		out[i] = to(v)
	}
	return out
}

// writeArray writes one array in NumPy's format.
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
	start := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	_, err := w.Write(append(start, header...))
	return err
}

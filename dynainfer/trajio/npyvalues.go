package trajio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/x448/float16"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// chunk is the number of values converted at a time.
const chunk = 1 << 13

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// fill reads the next values as they are stored.
func (a *npyArray) fill(raw []byte) error {
	if a.fortran {
		if err := a.transpose(); err != nil {
			return err
		}
	}
	_, err := io.ReadFull(a.values, raw)
	if a.unread -= len(raw) / a.width; err == nil && a.unread == 0 {
		_, err = io.Copy(io.Discard, a.values) // an archive checks its sum at the end
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errCutShort, err)
	}
	return nil
}

// transpose reads a column-major array whole, and serves it from memory.
func (a *npyArray) transpose() error {
	stored, ordered := make([]byte, a.count*a.width), make([]byte, a.count*a.width)
	a.fortran = false
	if err := a.fill(stored); err != nil {
		return err
	}
	for at := range a.count {
		from, to := at, 0
		for _, side := range a.shape {
			to, from = to*side+from%side, from/side
		}
		copy(ordered[to*a.width:], stored[at*a.width:][:a.width])
	}
	a.values, a.unread = bytes.NewReader(ordered), a.count
	return nil
}

// fillNumbers reads values of the stored type straight into their memory.
func fillNumbers[S number](a *npyArray, values []S) error {
	size := int(unsafe.Sizeof(S(0)))
	for part := range slices.Chunk(values, 4*chunk) { // checksummed while in the cache
		raw := unsafe.Slice((*byte)(unsafe.Pointer(&part[0])), size*len(part))
		if err := a.fill(raw); err != nil {
			return err
		}
		if a.bigEndian != hostIsBigEndian {
			for value := range slices.Chunk(raw, size) {
				slices.Reverse(value)
			}
		}
	}
	return nil
}

// readNumbers reads the next n values. Dates and durations become seconds.
func readNumbers[D number](a *npyArray, n int) ([]D, error) {
	switch string(a.kind) + strconv.Itoa(a.width) {
	case "f2":
		return convert(a, n, func(v uint16) D { return D(float16.Frombits(v).Float32()) })
	case "f4":
		return cast[float32, D](a, n)
	case "f8":
		return cast[float64, D](a, n)
	case "f12", "f16":
		values, err := a.longDoubles(n)
		return mapped(values, func(v float64) D { return D(v) }), err
	case "i1":
		return cast[int8, D](a, n)
	case "i2":
		return cast[int16, D](a, n)
	case "i4":
		return cast[int32, D](a, n)
	case "i8":
		return cast[int64, D](a, n)
	case "u1", "b1":
		return cast[uint8, D](a, n)
	case "u2":
		return cast[uint16, D](a, n)
	case "u4":
		return cast[uint32, D](a, n)
	case "u8":
		return cast[uint64, D](a, n)
	case "M8", "m8":
		return convert(a, n, func(v int64) D { return D(a.seconds(v)) })
	}
	return nil, errors.New("it holds text, not numbers")
}

func cast[S, D number](a *npyArray, n int) ([]D, error) {
	if _, same := any(S(0)).(D); !same {
		return convert(a, n, func(v S) D { return D(v) })
	}
	out := make([]D, n)
	return out, fillNumbers(a, out)
}

func convert[S, D number](a *npyArray, n int, to func(S) D) ([]D, error) {
	out, stored := make([]D, n), make([]S, min(n, chunk))
	for part := range slices.Chunk(out, chunk) {
		if err := fillNumbers(a, stored[:len(part)]); err != nil {
			return nil, err
		}
		for i := range part {
			part[i] = to(stored[i])
		}
	}
	return out, nil
}

// tickSeconds has NumPy's units of time. As durations, its months and years
// have their average lengths.
var tickSeconds = map[string]float64{
	"Y": secondsInYear, "M": secondsInYear / 12, "W": 7 * secondsInDay, "D": secondsInDay, "h": 3600, "m": 60, "s": 1,
	"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "fs": 1e-15, "as": 1e-18,
}

func (a *npyArray) seconds(v int64) float64 {
	switch tick := tickSeconds[a.unit]; {
	case v == math.MinInt64: // NumPy's "not a time"
		return math.NaN()
	case a.unit == "":
		return float64(v)
	case a.kind == 'M' && (a.unit == "M" || a.unit == "Y"):
		months := v * a.ticks * int64(tick/tickSeconds["M"])
		return epochSeconds(time.Unix(0, 0).UTC().AddDate(0, int(months), 0))
	case tick < 1:
		return float64(v) * float64(a.ticks) / math.Round(1/tick)
	default:
		return float64(v) * float64(a.ticks) * tick
	}
}

// readTexts reads the next n values as text. NaN becomes the empty string.
func readTexts(a *npyArray, n int) ([]string, error) {
	if a.count > dynainfer.MaxTrajectories {
		return nil, fmt.Errorf("it has %d names; the limit is %d", a.count, dynainfer.MaxTrajectories)
	}
	switch {
	case a.kind == 'i':
		values, err := readNumbers[int64](a, n)
		return packed(len(values), func(text []byte, i int) []byte { return strconv.AppendInt(text, values[i], 10) }), err
	case a.kind == 'u':
		values, err := readNumbers[uint64](a, n)
		return packed(len(values), func(text []byte, i int) []byte { return strconv.AppendUint(text, values[i], 10) }), err
	case !a.isText():
		values, err := readNumbers[float64](a, n)
		return mapped(values, func(v float64) string { return formatNumber(v, min(max(8*a.width, 32), 64)) }), err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if a.bigEndian {
		order = binary.BigEndian
	}
	var out []string
	buffer := make([]byte, min(n, 8*chunk/a.width)*a.width)
	for len(out) < n {
		raw := buffer[:min(len(buffer), (n-len(out))*a.width)]
		if err := a.fill(raw); err != nil {
			return nil, err
		}
		out = append(out, packed(len(raw)/a.width, func(text []byte, i int) []byte {
			start, value := len(text), raw[i*a.width:][:a.width]
			if a.kind == 'S' {
				return append(text, bytes.TrimRight(value, "\x00")...)
			}
			for char := range slices.Chunk(value, 4) {
				text = utf8.AppendRune(text, rune(order.Uint32(char)))
			}
			return text[:start+len(bytes.TrimRight(text[start:], "\x00"))]
		})...)
	}
	return out, nil
}

// packed returns n texts that share one allocation. add appends text i.
func packed(n int, add func(text []byte, i int) []byte) []string {
	text, ends := make([]byte, 0, 4*n), make([]int, n)
	for i := range ends {
		text = add(text, i)
		ends[i] = len(text)
	}
	all, out, from := string(text), make([]string, n), 0
	for i, to := range ends {
		out[i], from = all[from:to], to
	}
	return out
}

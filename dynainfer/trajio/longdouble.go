package trajio

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// extendedFormat is what a long double was on the machine that wrote it. NumPy
// gives both formats the same name, so only the values tell them apart.
type extendedFormat int

const (
	unknownExtended extendedFormat = iota
	x87Extended                    // 80 bits, then padding that may hold anything
	quadExtended                   // IEEE binary128, as on ARM Linux
)

const (
	extendedBias   = 16383
	extendedNaN    = 0x7fff // the exponent of NaN and the infinities
	extendedSign   = 0x8000
	leadingOne     = 1 << 63
	usefulExponent = 1100 // about the range of a float64
)

// split returns the sign and exponent of a little-endian value, and its leading 64 bits.
func (f extendedFormat) split(raw []byte) (top uint16, mantissa uint64) {
	if f == x87Extended {
		return binary.LittleEndian.Uint16(raw[8:]), binary.LittleEndian.Uint64(raw)
	}
	top, mantissa = binary.LittleEndian.Uint16(raw[14:]), binary.LittleEndian.Uint64(raw[6:])>>1
	if top&^extendedSign != 0 {
		mantissa |= leadingOne
	}
	return top, mantissa
}

// votes counts the values other than 0 that make sense in this format.
func (f extendedFormat) votes(raw []byte, width int) (n int) {
	for value := range slices.Chunk(raw, width) {
		top, mantissa := f.split(value)
		exponent := int(top &^ extendedSign)
		if mantissa >= leadingOne && (exponent == extendedNaN || max(exponent-extendedBias, extendedBias-exponent) < usefulExponent) {
			n++
		}
	}
	return n
}

func (f extendedFormat) value(raw []byte) float64 {
	top, mantissa := f.split(raw)
	v := math.Ldexp(float64(mantissa), int(top&^extendedSign)-extendedBias-63)
	if top&^extendedSign == extendedNaN && mantissa != leadingOne {
		return math.NaN()
	} else if top >= extendedSign {
		return -v
	}
	return v
}

// longDoubles reads the next n values, rounded to float64.
func (a *npyArray) longDoubles(n int) ([]float64, error) {
	out, buffer := make([]float64, n), make([]byte, min(n, chunk)*a.width)
	for part := range slices.Chunk(out, chunk) {
		raw := buffer[:len(part)*a.width]
		if err := a.fill(raw); err != nil {
			return nil, err
		}
		if a.bigEndian {
			for value := range slices.Chunk(raw, a.width) {
				slices.Reverse(value)
			}
		}
		if a.extended == unknownExtended {
			switch x87 := x87Extended.votes(raw, a.width); {
			case a.width == 16 && quadExtended.votes(raw, a.width) > x87:
				a.extended = quadExtended
			case x87 > 0:
				a.extended = x87Extended
			}
		}
		for i := range part {
			value := raw[i*a.width:]
			if a.extended != unknownExtended {
				part[i] = a.extended.value(value)
			} else if binary.LittleEndian.Uint64(value) != 0 {
				return nil, errors.New("its long doubles are in an unknown format; save them as float64")
			}
		}
	}
	return out, nil
}

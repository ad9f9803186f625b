package trajio

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// AppendNumber appends the shortest text that reads back as v, and nothing for NaN.
func AppendNumber(text []byte, v float64) []byte {
	if size := math.Abs(v); size >= 1e-5 && size < 1e15 {
		return appendOrdinary(text, v)
	}
	return appendAnyNumber(text, v, 64)
}

// formatNumber gives the text of AppendNumber, for a float of so many bits.
func formatNumber(v float64, bitSize int) string { return string(appendAnyNumber(nil, v, bitSize)) }

func appendAnyNumber(text []byte, v float64, bitSize int) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return text
	case size == 0 || size >= 1e-5 && size < 1e21:
		return strconv.AppendFloat(text, v, 'f', -1, bitSize)
	}
	return strconv.AppendFloat(text, v, 'e', -1, bitSize)
}

// shortestDecimal returns digits and places with digits/10^places the shortest
// decimal that reads back as |v|, and the nearest of those. digits has 16 or 17
// figures, and may end in zeros. From 1e-5 to 1e15 it takes one exact product.
func shortestDecimal(v float64) (digits uint64, places int) {
	const fractionBits, bias = 52, 1075
	raw := math.Float64bits(v)
	mantissa, exponent := raw&(1<<fractionBits-1)|1<<fractionBits, int(raw>>fractionBits&0x7ff)-bias
	// This scale puts neighbouring floats from 1 to 10 apart. So a whole number
	// reads back as v, and at most one multiple of ten does.
	places = -(exponent * 78913 >> 18) // log₁₀2 as a fraction
	reach, shift := powersOfFive[places], uint(1-exponent-places)&63
	high, low := bits.Mul64(2*mantissa, reach)
	// What follows is in units of 2^-shift, in which half a gap between floats is reach.
	one := uint64(1) << shift
	digits, rest := high<<((64-shift)&63)|low>>shift, low&(one-1)
	// Selections and not branches, since no predictor could learn them.
	tens := digits / 10 * 10
	pastTens := (digits-tens)<<shift | rest
	if digits += (rest + one/2 - 1 + digits&1) >> shift; pastTens < reach {
		digits = tens
	}
	if tens += 10; 10*one-pastTens < reach {
		digits = tens
	}
	return digits, places
}

// eightFigures spreads n < 10⁸ over the bytes of a word, the first figure lowest.
func eightFigures(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7f_0000_007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-10*tens)<<8
}

// appendOrdinary gives the bytes of strconv.AppendFloat(text, v, 'f', -1, 64) in
// a fraction of the time. Most of the work of writing a table is here.
func appendOrdinary(text []byte, v float64) []byte {
	const figures, zeros, longest = 17, 0x3030_3030_3030_3030, 32
	digits, places := shortestDecimal(v)
	if digits < 1e16 {
		digits, places = 10*digits, places+1
	}
	first, middle, last := byte(digits/1e16)|'0', eightFigures(digits/1e8%1e8), eightFigures(digits%1e8)
	whole, used := figures-places, figures-bits.LeadingZeros64(last)/8
	if last == 0 {
		used -= bits.LeadingZeros64(middle) / 8
	}
	middle, last = middle|zeros, last|zeros

	// Whole words go into spare room and are never read back, which would stall.
	text = slices.Grow(text, longest+1)
	text = append(text, '-')[:len(text)+int(math.Float64bits(v)>>63)]
	room, put := text[len(text):][:longest], binary.LittleEndian.PutUint64
	if whole <= 0 {
		put(room, withPoint(zeros, 1))
		room[2-whole] = first
		put(room[3-whole:], middle)
		put(room[11-whole:], last)
		return text[:len(text)+2-whole+used]
	}
	room[0] = first
	put(room[2:], middle)
	put(room[10:], last)
	if whole <= 8 {
		put(room[1:], withPoint(middle, whole-1))
	} else {
		put(room[1:], middle)
		put(room[9:], withPoint(last, whole-9))
	}
	if used <= whole {
		return text[:len(text)+whole]
	}
	return text[:len(text)+used+1]
}

// withPoint puts a point after some of a word's eight figures, which pushes out the last.
func withPoint(figures uint64, before int) uint64 {
	shift := 8 * uint(before) & 63
	kept := figures & (1<<shift - 1)
	return kept | '.'<<shift | (figures-kept)<<8
}

package trajio

import (
	"math"
	"math/bits"
)

// powersOfFive holds all that fit in 63 bits.
var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for k := 1; k < len(powers); k++ {
		powers[k] = 5 * powers[k-1]
	}
	return powers
}()

// parseDecimal reads the usual cell, digits with a sign and a decimal mark, to
// the same bits as strconv and in under half of its time. It declines the rest.
func parseDecimal(cell string, mark byte) (float64, bool) {
	const (
		roomForOne   = 1e18 // below which another digit fits in 64 bits
		roomForEight = 1e11
	)
	var digits uint64
	sign, at, places := 1.0, 0, 0
	if cell != "" && cell[0] == '-' {
		sign, at = -1, 1
	}
	first := at
	for ; at < len(cell) && isDigit(cell[at]) && digits < roomForOne; at++ {
		digits = 10*digits + uint64(cell[at]-'0')
	}
	if at == first {
		return 0, false
	}
	if at < len(cell) && cell[at] == mark {
		at++
		places = len(cell) - at
		for ; at+8 <= len(cell) && digits < roomForEight; at += 8 {
			eight, ok := eightDigits(eightBytes(cell[at:]))
			if !ok {
				return 0, false
			}
			digits = 1e8*digits + eight
		}
		for ; at < len(cell) && isDigit(cell[at]) && digits < roomForOne; at++ {
			digits = 10*digits + uint64(cell[at]-'0')
		}
	}
	if at < len(cell) || places >= len(powersOfFive) {
		return 0, false
	}
	if digits == 0 || places == 0 {
		return sign * float64(digits), true
	}
	// digits/10^places is digits/5^places, shifted. The quotient has ten bits
	// to spare, so one of them can stand for the remainder when it is rounded.
	up, down := bits.LeadingZeros64(digits), bits.LeadingZeros64(powersOfFive[places])
	digits <<= up
	quotient, remainder := bits.Div64(digits>>1, digits<<63, powersOfFive[places]<<down)
	quotient = quotient>>1 | min(quotient&1|remainder, 1)
	const bias = 1023
	return sign * float64(int64(quotient)) * math.Float64frombits(uint64(bias+down-up-62-places)<<52), true
}

// eightDigits adds up neighbouring digits, then pairs, then fours.
func eightDigits(word uint64) (uint64, bool) {
	valid := ((word+lowBits*(0x7f-'9'))|(word-lowBits*'0'))&highBits == 0
	word -= lowBits * '0'
	word = (10*word + word>>8) & 0x00ff00ff00ff00ff
	word = (100*word + word>>16) & 0x0000ffff0000ffff
	return (10000*word + word>>32) & 0xffffffff, valid
}

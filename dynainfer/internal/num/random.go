package num

import "math/rand/v2"

// Purposes of random numbers.
const (
	ForLabels = iota
	ForWeights
	ForSample
	ForValidation
	ForHoldout
	ForBands
	ForLoops // and upwards, by loop

	ForResamples = -1
)

// Stream returns the random numbers of one purpose. No generator outlives its
// use, so a checkpoint has none to store.
func Stream(seed uint64, purpose int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, Mix(uint64(purpose))))
}

// Mix spreads consecutive numbers over all 64 bits.
func Mix(v uint64) uint64 {
	v = (v + 1) * 0x9e3779b97f4a7c15
	return (v ^ v>>31) * 0xbf58476d1ce4e5b9
}

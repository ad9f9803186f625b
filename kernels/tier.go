package kernels

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// isa is an instruction set for which kernels exist.
type isa uint8

const (
	generic isa = iota
	avx2
	avx512
	neon
)

func (i isa) String() string { return [...]string{"generic", "avx2", "avx512", "neon"}[i] }

// active is the tier in use. Only tests change it after start-up.
var active, errTier = chooseTier(os.Getenv("DYNAINFER_ISA"), supported())

// Tier returns the name of the instruction set in use.
func Tier() string { return active.String() }

// Err returns an error if DYNAINFER_ISA names a tier that this processor does
// not have. The kernels then run on the best one that it does have.
func Err() error { return errTier }

// chooseTier picks from available, which is ordered from slowest to fastest.
func chooseTier(name string, available []isa) (isa, error) {
	best := available[len(available)-1]
	want := strings.ToLower(strings.TrimSpace(name))
	if want == "" {
		return best, nil
	}
	names := make([]string, len(available))
	for i, tier := range available {
		names[i] = tier.String()
	}
	if i := slices.Index(names, want); i >= 0 {
		return available[i], nil
	}
	return best, fmt.Errorf("DYNAINFER_ISA is %q, but this processor has only %s", name, strings.Join(names, ", "))
}

func supported() []isa { return []isa{generic} }

package kernels

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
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

// supported asks x/sys, which also knows whether the operating system saves the registers.
func supported() []isa {
	tiers := []isa{generic}
	if x86 := &cpu.X86; runtime.GOARCH == "amd64" && x86.HasAVX2 && x86.HasFMA {
		tiers = append(tiers, avx2)
		if x86.HasAVX512F && x86.HasAVX512DQ && x86.HasAVX512VL && x86.HasBMI2 {
			tiers = append(tiers, avx512)
		}
	}
	if runtime.GOARCH == "arm64" { // Go itself requires NEON there
		tiers = append(tiers, neon)
	}
	return tiers
}

package processor

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// Tier is an instruction set for which kernels exist.
type Tier uint8

// The tiers. Generic is plain Go.
const (
	Generic Tier = iota
	AVX2
	AVX512
	NEON
)

func (t Tier) String() string { return [...]string{"generic", "avx2", "avx512", "neon"}[t] }

// Active is the tier in use. Only tests change it after start-up.
var Active, errTier = chooseTier(os.Getenv("DYNAINFER_ISA"), Tiers())

// Err tells why the tier that DYNAINFER_ISA names is not the one in use.
func Err() error { return errTier }

// Use switches to the tier until the end of a test or a benchmark.
func (t Tier) Use(test interface{ Cleanup(func()) }) {
	old := Active
	Active = t
	test.Cleanup(func() { Active = old })
}

// chooseTier picks from available, which is ordered from slowest to fastest.
func chooseTier(name string, available []Tier) (Tier, error) {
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
	owner := "processor"
	if !assembly {
		owner = "build, made without assembly,"
	}
	return best, fmt.Errorf("DYNAINFER_ISA is %q, but this %s has only %s", name, owner, strings.Join(names, ", "))
}

// Tiers returns those that can run here, slowest first. It asks x/sys rather than
// cpuid, since only x/sys knows which versions of macOS keep the AVX-512 registers safe.
func Tiers() []Tier {
	tiers := []Tier{Generic}
	if !assembly {
		return tiers
	}
	if x86 := &cpu.X86; runtime.GOARCH == "amd64" && x86.HasAVX2 && x86.HasFMA {
		tiers = append(tiers, AVX2)
		if x86.HasAVX512F && x86.HasAVX512DQ && x86.HasAVX512VL && x86.HasBMI2 {
			tiers = append(tiers, AVX512)
		}
	}
	if runtime.GOARCH == "arm64" { // Go itself requires NEON there
		tiers = append(tiers, NEON)
	}
	return tiers
}

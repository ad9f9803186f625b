// Package processor describes the processor that the program runs on, and picks
// the tier of the kernels. Nothing here but the tier may change the bits of a result.
package processor

import (
	"cmp"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// Name returns the processor's name, or its architecture if it tells none.
func Name() string { return cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), runtime.GOARCH) }

// FirstCache and SecondCache are the bytes in a core's data caches, or the least
// that is common where the processor does not tell. Only tests change them.
var (
	FirstCache  = cmp.Or(max(cpuid.CPU.Cache.L1D, 0), 32<<10)
	SecondCache = cmp.Or(max(cpuid.CPU.Cache.L2, 0), 256<<10)
)

// Cores returns how many goroutines can do arithmetic at full speed: one for each
// physical core, since its threads share its vector units, and at most GOMAXPROCS.
func Cores() int {
	return cores(runtime.GOMAXPROCS(0), runtime.NumCPU(), cpuid.CPU.PhysicalCores, cpuid.CPU.LogicalCores)
}

// cores takes the threads that the program may use and that it sees, and the cores and
// threads of one socket. A program that sees only part of a socket may have whole cores.
func cores(limit, visible, physical, logical int) int {
	if physical <= 0 || logical <= physical || visible%logical != 0 {
		return limit
	}
	return min(limit, visible/logical*physical)
}

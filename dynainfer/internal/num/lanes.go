package num

import (
	"github.com/dynainfer-go/dynainfer/internal/lanes"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Lanes holds some entries for each step of up to lanes.Width problems, as
// [step, entry, lane]. Only the lanes in use take memory.
type Lanes[T float32 | float64] struct {
	Data           []T
	Entries, Count int
}

// Resize leaves the contents unspecified.
func (a *Lanes[T]) Resize(steps, entries, count int) {
	a.Data, a.Entries, a.Count = Resized(a.Data, steps*entries*count), entries, count
}

// Steps returns n steps, from step k on.
func (a *Lanes[T]) Steps(k, n int) []T { return a.Data[k*a.Entries*a.Count:][:n*a.Entries*a.Count] }

// At returns one lane's value in a cell, which is step·Entries + entry.
func (a *Lanes[T]) At(cell, lane int) T { return a.Data[cell*a.Count+lane] }

// Set changes what At returns.
func (a *Lanes[T]) Set(cell, lane int, v T) { a.Data[cell*a.Count+lane] = v }

// Load fills a machine's bank with step k, and with later ones if it has room.
func (a *Lanes[T]) Load(bank []T, k int) {
	from := a.Data[k*a.Entries*a.Count:]
	if a.Count == lanes.Width {
		copy(bank, from)
		return
	}
	for entry := range len(bank) / lanes.Width {
		copy(bank[entry*lanes.Width:], from[entry*a.Count:][:a.Count])
	}
}

// Store copies a machine's bank to step k.
func (a *Lanes[T]) Store(k int, bank []T) {
	to := a.Steps(k, 1)
	if a.Count == lanes.Width {
		copy(to, bank)
		return
	}
	for entry := range a.Entries {
		copy(to[entry*a.Count:][:a.Count], bank[entry*lanes.Width:])
	}
}

// LoadWide is Load for a float64 machine.
func LoadWide(bank []float64, a *Lanes[float32], k int) {
	from := a.Steps(k, 1)
	if a.Count == lanes.Width {
		kernels.Widen(bank, 1, from)
		return
	}
	for entry := range a.Entries {
		kernels.Widen(bank[entry*lanes.Width:][:a.Count], 1, from[entry*a.Count:][:a.Count])
	}
}

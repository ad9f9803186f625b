package nn

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestArenaKeepsLiveData(t *testing.T) {
	var tape Tape
	rng := rand.New(rand.NewPCG(1, 1))
	var live [][]float32
	var marks []Mark
	for range 2000 {
		if n := len(live); n > 0 && rng.IntN(8) == 0 {
			keep := rng.IntN(n)
			tape.Release(marks[keep])
			live, marks = live[:keep], marks[:keep]
		}
		marks = append(marks, tape.Mark())
		s := tape.Alloc(1 + rng.IntN(1<<rng.IntN(16)))
		if uintptr(unsafe.Pointer(&s[0]))%64 != 0 {
			t.Fatal("an allocation is not aligned")
		}
		for i := range s {
			s[i] = float32(len(live))
		}
		live = append(live, s)
		bytes := 0
		for i, s := range live {
			if s[0] != float32(i) || s[len(s)-1] != float32(i) {
				t.Fatalf("allocation %d was overwritten", i)
			}
			bytes += (len(s) + 15) / 16 * 64
		}
		if tape.Bytes() != bytes {
			t.Fatalf("Bytes() = %d, want %d", tape.Bytes(), bytes)
		}
	}
}

func TestStackCanBeWalkedAgain(t *testing.T) {
	var tape Tape
	tape.Push(Tensor{Rows: 1})
	tape.Push(Tensor{Rows: 2})
	got := []int{tape.Pop().Rows, tape.Pop().Rows}
	tape.Rewind()
	got = append(got, tape.Pop().Rows)
	tape.Push(Tensor{Rows: 3})
	tape.Rewind()
	if got = append(got, tape.Pop().Rows, tape.Pop().Rows); !slices.Equal(got, []int{2, 1, 2, 3, 1}) {
		t.Errorf("popped %v", got)
	}
}

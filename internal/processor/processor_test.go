package processor

import "testing"

func TestCores(t *testing.T) {
	for name, c := range map[string]struct{ limit, visible, physical, logical, want int }{
		"two threads a core": {16, 16, 8, 16, 8},
		"one thread a core":  {8, 8, 8, 8, 8},
		"two sockets":        {64, 64, 16, 32, 32},
		"a lower limit":      {3, 16, 8, 16, 3},
		"part of a socket":   {4, 4, 16, 32, 4},
		"unknown":            {6, 6, 0, 0, 6},
	} {
		if got := cores(c.limit, c.visible, c.physical, c.logical); got != c.want {
			t.Errorf("%s: %d cores, want %d", name, got, c.want)
		}
	}
}

package dynainfer_test

import (
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/systems"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(t testing.TB, system, split string, o systems.Options) *dynainfer.Dataset {
	return must(must(systems.Lookup(system)).Simulate(t.Context(), split, o))
}

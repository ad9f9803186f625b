package report

import "slices"

type table struct {
	Head   []cell
	Rows   [][]cell
	Matrix bool // of counts, set close
}

type cell struct {
	Text, Note string
	Colour     string // of a dot before the text
	Shade      int    // per cent
	Wraps      bool
}

func cells(texts ...string) []cell {
	return mapped(texts, func(text string) cell { return cell{Text: shorten(text, 120)} })
}

func (b *builder) envCell(env int) cell { return b.envKey(env).Cell() }

func (b *builder) envKey(env int) key { return key{shorten(b.names[env], 40), colourOf(env)} }

func (b *builder) envLegend() legend {
	if len(b.names) == 1 {
		return legend{}
	}
	return legend{"environment", mapped(b.largest(mostEnvs), b.envKey)}
}

// least returns the first n values in an order, without sorting the rest.
func least[T any](values []T, n int, compare func(a, b T) int) (kept []T) {
	for _, v := range values {
		if len(kept) < n || compare(v, kept[n-1]) < 0 {
			at, _ := slices.BinarySearchFunc(kept, v, compare)
			kept = first(slices.Insert(kept, at, v), n)
		}
	}
	return kept
}

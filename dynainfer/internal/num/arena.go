package num

// Arena hands out slices from a few large ones, which Reset makes free again.
type Arena[T any] struct {
	chunks [][]T
	next   int
	free   []T
}

// Take returns n values, whose contents are unspecified.
func (a *Arena[T]) Take(n int) []T {
	const firstChunk, doublings = 1 << 9, 7
	if n > len(a.free) {
		if a.next == len(a.chunks) {
			a.chunks = append(a.chunks, nil)
		}
		a.chunks[a.next] = Resized(a.chunks[a.next], max(n, firstChunk<<min(a.next, doublings)))
		a.free = a.chunks[a.next]
		a.next++
	}
	out := a.free[:n:n]
	a.free = a.free[n:]
	return out
}

// Copy returns a copy of values.
func (a *Arena[T]) Copy(values []T) []T {
	out := a.Take(len(values))
	copy(out, values)
	return out
}

// Reset ends the life of every slice that was taken.
func (a *Arena[T]) Reset() { a.next, a.free = 0, nil }

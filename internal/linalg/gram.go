package linalg

import (
	"sync"
	"unsafe"

	"github.com/dynainfer-go/dynainfer/internal/parallel"
	"github.com/dynainfer-go/dynainfer/internal/processor"
	"github.com/dynainfer-go/dynainfer/kernels"
)

const (
	// depth is how many rows are summed before they join the result. It decides the
	// bits, so it is the same on every processor.
	depth = 128

	cacheLine = 64
	tileUnit  = 48 // columns that every tier covers with whole panels
	maxTile   = 4 * tileUnit
	spareSize = 9 * 192 // bytes for the kernel's tile, and for reading past its end
)

// scratch has room for two packed blocks of columns, and the kernel's spare.
type scratch [2*depth*(maxTile+cacheLine/8) + (spareSize+cacheLine)/8]float64

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// view returns the scratch as numbers that start on a cache line.
func view[T float32 | float64](s *scratch) []T {
	skip := -uintptr(unsafe.Pointer(s)) % cacheLine
	return unsafe.Slice((*T)(unsafe.Pointer(&s[skip/8])), (unsafe.Sizeof(*s)-skip)/unsafe.Sizeof(T(0)))
}

// gramTile returns the side of the tiles of a result with n columns. A tile and the rows
// that add to it stay in the second cache, and there are enough for every worker.
func gramTile(n, workers int) int {
	side := min(max(processor.SecondCache/(256<<10), 2)*tileUnit, maxTile)
	for workers > 1 && side > tile && triangle(blocks(n, side)) < 4*workers {
		side -= tileUnit
	}
	return side
}

func triangle(n int) int { return n * (n + 1) / 2 }

// AddGram adds alpha·jᵀj to the upper triangle of h. It sums each 128 rows in j's own
// precision, and those sums in float64.
func AddGram[T float32 | float64](pool *parallel.Pool, h Matrix64, alpha float64, j kernels.Dense[T]) {
	need(h.Rows == h.Cols && h.Cols == j.Cols && fits(h) && fits(j))
	side := gramTile(h.Rows, pool.Size())
	if tasks := triangle(blocks(h.Rows, side)); tasks > 1 && pool != nil {
		pool.Run(tasks, func(_, task int) { addGramTile(h, alpha, j, side, task) })
	} else {
		for task := range tasks {
			addGramTile(h, alpha, j, side, task)
		}
	}
}

// addGramTile handles one tile of the triangle, numbered down each column in turn.
func addGramTile[T float32 | float64](h Matrix64, alpha float64, j kernels.Dense[T], side, task int) {
	column := 0
	for ; task > column; column++ {
		task -= column + 1
	}
	top, left := task*side, column*side
	out := h.Slice(top, left, min(side, h.Rows-top), min(side, h.Cols-left))

	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	size := int(unsafe.Sizeof(T(0)))
	// An odd number of lines spreads a column over all the sets of the cache.
	stride := (blocks(max(out.Rows, out.Cols)*size, cacheLine) | 1) * cacheLine / size
	spare, a := view[T](room)[:spareSize/size], view[T](room)[spareSize/size:]
	b := a
	if top < left {
		b = a[depth*stride:]
	}
	for k := 0; k < j.Rows; k += depth {
		rows := min(depth, j.Rows-k)
		packAny(a, stride, j.Slice(k, top, rows, out.Rows))
		if top < left {
			packAny(b, stride, j.Slice(k, left, rows, out.Cols))
		}
		if size == 4 {
			gram(&out, alpha, as[float32](a), as[float32](b), as[float32](spare), stride, rows, left-top)
		} else {
			gram64(&out, alpha, as[float64](a), as[float64](b), as[float64](spare), stride, rows, left-top)
		}
	}
}

// as names the type that x is known to have.
func as[U, T any](x []T) []U { return any(x).([]U) }

func packAny[T float32 | float64](dst []T, stride int, a kernels.Dense[T]) {
	switch a := any(&a).(type) {
	case *Matrix:
		pack(as[float32](dst), stride, a)
	case *Matrix64:
		pack64(as[float64](dst), stride, a)
	}
}

package terms

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// quadratic is the summed squares as a function of one rate's coefficients.
type quadratic struct {
	*linearisation
	grams   []kernels.Matrix64 // of [columns | target], for each environment that was read
	present []int              // the groups of the present law

	order       []int // columns of the support in hand: the own, the common, the target
	owned       int
	blocks      []float64        // of that support: one for each environment, and the common one
	solved      kernels.Matrix64 // its coefficients, as [environment, order]
	rows, sums  []float64
	spare, rest []float64
}

// pick is a group, and a bit for each of its columns that environments have their own of.
type pick struct {
	group int
	own   uint
}

func (p pick) owns(column int) bool { return p.own>>column&1 != 0 }

// support is a sum of terms without its numbers, by rising group.
type support []pick

func (s support) with(p pick) support {
	at, _ := slices.BinarySearchFunc(s, p, func(a, b pick) int { return a.group - b.group })
	return slices.Concat(s[:at], support{p}, s[at:])
}

func (s support) without(i int) support { return slices.Concat(s[:i], s[i+1:]) }

func (q *quadratic) arrange(s support) {
	q.order = q.order[:0]
	for _, own := range [...]bool{true, false} {
		q.owned = len(q.order)
		for _, p := range s {
			for k := range q.groups[p.group].columns() {
				if p.owns(k) == own {
					q.order = append(q.order, q.groups[p.group].at+k)
				}
			}
		}
	}
	q.order = append(q.order, q.columns)
}

// squares returns the least that a support leaves. It eliminates each environment's own
// coefficients, and then the common ones from the sum of what remains.
func (q *quadratic) squares(s support) float64 {
	q.arrange(s)
	n := len(q.order)
	q.blocks = num.Zeroed(q.blocks, (len(q.grams)+1)*n*n)
	common := q.blocks[len(q.grams)*n*n:]
	for env, gram := range q.grams {
		block := q.blocks[env*n*n:][:n*n]
		for i, column := range q.order {
			row := gram.Data[column*gram.Stride:]
			for j := i; j < n; j++ {
				block[i*n+j] = row[q.order[j]]
			}
		}
		eliminate(block, n, 0, q.owned)
		for cell := q.owned * n; cell < n*n; cell++ {
			common[cell] += block[cell]
		}
	}
	eliminate(common, n, q.owned, n-1)
	if left := common[n*n-1]; num.Finite(left) {
		return math.Abs(left)
	}
	return math.Inf(1)
}

// eliminate takes Gauss's steps on the upper triangle of a symmetric matrix.
func eliminate(a []float64, n, from, to int) {
	for p := from; p < to; p++ {
		pivot := a[p*n:][:n]
		for i := p + 1; i < n; i++ {
			row, factor := a[i*n:][:n], pivot[i]/pivot[p]
			for j := i; j < n; j++ {
				row[j] -= factor * pivot[j]
			}
		}
	}
}

// substitute sets solved for the support that squares was last given.
func (q *quadratic) substitute() {
	n := len(q.order)
	q.solved = num.Matrix(num.Resized(q.solved.Data, len(q.grams)*n), len(q.grams), n)
	for env := range q.grams {
		x := q.solved.Row(env)
		x[n-1] = -1
		for p := n - 2; p >= 0; p-- {
			block, sum := env, 0.0
			if p >= q.owned {
				block = len(q.grams)
			}
			row := q.blocks[(block*n+p)*n:][:n]
			for j := p + 1; j < n; j++ {
				sum -= row[j] * x[j]
			}
			x[p] = sum / row[p]
		}
	}
}

// attainable is squares, or +Inf if an inner constant would have to go further than its
// tangent holds. The tangent is then just another function, which no law has.
func (q *quadratic) attainable(s support) float64 {
	squares, solved := q.squares(s), false
	size := func(column int) (sum float64) {
		for env, at := 0, slices.Index(q.order, column); env < len(q.grams); env++ {
			sum += num.Square(q.solved.Row(env)[at])
		}
		return sum
	}
	for _, p := range s {
		for g, k := &q.groups[p.group], 1; k < g.columns(); k++ {
			if !solved {
				q.substitute()
			}
			if solved = true; size(g.at+k) > num.Square(tuning.LongestTangent)*size(g.at) {
				return math.Inf(1)
			}
		}
	}
	return squares
}

// solve returns the best coefficients, as [column of the support, environment].
func (q *quadratic) solve(s support) (solution [][]float64) {
	q.squares(s)
	q.substitute()
	for _, p := range s {
		for k := range q.groups[p.group].columns() {
			at := slices.Index(q.order, q.groups[p.group].at+k)
			solution = append(solution, num.Map(num.UpTo(len(q.grams)), func(env int) float64 { return q.solved.Row(env)[at] }))
		}
	}
	return solution
}

// gains returns what each column alone would take off the squares of a support, were every
// coefficient each environment's own.
func (q *quadratic) gains(s support) []float64 {
	q.arrange(s)
	width, chosen := q.columns+1, q.order[:len(q.order)-1]
	q.rows, q.sums, q.spare = num.Resized(q.rows, len(chosen)*width), num.Zeroed(q.sums, q.columns), num.Resized(q.spare, width)
	for _, gram := range q.grams {
		q.rest = append(q.rest[:0], gram.Row(q.columns)...)
		left, target := q.spare, q.rest
		for j := range left {
			left[j] = gram.Data[j*gram.Stride+j]
		}
		for i, column := range chosen {
			row := q.rows[i*width:][:width]
			copy(row, gram.Row(column))
			for earlier := range slices.Chunk(q.rows[:i*width], width) {
				kernels.Axpy64(row, -earlier[column], earlier)
			}
			kernels.Scale64(row, 1/math.Sqrt(row[column]), row)
			kernels.Axpy64(target, -row[q.columns], row)
			for j, v := range row {
				left[j] -= v * v
			}
		}
		for j := range q.sums {
			if left[j] > 0 {
				q.sums[j] += target[j] * target[j] / left[j]
			}
		}
	}
	return q.sums
}

package kernels

import "github.com/dynainfer-go/dynainfer/internal/processor"

// Fused is what [Affine] does to a product before it stores it.
type Fused struct {
	Bias       []float32 // one value a column, or nil
	BiasByRow  bool      // Bias has one value a row
	Accumulate bool      // add the old contents of the destination
	Act        Swish
	Pre        []float32 // if not nil, receives the values before Act, laid out as the destination
}

// A large product runs in blocks. That keeps its operands in cache, and lets the
// scheduler in, which cannot interrupt assembly. Only the depth bears on the bits.
const (
	blockDepth = 256
	blockCols  = 1024
	tileRows   = 12 // a multiple of the height of every full tile
)

// Mul sets c = ab.
func Mul(c, a, b Matrix) { product(&c, &a, &b, false, &Fused{}) }

// MulAdd adds ab to c.
func MulAdd(c, a, b Matrix) { product(&c, &a, &b, false, &Fused{Accumulate: true}) }

// MulTransA sets c = aᵀb.
func MulTransA(c, a, b Matrix) { product(&c, &a, &b, true, &Fused{}) }

// MulTransAAdd adds aᵀb to c.
func MulTransAAdd(c, a, b Matrix) { product(&c, &a, &b, true, &Fused{Accumulate: true}) }

// Affine sets c = f.Act(ab + f.Bias), with c added inside if f.Accumulate.
func Affine(c, a, b Matrix, f *Fused) { product(&c, &a, &b, false, f) }

func product(c, a, b *Matrix, transposed bool, f *Fused) {
	rows, depth, rowStep, depthStep := a.Rows, a.Cols, a.Stride, 1
	if transposed {
		rows, depth, rowStep, depthStep = depth, rows, depthStep, rowStep
	}
	need(c.fits() && a.fits() && b.fits(), badMatrix)
	need(c.Rows == rows && b.Rows == depth && c.Cols == b.Cols, badShape)
	biases, biasStep := c.Cols, 0
	if f.BiasByRow {
		biases, biasStep = c.Rows, 1
	}
	need(f.Bias == nil || len(f.Bias) == biases, badLength)
	if c.Rows == 0 || c.Cols == 0 {
		return
	}
	pre := c
	if f.Pre != nil {
		pre = &Matrix{f.Pre, c.Rows, c.Cols, c.Stride}
		need(pre.fits(), badLength)
	}
	var add []float32
	if f.Accumulate {
		add = c.Data
	}
	blockArea := processor.FirstCache / 8 // half of it, where the activation will find the destination
	if depth <= blockDepth && c.Cols <= blockCols && c.Rows <= blockArea && c.Rows*c.Cols <= blockArea {
		gemm(pre, a.Data, rowStep, depthStep, b, add, f.Bias, biasStep)
		f.activate(c, pre)
		return
	}

	width := min(c.Cols, blockCols)
	if depth > blockDepth/4 {
		width = min(width, blockCols/4)
	}
	height := max(blockArea/width/tileRows*tileRows, tileRows/2)
	for k := 0; k == 0 || k < depth; k += blockDepth {
		for j := 0; j < c.Cols; j += width {
			right := b.Slice(k, j, min(blockDepth, depth-k), min(width, c.Cols-j))
			for i := 0; i < c.Rows; i += height {
				out := c.Slice(i, j, min(height, c.Rows-i), right.Cols)
				sums := pre.Slice(i, j, out.Rows, out.Cols)
				left := tail(a.Data, i*rowStep+k*depthStep)
				if k == 0 {
					bias := tail(f.Bias, i*biasStep+j*(1-biasStep))
					gemm(&sums, left, rowStep, depthStep, &right, tail(add, i*c.Stride+j), bias, biasStep)
				} else {
					gemm(&sums, left, rowStep, depthStep, &right, sums.Data, nil, 0)
				}
				if k+blockDepth >= depth {
					f.activate(&out, &sums)
				}
			}
		}
	}
}

// tail is x[from:], or empty if x is shorter.
func tail(x []float32, from int) []float32 { return x[min(from, len(x)):] }

func (f *Fused) activate(c, pre *Matrix) {
	switch {
	case f.Pre == nil && f.Act == Swish{}:
	case c.Stride == c.Cols:
		f.Act.Apply(c.Data[:c.Rows*c.Cols], pre.Data[:c.Rows*c.Cols])
	default:
		for i := range c.Rows {
			f.Act.Apply(c.Row(i), pre.Row(i))
		}
	}
}

// MulTransAAdd64 adds alpha·aᵀb to c.
func MulTransAAdd64(c Matrix64, alpha float64, a, b Matrix64) {
	const depth, height, width = 96, 32 * tileRows, 256
	need(c.fits() && a.fits() && b.fits(), badMatrix)
	need(c.Rows == a.Cols && a.Rows == b.Rows && c.Cols == b.Cols, badShape)
	for k := 0; k < a.Rows; k += depth {
		for i := 0; i < c.Rows; i += height {
			for j := 0; j < c.Cols; j += width {
				right := b.Slice(k, j, min(depth, a.Rows-k), min(width, c.Cols-j))
				out := c.Slice(i, j, min(height, c.Rows-i), right.Cols)
				gemm64(&out, a.Data[k*a.Stride+i:], 1, a.Stride, &right, alpha)
			}
		}
	}
}

// MulTransBAdd adds abᵀ to c. It works by dot products, so it beats [MulAdd] where
// the rows of a and b are long, or c has only a few columns.
func MulTransBAdd(c, a, b Matrix) {
	const depth, side = 2048, 64
	need(c.fits() && a.fits() && b.fits(), badMatrix)
	need(c.Rows == a.Rows && a.Cols == b.Cols && c.Cols == b.Rows, badShape)
	if a.Cols <= depth && c.Rows <= side && c.Cols <= side && a.Cols > 0 {
		dots(&c, &a, &b)
		return
	}
	for k := 0; k < a.Cols; k += depth {
		for j := 0; j < c.Cols; j += side {
			right := b.Slice(j, k, min(side, c.Cols-j), min(depth, a.Cols-k))
			for i := 0; i < c.Rows; i += side {
				left := a.Slice(i, k, min(side, c.Rows-i), right.Cols)
				out := c.Slice(i, j, left.Rows, right.Rows)
				dots(&out, &left, &right)
			}
		}
	}
}

// OuterRows adds to each row of dst the outer product of that row of a and of b:
// dst[r][i*b.Cols+j] += a[r][i]·b[r][j].
func OuterRows(dst, a, b Matrix) {
	need(dst.fits() && a.fits() && b.fits(), badMatrix)
	need(dst.Rows == a.Rows && a.Rows == b.Rows && int64(dst.Cols) == int64(a.Cols)*int64(b.Cols), badShape)
	if dst.Cols == 0 {
		return
	}
	height := max(1, chunk/dst.Cols)
	for i := 0; i < dst.Rows; i += height {
		out := dst.Slice(i, 0, min(height, dst.Rows-i), dst.Cols)
		left, right := a.Slice(i, 0, out.Rows, a.Cols), b.Slice(i, 0, out.Rows, b.Cols)
		if b.Cols < 4 { // each masked store would stall the load beside it
			outerRowsGo(&out, &left, &right)
		} else {
			outerRows(&out, &left, &right)
		}
	}
}

// SumRows adds every row of a to dst.
func SumRows(dst []float32, a Matrix) {
	need(a.fits(), badMatrix)
	need(len(dst) == a.Cols, badLength)
	if a.Cols == 0 {
		return
	}
	out, height := Matrix{dst, 1, a.Cols, a.Cols}, max(1, chunk/a.Cols)
	for i := 0; i < a.Rows; i += height {
		rows := a.Slice(i, 0, min(height, a.Rows-i), a.Cols)
		gemm(&out, []float32{1}, 0, 0, &rows, dst, nil, 0)
	}
}

// Transpose sets dst = aᵀ.
func Transpose(dst, a Matrix) {
	const width = 256
	need(dst.fits() && a.fits(), badMatrix)
	need(dst.Rows == a.Cols && dst.Cols == a.Rows, badShape)
	rows, cols := a.Rows&^15, a.Cols&^15
	for j := 0; j < a.Cols; j += width {
		for i := 0; i < rows; i += width {
			in := a.Slice(i, j, min(width, rows-i), min(width, a.Cols-j))
			out := dst.Slice(j, i, in.Cols, in.Rows)
			transposeTiles(&out, &in)
		}
		if rows < a.Rows && j < cols {
			in := a.Slice(rows, j, a.Rows-rows, min(width, cols-j))
			out := dst.Slice(j, rows, in.Cols, in.Rows)
			transposeStrip(&out, &in)
		}
	}
	if rows < a.Rows && cols < a.Cols {
		in := a.Slice(rows, cols, a.Rows-rows, a.Cols-cols)
		out := dst.Slice(cols, rows, in.Cols, in.Rows)
		transposeTilesGo(&out, &in)
	}
}

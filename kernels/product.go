package kernels

// Fused is what [Affine] does to a product before it stores it.
type Fused struct {
	Bias       []float32 // one value a column, or nil
	BiasByRow  bool      // Bias has one value a row
	Accumulate bool      // add the old contents of the destination
	Act        Swish
	Pre        []float32 // if not nil, receives the values before Act, laid out as the destination
}

// Mul sets c = ab.
func Mul(c, a, b Matrix) { Affine(c, a, b, &Fused{}) }

// MulAdd adds ab to c.
func MulAdd(c, a, b Matrix) { Affine(c, a, b, &Fused{Accumulate: true}) }

// Affine sets c = f.Act(ab + f.Bias), with c added inside if f.Accumulate.
func Affine(c, a, b Matrix, f *Fused) {
	need(c.fits() && a.fits() && b.fits(), badMatrix)
	need(c.Rows == a.Rows && a.Cols == b.Rows && c.Cols == b.Cols, badShape)
	for i := range c.Rows {
		row := c.Row(i)
		if !f.Accumulate {
			clear(row)
		}
		for j := range row {
			if f.Bias != nil && f.BiasByRow {
				row[j] += f.Bias[i]
			} else if f.Bias != nil {
				row[j] += f.Bias[j]
			}
		}
		for k := range a.Cols {
			Axpy(row, a.Data[i*a.Stride+k], b.Row(k))
		}
		if f.Pre != nil {
			copy(f.Pre[i*c.Stride:][:c.Cols], row)
		}
		f.Act.Apply(row, row)
	}
}

// MulTransA sets c = aᵀb.
func MulTransA(c, a, b Matrix) {
	for i := range c.Rows {
		clear(c.Row(i))
	}
	MulTransAAdd(c, a, b)
}

// MulTransAAdd adds aᵀb to c.
func MulTransAAdd(c, a, b Matrix) {
	need(c.Rows == a.Cols && a.Rows == b.Rows && c.Cols == b.Cols, badShape)
	for k := range a.Rows {
		for i, v := range a.Row(k) {
			Axpy(c.Row(i), v, b.Row(k))
		}
	}
}

// MulTransAAdd64 adds alpha·aᵀb to c.
func MulTransAAdd64(c Matrix64, alpha float64, a, b Matrix64) {
	need(c.Rows == a.Cols && a.Rows == b.Rows && c.Cols == b.Cols, badShape)
	for k := range a.Rows {
		for i, v := range a.Row(k) {
			Axpy64(c.Row(i), alpha*v, b.Row(k))
		}
	}
}

// MulTransBAdd adds abᵀ to c. It suits long rows.
func MulTransBAdd(c, a, b Matrix) {
	need(c.Rows == a.Rows && a.Cols == b.Cols && c.Cols == b.Rows, badShape)
	for i := range c.Rows {
		for j := range c.Cols {
			c.Data[i*c.Stride+j] += float32(Dot(a.Row(i), b.Row(j)))
		}
	}
}

// OuterRows adds to each row of dst the outer product of that row of a and of b:
// dst[r][i*b.Cols+j] += a[r][i]·b[r][j].
func OuterRows(dst, a, b Matrix) {
	need(dst.Rows == a.Rows && a.Rows == b.Rows && dst.Cols == a.Cols*b.Cols, badShape)
	for r := range dst.Rows {
		for i, v := range a.Row(r) {
			Axpy(dst.Row(r)[i*b.Cols:][:b.Cols], v, b.Row(r))
		}
	}
}

// SumRows adds every row of a to dst.
func SumRows(dst []float32, a Matrix) {
	for i := range a.Rows {
		Axpy(dst, 1, a.Row(i))
	}
}

// Transpose sets dst = aᵀ.
func Transpose(dst, a Matrix) {
	need(dst.Rows == a.Cols && dst.Cols == a.Rows, badShape)
	for i := range a.Rows {
		for j, v := range a.Row(i) {
			dst.Data[j*dst.Stride+i] = v
		}
	}
}

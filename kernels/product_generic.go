package kernels

// The functions that end in Go are the plain Go tier. Each defines what the
// assembly of the same name computes.

// gemmGo sets c = ab + bias + add, where element (i, k) of a is at
// i·rowStep + k·depthStep, and add is laid out as c. The bias goes by column if
// biasStep is 0, and by row if it is 1. Either bias or add may be empty.
func gemmGo(c *Matrix, a []float32, rowStep, depthStep int, b *Matrix, add, bias []float32, biasStep int) {
	for i := range c.Rows {
		row := c.Row(i)
		if len(add) > 0 {
			copy(row, add[i*c.Stride:])
		} else {
			clear(row)
		}
		if len(bias) > 0 {
			for j := range row {
				row[j] += bias[i*biasStep+j*(1-biasStep)]
			}
		}
		addRows(row, 1, tail(a, i*rowStep), depthStep, b)
	}
}

func gemm64Go(c *Matrix64, a []float64, rowStep, depthStep int, b *Matrix64, alpha float64) {
	for i := range c.Rows {
		addRows(c.Row(i), alpha, a[i*rowStep:], depthStep, b)
	}
}

// addRows adds to dst each row k of b times alpha·weights[k·step].
func addRows[T float32 | float64](dst []T, alpha T, weights []T, step int, b *Dense[T]) {
	k := 0
	for ; k+4 <= b.Rows; k += 4 {
		w0, w1, w2, w3 := weights[k*step], weights[(k+1)*step], weights[(k+2)*step], weights[(k+3)*step]
		b0, b1, b2, b3 := b.Row(k)[:len(dst)], b.Row(k + 1)[:len(dst)], b.Row(k + 2)[:len(dst)], b.Row(k + 3)[:len(dst)]
		w0, w1, w2, w3 = alpha*w0, alpha*w1, alpha*w2, alpha*w3
		for j := range dst {
			dst[j] += (w0*b0[j] + w1*b1[j]) + (w2*b2[j] + w3*b3[j])
		}
	}
	for ; k < b.Rows; k++ {
		axpyGo(dst, alpha*weights[k*step], b.Row(k))
	}
}

func dotsGo(c, a, b *Matrix) {
	for i := range c.Rows {
		for j := range c.Cols {
			c.Data[i*c.Stride+j] += float32(dotGo(a.Row(i), b.Row(j)))
		}
	}
}

func outerRowsGo(dst, a, b *Matrix) {
	for r := range dst.Rows {
		out, left := dst.Row(r), a.Row(r)
		for j, y := range b.Row(r) {
			for _, x := range left {
				out[j] += x * y
				j += b.Cols
			}
		}
	}
}

func transposeTilesGo(dst, a *Matrix) {
	for i := 0; i < a.Rows && a.Cols > 0; i++ {
		for j, v := range a.Row(i) {
			dst.Data[j*dst.Stride+i] = v
		}
	}
}

func transposeStripGo(dst, a *Matrix) { transposeTilesGo(dst, a) }

func peakGo(rounds int) float32 {
	var a, b, c, d, e, f, g, h float32
	x := 1 / float32(rounds+1)
	for range 3 * rounds {
		a, b, c, d, e, f, g, h = a*x+1, b*x+1, c*x+1, d*x+1, e*x+1, f*x+1, g*x+1, h*x+1
	}
	return a + b + c + d + e + f + g + h
}

package dft

// The functions that end in Go are the plain Go tier. Each defines what the assembly
// of the same name computes. Both half and full have a cosine and then a sine row for
// each frequency, a stride apart, and assembly may write over the gaps between them.

func cosineAndSine(rows []float32, k, cols, stride int) (cos, sin []float32) {
	return rows[2*k*stride:][:cols], rows[(2*k+1)*stride:][:cols]
}

// mirrored returns the rows i and −i of a field.
func mirrored(field []float32, i, width int) (top, bottom []float32) {
	return field[i*width:][:width], field[(len(field)-i*width)%len(field):][:width]
}

// foldColumnsGo sets half to the products of the table with the columns of the field.
func foldColumnsGo(half, field, table []float32, pairs, frequencies, width, stride int) {
	clear(half[:2*frequencies*stride])
	for i := range pairs {
		top, bottom := mirrored(field, i, width)
		for k := range frequencies {
			cos, sin := cosineAndSine(half, k, width, stride)
			c, s := table[2*(i*frequencies+k)], table[2*(i*frequencies+k)+1]
			for j, a := range top {
				cos[j] += c * (a + bottom[j])
				sin[j] += s * (a - bottom[j])
			}
		}
	}
}

// unfoldColumnsGo sets the field from half.
func unfoldColumnsGo(half, field, table []float32, pairs, frequencies, width, stride int) {
	for i := range pairs {
		top, bottom := mirrored(field, i, width)
		clear(top)
		clear(bottom)
		for k := range frequencies {
			cos, sin := cosineAndSine(half, k, width, stride)
			c, s := table[2*(k*pairs+i)], table[2*(k*pairs+i)+1]
			for j, a := range top { // which may be the same row as bottom
				even, odd := c*cos[j], s*sin[j]
				top[j], bottom[j] = a+(even+odd), bottom[j]+(even-odd)
			}
		}
	}
}

// toBandsGo sets the frequencies k and −k of a spectrum to the sum and the difference of the rows for k.
func toBandsGo(spectrum, full []float32, vertical, run, stride int) {
	for k := range vertical + 1 {
		cos, sin := cosineAndSine(full, k, run, stride)
		for j := range run {
			if k < vertical {
				spectrum[k*run+j] = cos[j] + sin[j]
			}
			if k > 0 {
				spectrum[(2*vertical-k)*run+j] = cos[j] - sin[j]
			}
		}
	}
}

// fromBandsGo is the transpose of toBandsGo.
func fromBandsGo(spectrum, full []float32, vertical, run, stride int) {
	for k := range vertical + 1 {
		cos, sin := cosineAndSine(full, k, run, stride)
		for j := range run {
			var low, high float32
			if k < vertical {
				low = spectrum[k*run+j]
			}
			if k > 0 {
				high = spectrum[(2*vertical-k)*run+j]
			}
			cos[j], sin[j] = low+high, low-high
		}
	}
}

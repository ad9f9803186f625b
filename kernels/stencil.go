package kernels

// Laplacian sets dst to scale times the Laplacian of x, a periodic grid of unit
// spacing with rows of the given width. A grid of one row has one axis. The
// stencil has 5 points, or 9: −3 at the centre, ½ on the edges and ¼ on the
// corners. dst must not overlap x.
func Laplacian(dst, x []float32, width, points int, scale float32) {
	need(points == 5 || points == 9, "kernels: a Laplacian has 5 or 9 points")
	taps := squareTaps(-4*scale, scale, 0)
	if points == 9 {
		taps = squareTaps(-3*scale, scale/2, scale/4)
	}
	Stencil(dst, x, width, &taps)
}

func squareTaps(centre, edge, corner float32) [9]float32 {
	return [9]float32{corner, edge, corner, edge, centre, edge, corner, edge, corner}
}

// Stencil sets dst[i][j] = Σ taps[3a+b]·x[i+a−1][j+b−1] on a periodic grid with
// rows of the given width. dst must not overlap x.
func Stencil(dst, x []float32, width int, taps *[9]float32) {
	need(len(dst) == len(x) && width > 0 && len(x)%width == 0, badLength)
	const widestVector, bandValues = 16, 4096
	band := len(x)
	if band > bandValues { // a band of rows stays in cache while its strips are walked
		band = max(8, bandValues/width) * width
	}
	even := *taps == squareTaps(taps[4], taps[1], taps[0])
	for start := 0; start < len(x); start += band {
		end := min(start+band, len(x))
		above, below := x[len(x)-width:], x
		if start > 0 {
			above = x[start-width:]
		}
		if end < len(x) {
			below = x[end:]
		}
		switch {
		case width < widestVector:
			stencilGo(dst[start:end], x[start:end], above, below, width, taps[:])
		case even:
			evenStencil(dst[start:end], x[start:end], above, below, width, taps[:])
		default:
			stencil(dst[start:end], x[start:end], above, below, width, taps[:])
		}
	}
}

func evenStencilGo(dst, x, above, below []float32, width int, taps []float32) {
	stencilGo(dst, x, above, below, width, taps)
}

func stencilGo(dst, x, above, below []float32, width int, taps []float32) {
	up, t := above[:width], [9]float32(taps)
	for at := 0; at < len(x); at += width {
		out, mid, down := dst[at:][:width], x[at:][:width], below[:width]
		if at+width < len(x) {
			down = x[at+width:][:width]
		}
		left := width - 1
		for j := range out {
			right := j + 1
			if right == width {
				right = 0
			}
			out[j] = (t[0]*up[left] + t[3]*mid[left] + t[6]*down[left]) +
				(t[1]*up[j] + t[4]*mid[j] + t[7]*down[j]) +
				(t[2]*up[right] + t[5]*mid[right] + t[8]*down[right])
			left = j
		}
		up = mid
	}
}

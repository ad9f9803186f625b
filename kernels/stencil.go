package kernels

// Laplacian sets dst to scale times the Laplacian of x, a periodic grid of unit
// spacing with rows of the given width. A grid of one row has one axis. The
// stencil has 5 points, or 9: −3 at the centre, ½ on the edges and ¼ on the
// corners. dst must not overlap x.
func Laplacian(dst, x []float32, width, points int, scale float32) {
	need(points == 5 || points == 9, "kernels: a Laplacian has 5 or 9 points")
	centre, edge, corner := -4*scale, scale, float32(0)
	if points == 9 {
		centre, edge, corner = -3*scale, scale/2, scale/4
	}
	Stencil(dst, x, width, &[9]float32{corner, edge, corner, edge, centre, edge, corner, edge, corner})
}

// Stencil sets dst[i][j] = Σ taps[3a+b]·x[i+a−1][j+b−1] on a periodic grid with
// rows of the given width. dst must not overlap x.
func Stencil(dst, x []float32, width int, taps *[9]float32) {
	need(len(dst) == len(x) && width > 0 && len(x)%width == 0, badLength)
	stencilGo(dst, x, width, taps)
}

func stencilGo(dst, x []float32, width int, taps *[9]float32) {
	up := x[max(len(x)-width, 0):]
	for at := 0; at < len(x); at += width {
		out, mid, down := dst[at:][:width], x[at:][:width], x[(at+width)%len(x):][:width]
		left := width - 1
		for j := range out {
			right := j + 1
			if right == width {
				right = 0
			}
			out[j] = (taps[0]*up[left] + taps[3]*mid[left] + taps[6]*down[left]) +
				(taps[1]*up[j] + taps[4]*mid[j] + taps[7]*down[j]) +
				(taps[2]*up[right] + taps[5]*mid[right] + taps[8]*down[right])
			left = j
		}
		up = mid
	}
}

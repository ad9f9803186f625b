package kernels

// lineTransform is a transform along one axis, padded with zeros.
type lineTransform [6][6]float32

var (
	inputLine = lineTransform{
		{1, 0, -2.5, 0, 1, 0},
		{0, -farNode, -2, nearNode, 1, 0},
		{0, farNode, -2, -nearNode, 1, 0},
		{0, -nearNode, -0.5, farNode, 1, 0},
		{0, nearNode, -0.5, -farNode, 1, 0},
		{0, 1, 0, -2.5, 0, 1},
	}
	outputLine = lineTransform{
		{1, 1, 1, 1, 1, 0},
		{0, nearNode, -nearNode, farNode, -farNode, 0},
		{0, 0.5, 0.5, 2, 2, 0},
		{0, nearNode / 2, -nearNode / 2, 2 * farNode, -2 * farNode, 1},
	}
	inputGradLine, outputGradLine = inputLine.transposed(), outputLine.transposed()
)

func (l *lineTransform) transposed() (t lineTransform) {
	for k := range Frequencies {
		t[k/6][k%6] = l[k%6][k/6]
	}
	return t
}

// bothAxes replaces the tile d by (l·d·lᵀ)ᵀ.
func (l *lineTransform) bothAxes(d *[6][6]float32) {
	var half [6][6]float32
	dot := func(a, b *[6]float32) float32 {
		return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3] + a[4]*b[4] + a[5]*b[5]
	}
	for k := range l {
		for i := range d {
			half[k][i] = dot(&l[k], &d[i])
		}
	}
	for k := range half {
		for i := range l {
			d[k][i] = dot(&l[i], &half[k])
		}
	}
}

func (l *lineTransform) toSpectra(spectra *Matrix, field []float32, points []int, side, channels int) {
	for column := range spectra.Cols {
		var d [6][6]float32
		tile, channel := points[column/channels*side*side:], column%channels
		for i := range side {
			for j, at := range tile[i*side:][:side] {
				if at >= 0 {
					d[i][j] = field[at+channel]
				}
			}
		}
		l.bothAxes(&d)
		for f := range Frequencies {
			spectra.Data[f*spectra.Stride+column] = d[f/6][f%6]
		}
	}
}

// toField adds its results to the bias, or to the field if there is none.
func (l *lineTransform) toField(spectra *Matrix, field []float32, points []int, side, channels int, bias []float32) {
	for column := range spectra.Cols {
		var d [6][6]float32
		for f := range Frequencies {
			d[f/6][f%6] = spectra.Data[f*spectra.Stride+column]
		}
		l.bothAxes(&d)
		tile, channel := points[column/channels*side*side:], column%channels
		for i := range side {
			for j, at := range tile[i*side:][:side] {
				if bias == nil {
					field[at+channel] += d[i][j]
				} else if at >= 0 {
					field[at+channel] = d[i][j] + bias[channel]
				}
			}
		}
	}
}

func winogradInputGo(spectra *Matrix, field []float32, points []int, channels int, _, _ []float32) {
	inputLine.toSpectra(spectra, field, points, 6, channels)
}

func winogradInputGradGo(spectra *Matrix, field []float32, points []int, channels int, _, _ []float32) {
	inputGradLine.toField(spectra, field, points, 6, channels, nil)
}

func winogradOutputGo(spectra *Matrix, field []float32, points []int, channels int, bias, _ []float32) {
	outputLine.toField(spectra, field, points, 4, channels, bias)
}

func winogradOutputGradGo(spectra *Matrix, field []float32, points []int, channels int, _, _ []float32) {
	outputGradLine.toSpectra(spectra, field, points, 4, channels)
}

package kernels

// Dense is a row-major matrix: element (i, j) is Data[i*Stride+j].
type Dense[T float32 | float64] struct {
	Data               []T
	Rows, Cols, Stride int
}

// Matrix is a matrix of float32.
type Matrix = Dense[float32]

// Matrix64 is a matrix of float64.
type Matrix64 = Dense[float64]

// Row returns row i, which shares its values with m.
func (m Dense[T]) Row(i int) []T { return m.Data[i*m.Stride:][:m.Cols] }

// Slice returns the rows by cols block that starts at (i, j), which shares its
// values with m.
func (m Dense[T]) Slice(i, j, rows, cols int) Dense[T] {
	need(i|j|rows|cols >= 0 && rows <= m.Rows-i && cols <= m.Cols-j, badShape)
	if rows == 0 || cols == 0 {
		return Dense[T]{nil, rows, cols, cols}
	}
	return Dense[T]{m.Data[i*m.Stride+j:], rows, cols, m.Stride}
}

// fits reports whether every element lies inside Data.
func (m *Dense[T]) fits() bool {
	return uint(m.Rows|m.Cols|m.Stride)>>31 == 0 && (m.Rows == 0 || m.Cols == 0 ||
		m.Stride >= m.Cols && int64(m.Rows-1)*int64(m.Stride)+int64(m.Cols) <= int64(len(m.Data)))
}

const (
	badShape  = "kernels: shapes do not agree"
	badLength = "kernels: lengths do not agree"
	badMatrix = "kernels: a matrix does not fit its data"
)

func need(ok bool, message string) {
	if !ok {
		panic(message)
	}
}

package trajio

import (
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// rowBuffer holds rows of a table as text. Each cell ends in the delimiter, and
// endRow turns the last of those into a line break.
type rowBuffer struct {
	bytes     []byte
	delimiter byte
	// before and after hold the cells that all of a trajectory's rows share.
	before, after []byte
	// times keeps the text of recent times, which most trajectories share.
	times [256]struct {
		value float64
		text  []byte
	}
}

// endCell takes the rows with a cell appended.
func (r *rowBuffer) endCell(bytes []byte) {
	r.bytes = bytes
	r.bytes = append(r.bytes, r.delimiter)
}

func (r *rowBuffer) endRow() { r.bytes[len(r.bytes)-1] = '\n' }

// header adds a row of names, and numbers a name that comes again.
func (r *rowBuffer) header(names ...[]string) {
	seen := map[string]bool{}
	for _, name := range slices.Concat(names...) {
		unique := name
		for n := 2; seen[unique]; n++ {
			unique = name + "_" + strconv.Itoa(n)
		}
		seen[unique] = true
		r.text(unique)
	}
	r.endRow()
}

// text adds cells that a user wrote.
func (r *rowBuffer) text(cells ...string) {
	for _, cell := range cells {
		r.endCell(r.appendQuoted(r.bytes, CellText(cell)))
	}
}

// appendQuoted quotes where package csv does.
func (r *rowBuffer) appendQuoted(bytes []byte, cell string) []byte {
	first, _ := utf8.DecodeRuneInString(cell)
	quote := unicode.IsSpace(first) || cell == `\.`
	for i := range len(cell) {
		quote = quote || cell[i] == r.delimiter || cell[i] == '"' || cell[i] == '\n' || cell[i] == '\r'
	}
	if !quote {
		return append(bytes, cell...)
	}
	return append(append(append(bytes, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"')
}

// numbers adds values with all their digits, and NaN as an empty cell.
func (r *rowBuffer) numbers(values ...float64) {
	bytes := r.bytes
	for _, v := range values {
		bytes = append(AppendNumber(bytes, v), r.delimiter)
	}
	r.bytes = bytes
}

// statistics adds values to the digits that float32 arithmetic earns.
func (r *rowBuffer) statistics(values ...float64) {
	for _, v := range values {
		r.endCell(strconv.AppendFloat(r.bytes, v, 'g', 7, 64))
	}
}

func (r *rowBuffer) integer(n int) { r.endCell(strconv.AppendInt(r.bytes, int64(n), 10)) }
func (r *rowBuffer) flag(set bool) { r.endCell(strconv.AppendBool(r.bytes, set)) }

// time adds the time of a trajectory's sample k, in the format of l.
func (r *rowBuffer) time(l *Layout, k int, t float64) {
	known := &r.times[k%len(r.times)]
	if known.value != t || len(known.text) == 0 {
		if known.value = t; l.TimeFormat == "" {
			known.text = AppendNumber(known.text[:0], t)
		} else {
			known.text = r.appendQuoted(known.text[:0], l.FormatTime(t))
		}
	}
	r.endCell(append(r.bytes, known.text...))
}

// repeatable returns cells for [rowBuffer.repeat], and leaves them out of the
// rows. They last until into is used again.
func (r *rowBuffer) repeatable(into []byte, cells func()) []byte {
	start := len(r.bytes)
	cells()
	into = append(into[:0], r.bytes[start:]...)
	r.bytes = r.bytes[:start]
	return into
}

func (r *rowBuffer) repeat(cells []byte) { r.bytes = append(r.bytes, cells...) }

// rowWriter writes a table whose rows belong to items, such as trajectories. It
// formats blocks of rows on every core, and writes them in order.
type rowWriter struct {
	w         io.Writer
	delimiter byte
	columns   int
	buffers   []*rowBuffer // one for each core that has had work
}

func newRowWriter(w io.Writer, delimiter byte, header ...[]string) (*rowWriter, error) {
	r := &rowBuffer{delimiter: delimiter}
	r.header(header...)
	_, err := w.Write(r.bytes)
	return &rowWriter{w, delimiter, len(slices.Concat(header...)), []*rowBuffer{r}}, err
}

// blockCells keeps a block's text within the second cache.
const blockCells = 1 << 15

// rowPlace is a row of an item.
type rowPlace struct{ item, row int }

// write has format add the rows from..to-1 of item i, which has length(i) in all.
func (t *rowWriter) write(items int, length func(i int) int, format func(r *rowBuffer, i, from, to int)) error {
	starts := blockStarts(items, length, max(1, blockCells/t.columns))
	workers := min(runtime.GOMAXPROCS(0), len(starts)-1)
	for len(t.buffers) < workers {
		t.buffers = append(t.buffers, &rowBuffer{delimiter: t.delimiter})
	}
	// The turn to write goes round the workers, and carries the first error.
	turns := make([]chan error, max(workers, 1))
	for i := range turns {
		turns[i] = make(chan error, 1)
	}
	turns[0] <- nil
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			r, err := t.buffers[worker], error(nil)
			for block := worker; block < len(starts)-1; block += workers {
				r.bytes = r.bytes[:0]
				at, end := starts[block], starts[block+1]
				for ; err == nil && at.item < end.item; at = (rowPlace{at.item + 1, 0}) {
					format(r, at.item, at.row, length(at.item))
				}
				if err == nil && at.row < end.row {
					format(r, at.item, at.row, end.row)
				}
				if err = <-turns[worker]; err == nil {
					_, err = t.w.Write(r.bytes)
				}
				turns[(worker+1)%workers] <- err
			}
		})
	}
	group.Wait()
	return <-turns[(len(starts)-1)%len(turns)]
}

// blockStarts returns the place of every so many rows, and then of the end.
func blockStarts(items int, length func(int) int, rows int) (starts []rowPlace) {
	next := 0 // counted from the item's first row
	for i := range items {
		n := length(i)
		for ; next < n; next += rows {
			starts = append(starts, rowPlace{i, next})
		}
		next -= n
	}
	return append(starts, rowPlace{items, 0})
}

func oneRow(int) int { return 1 }

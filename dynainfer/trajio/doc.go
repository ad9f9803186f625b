// Package trajio reads and writes data sets, models and results.
//
// [Load] reads NumPy arrays (.npz, .npy), tables (.csv, .tsv, .txt) and workbooks
// (.xlsx) with the default choice of columns. [Read] takes [Options] and returns
// the choice as a [Layout], and [ReadFor] reads new data as a model's training
// data was read. [Batches] gives the same data a part at a time.
// [Run] is the folder that holds a fit's checkpoint and results.
//
// Every function that writes to a path replaces the file atomically. Errors name
// the file and, in a table, the row and column.
package trajio

// Limits on files, well above real use. They are checked before memory is
// taken, as are the limits on a data set in package dynainfer.
const (
	maxFileBytes   = 16 << 30 // of a file, and of all that an archive unpacks to
	maxBookBytes   = 1 << 30  // that a workbook unpacks to
	maxArrays      = 1 << 18  // in an archive
	maxAxes        = 8
	maxHeaderBytes = 1 << 16 // of an array
	maxTextLength  = 1 << 12 // characters in one element of an array
	maxColumns     = 1 << 12
	maxRowBytes    = 1 << 20
)

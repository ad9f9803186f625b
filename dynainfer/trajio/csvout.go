package trajio

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// formulaStarts are the characters that make a spreadsheet run a cell.
const formulaStarts = "=+-@\t\r"

// CellText keeps a user's text from being run as a formula, with the
// apostrophe that spreadsheets use themselves.
func CellText(text string) string {
	if !looksLikeFormula(text) {
		return text
	}
	return "'" + text
}

// fromSpreadsheet undoes CellText.
func fromSpreadsheet(text string) string {
	if rest, ok := strings.CutPrefix(text, "'"); ok && looksLikeFormula(rest) {
		return rest
	}
	return text
}

func looksLikeFormula(text string) bool {
	text = strings.TrimLeft(text, "' ")
	if text == "" || !strings.Contains(formulaStarts, text[:1]) {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err != nil || !startsWithNumber(text)
}

// tableWriter writes rows cell by cell. Its error shows when it is closed.
type tableWriter struct {
	csv *csv.Writer
	row []string
}

// newTableWriter writes the header, and numbers a name that comes again.
func newTableWriter(w io.Writer, delimiter rune, header ...[]string) *tableWriter {
	t := &tableWriter{csv: csv.NewWriter(w)}
	t.csv.Comma = delimiter
	seen := map[string]bool{}
	for _, name := range slices.Concat(header...) {
		unique := name
		for n := 2; seen[unique]; n++ {
			unique = name + "_" + strconv.Itoa(n)
		}
		seen[unique] = true
		t.text(unique)
	}
	t.endRow()
	return t
}

func (t *tableWriter) text(cells ...string) {
	for _, cell := range cells {
		t.row = append(t.row, CellText(cell))
	}
}

// plain adds cells that no user wrote.
func (t *tableWriter) plain(cells ...string) { t.row = append(t.row, cells...) }

// numbers adds values with all their digits, and NaN as an empty cell.
func (t *tableWriter) numbers(values ...float64) {
	for _, v := range values {
		t.plain(formatNumber(v, 64))
	}
}

// statistics adds values to the digits that float32 arithmetic earns.
func (t *tableWriter) statistics(values ...float64) {
	for _, v := range values {
		t.plain(strconv.FormatFloat(v, 'g', 7, 64))
	}
}

func (t *tableWriter) endRow() {
	_ = t.csv.Write(t.row) // close reports it
	t.row = t.row[:0]
}

func (t *tableWriter) close() error {
	t.csv.Flush()
	return t.csv.Error()
}

// idOf returns a trajectory's id, or its position if it has none.
func idOf(d *dynainfer.Dataset, i int) string {
	return cmp.Or(d.Trajectories[i].ID, strconv.Itoa(i))
}

// WriteAssignments writes the columns of labels.csv: trajectory, env, loss,
// margin, probability, unexplained, switches, then the data's attributes. envs
// is the model's Envs.
func WriteAssignments(w io.Writer, d *dynainfer.Dataset, envs []string, assignments []dynainfer.Assignment) error {
	if err := checkCount(d, len(assignments)); err != nil {
		return err
	}
	t := newTableWriter(w, ',', []string{"trajectory", "env", "loss", "margin", "probability", "unexplained", "switches"}, d.Attributes)
	for i, a := range assignments {
		t.text(idOf(d, i), envs[a.Env])
		t.statistics(a.Loss, a.Margin, a.Probability)
		t.plain(strconv.FormatBool(a.Unexplained), strconv.FormatBool(a.Switches))
		t.text(d.Trajectories[i].Attributes...)
		t.endRow()
	}
	return t.close()
}

func checkCount(d *dynainfer.Dataset, results int) error {
	if results != len(d.Trajectories) {
		return fmt.Errorf("there are %d results for %d trajectories", results, len(d.Trajectories))
	}
	return nil
}

func writeHistory(w io.Writer, history []dynainfer.Step) error {
	t := newTableWriter(w, ',', []string{"step", "stage", "envs", "loss", "objective", "moved"})
	for _, s := range history {
		t.plain(strconv.Itoa(s.Step), s.Stage, strconv.Itoa(s.Envs))
		t.statistics(s.Loss, s.Objective)
		t.plain(strconv.Itoa(s.Moved))
		t.endRow()
	}
	return t.close()
}

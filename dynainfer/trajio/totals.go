package trajio

import (
	"fmt"
	"regexp"
	"slices"
)

var (
	summaryWord = regexp.MustCompile(`(?i)^((grand|overall) )?(totals?|sums?|means?|averages?|avg|median|min|max|count|all|sd|std|stdev|summe|gesamt|mittelwert|somme|moyenne|suma|totale|totaal|合計|合计|итого)[.:]?$`)
	// totalPhrase is a cell such as "Subtotal" or "Plot 3 Total".
	totalPhrase = regexp.MustCompile(`(?i)\b(sub)?totals?\b`)
)

// summaryColumn returns the column in which a row calls itself a total or the like, or -1.
func summaryColumn(row []string) int {
	return slices.IndexFunc(row, func(cell string) bool { return !startsWithNumber(cell) && summaryWord.MatchString(cell) })
}

// dropTotals drops the last rows if they sum up the others: each has a word
// such as Total that its column has nowhere else, in place of its id or time.
func (t *table) dropTotals(id []int, time int) {
	for t.rows > 1 {
		last := t.row(t.rows - 1)
		column := summaryColumn(last)
		placed := time >= 0 && !isMissing(last[time]) || time < 0 && id != nil
		if column < 0 || placed && column != time && !slices.Contains(id, column) && (id == nil || last[id[0]] != "") {
			return
		}
		for row := range t.rows - 1 {
			if t.cell(row, column) == last[column] {
				return
			}
		}
		t.skipped = append(t.skipped, fmt.Sprintf("row %d (%s)", t.line(t.rows-1), last[column]))
		t.truncate(t.rows - 1)
	}
}

// dropSubtotals drops the rows, anywhere, that have no time and call themselves a total.
func (t *table) dropSubtotals(time int) {
	isSubtotal := func(row int) bool {
		cell := t.cell(row, time)
		return (cell == "" || !isDigit(cell[0]) && totalPhrase.MatchString(cell)) && slices.ContainsFunc(t.row(row), totalPhrase.MatchString)
	}
	for row := 1; row < t.rows && time >= 0; row++ {
		if isSubtotal(row) {
			t.keepRows(func(row int) bool { return row == 0 || !isSubtotal(row) })
			t.skipped = append(t.skipped, "rows without a time (totals)")
			return
		}
	}
}

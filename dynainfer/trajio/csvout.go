package trajio

import (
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
	if text == "" || text[0] >= '0' && text[0] != '=' && text[0] != '@' { // nearly all
		return false
	}
	text = strings.TrimLeft(text, "' ")
	if text == "" || !strings.Contains(formulaStarts, text[:1]) {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err != nil || !startsWithNumber(text)
}

// idOf returns a trajectory's id, or its position if it has none.
func idOf(d *dynainfer.Dataset, i int) string {
	if id := d.Trajectories[i].ID; id != "" {
		return id
	}
	return strconv.Itoa(i)
}

package trajio

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// workbook gives the sheets of a .xlsx file as comma-separated text, so that they are read like any table.
type workbook struct {
	*excelize.File
	from1904 bool
}

// Excel's built-in format "0%". Here only dates and times get it, to be known by its sign.
const (
	timeMarkerID = 9
	timeMarker   = "%"
)

func openWorkbook(file *io.SectionReader) (*workbook, error) {
	if file.Size() > maxBookBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d GiB for a workbook; save it as CSV", maxBookBytes>>30)
	}
	// With both limits equal, nothing is unpacked to disk.
	f, err := excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: maxBookBytes, UnzipXMLSizeLimit: maxBookBytes})
	if err != nil {
		return nil, fmt.Errorf("it is not a whole .xlsx workbook that unpacks to at most %d GiB: %w", maxBookBytes>>30, err)
	}
	properties, err := f.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	b := &workbook{f, properties.Date1904 != nil && *properties.Date1904}
	b.markTimes()
	return b, nil
}

var (
	formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|(?i:general)`)
	timeFormatIDs  = [][2]int{{14, 22}, {27, 36}, {45, 47}, {50, 58}, {71, 81}}
)

// markTimes replaces the formats, which round numbers and write dates in every
// possible way, with one that only says that a number is a time.
func (b *workbook) markTimes() {
	if b.Styles == nil || b.Styles.CellXfs == nil {
		return
	}
	isTime := map[int]bool{}
	for _, ids := range timeFormatIDs {
		for id := ids[0]; id <= ids[1]; id++ {
			isTime[id] = true
		}
	}
	if b.Styles.NumFmts != nil {
		for _, format := range b.Styles.NumFmts.NumFmt {
			isTime[format.NumFmtID] = strings.ContainsAny(formatLiterals.ReplaceAllString(format.FormatCode, ""), "ymdhsYMDHS")
		}
		b.Styles.NumFmts = nil
	}
	for i, style := range b.Styles.CellXfs.Xf {
		if b.Styles.CellXfs.Xf[i].NumFmtID = new(0); style.NumFmtID != nil && isTime[*style.NumFmtID] {
			b.Styles.CellXfs.Xf[i].NumFmtID = new(timeMarkerID)
		}
	}
}

// cellText writes a cell in full, from its stored and its formatted value.
func (b *workbook) cellText(stored, shown string) string {
	v, err := strconv.ParseFloat(stored, 64)
	switch {
	case stored == shown || err != nil:
		return strings.Join(strings.FieldsFunc(stored, func(r rune) bool { return r == '\n' || r == '\r' }), " ")
	case shown == "TRUE" || shown == "FALSE":
		return shown
	case !strings.HasSuffix(shown, timeMarker):
		return formatNumber(v, 64)
	}
	// Both are counted in days, and no measurement dates from the calendar's first years.
	const longestDuration, year10000 = 1000, 2958466
	seconds := math.Round(v*secondsInDay*1e3) / 1e3
	if v < longestDuration && v > -year10000 {
		return formatElapsed(seconds, clockFormat)
	} else if !(v < year10000 && v > 0) {
		return stored
	}
	start := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if b.from1904 {
		start = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	date := time.UnixMilli(start.UnixMilli() + int64(math.Round(seconds*1e3))).UTC()
	return strings.TrimSuffix(date.Format("2006-01-02 15:04:05.999"), " 00:00:00")
}

// text returns up to the given number of a sheet's rows that are not blank, each on its own line.
func (b *workbook) text(sheet string, most int) (string, error) {
	stored, err := b.Rows(sheet)
	if err != nil {
		return "", err
	}
	defer stored.Close()
	shown, err := b.Rows(sheet)
	if err != nil {
		return "", err
	}
	defer shown.Close()
	var rows [][]string
	width, filled := 0, 0
	for filled < most && stored.Next() && shown.Next() {
		row, errStored := stored.Columns(excelize.Options{RawCellValue: true})
		formatted, errShown := shown.Columns(excelize.Options{})
		if err := cmp.Or(errStored, errShown); err != nil {
			return "", err
		}
		for column := range min(len(row), len(formatted)) {
			row[column] = b.cellText(row[column], formatted[column])
		}
		row = trimEmpty(row)
		rows, width, filled = append(rows, row), max(width, len(row)), filled+min(len(row), 1)
		if width > maxColumns || width*filled > dynainfer.MaxValues {
			return "", fmt.Errorf("row %d: the sheet passes the limit of %d columns or %d cells", len(rows), maxColumns, dynainfer.MaxValues)
		}
	}
	var text strings.Builder
	w := csv.NewWriter(&text)
	for _, row := range rows {
		if len(row) > 0 {
			row = append(row, make([]string, width-len(row))...)
		}
		_ = w.Write(row) // a Builder does not fail
	}
	w.Flush()
	return text.String(), stored.Error()
}

// choose returns the sheet that is asked for, or else the only visible one that passes the test.
func (b *workbook) choose(asked string, usable func(start string) bool, advice string) (string, error) {
	sheets := b.GetSheetList()
	if len(sheets) == 0 {
		return "", errors.New("it has no sheets")
	}
	if at := indexOfName(sheets, asked); at >= 0 {
		return sheets[at], nil
	} else if n, err := strconv.Atoi(asked); err == nil && n >= 1 && n <= len(sheets) {
		return sheets[n-1], nil
	} else if asked != "" {
		return "", fmt.Errorf("there is no sheet %q; it has %s", asked, listNames(sheets))
	}
	var filled, found []string
	for _, sheet := range sheets {
		if visible, _ := b.GetSheetVisible(sheet); !visible || len(sheets) == 1 {
			continue
		}
		start, _ := b.text(sheet, sampleRows) // a chart has none
		if strings.TrimSpace(start) != "" {
			filled = append(filled, sheet)
		}
		if usable(start) {
			found = append(found, sheet)
		}
	}
	if found = orElse(found, filled); len(found) > 1 {
		return "", fmt.Errorf("the sheets %s could each be meant; %s", listNames(found), advice)
	}
	return orElse(found, sheets)[0], nil
}

func (r *request) readWorkbook(file *io.SectionReader) (*part, error) {
	b, err := openWorkbook(file)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	asked := r.Sheet
	if asked == "" && slices.Contains(b.GetSheetList(), r.stored.Sheet) {
		asked = r.stored.Sheet
	}
	sheet, err := b.choose(asked, r.holdsSamples, "name one with --sheet")
	if err != nil {
		return nil, err
	}
	p, err := r.readSheet(b, sheet)
	if err != nil {
		return nil, fmt.Errorf("sheet %q: %w", sheet, err)
	}
	p.layout.Sheet = sheet
	return p, nil
}

func (r *request) readSheet(b *workbook, sheet string) (*part, error) {
	text, err := b.text(sheet, math.MaxInt)
	if err != nil {
		return nil, err
	}
	d, err := findDialect(text, r.headerHints(), ",")
	if err != nil {
		return nil, err
	}
	own := *r
	own.Decimal, own.stored.Decimal = "", "" // numbers are stored without one
	return own.readTables(d, text)
}

// holdsSamples reports whether the start of a sheet has the columns that are needed.
func (r *request) holdsSamples(start string) bool {
	d, err := findDialect(start, r.headerHints(), ",")
	if err != nil {
		return false
	}
	t, err := topRows(d, start)
	if err != nil {
		return false
	} else if r.orientation(t) == WideRows {
		return t.timesInHeader() != nil
	}
	_, err = pickRoles(t, r)
	return err == nil || r.orientation(t) != "" && r.Wide == ""
}

package trajio

import (
	"archive/zip"
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// book stores comma-separated tables, as names and texts in turn, with numbers
// as numbers. prepare may format them.
func book(t *testing.T, prepare func(*excelize.File), sheets ...string) string {
	t.Helper()
	f := excelize.NewFile()
	check(t, f.SetSheetName("Sheet1", sheets[0]))
	for i := 0; i < len(sheets); i += 2 {
		_, err := f.NewSheet(sheets[i])
		check(t, err)
		for row, line := range strings.Split(sheets[i+1], "\n") {
			cells := mapped(strings.Split(line, ","), func(cell string) any {
				if v, err := strconv.ParseFloat(cell, 64); err == nil {
					return v
				} else if v, err := strconv.ParseBool(cell); err == nil && len(cell) > 1 {
					return v
				}
				return cell
			})
			check(t, f.SetSheetRow(sheets[i], "A"+strconv.Itoa(row+1), &cells))
		}
	}
	if prepare != nil {
		prepare(f)
	}
	file, err := f.WriteToBuffer()
	check(t, err)
	return tempFile(t, "data.xlsx", file.Bytes())
}

func formatted(t *testing.T, f *excelize.File, from, to string, style excelize.Style) {
	id, err := f.NewStyle(&style)
	check(t, err)
	check(t, f.SetCellStyle("Data", from, to, id))
}

func TestWorkbookGivesStoredValuesNotShownOnes(t *testing.T) {
	path := book(t, func(f *excelize.File) {
		check(t, f.SetCellDefault("Data", "C4", "0.30000000000000004"))
		formatted(t, f, "C1", "C9", excelize.Style{CustomNumFmt: new(`[Red]0.0 "days"`)})
		formatted(t, f, "D1", "D9", excelize.Style{NumFmt: 10})
	}, "Data", "Title\n\nid,t,x,y,lit\n7,0,,1.234,TRUE\n7,1,1e-9,NA,FALSE\n7,2,5,2.5,FALSE")
	d, l, err := Read(Options{Stdin: strings.NewReader(textOf(t, path))}, "-")
	check(t, err)
	same(t, d.Trajectories, []dynainfer.Trajectory{{ID: "7", Times: []float64{0, 1, 2}, States: []float64{0.30000000000000004, 1.234, 1e-9, nan, 5, 2.5}}})
	same(t, l, "sheet: Data; trajectory: id; time: t; state: x, y\nleft out: lit (text)")
}

func TestWorkbookTimes(t *testing.T) {
	for _, c := range []struct {
		style    excelize.Style
		from1904 bool
		stored   string
		want     []string
	}{
		{excelize.Style{NumFmt: 14}, false, "45323|45324", []string{"2024-02-01", "2024-02-02"}},
		{excelize.Style{NumFmt: 14}, true, "43861|43862", []string{"2024-02-01", "2024-02-02"}},
		{excelize.Style{CustomNumFmt: new("dd/mm/yy")}, false, "45323|45323.75", []string{"2024-02-01 00:00:00", "2024-02-01 18:00:00"}},
		{excelize.Style{NumFmt: 21}, false, "6.9444444444444441E-3|2.5", []string{"0:10:00", "60:00:00"}},
		{excelize.Style{CustomNumFmt: new("[h]:mm")}, false, "0|1.25", []string{"0:00:00", "30:00:00"}},
		{excelize.Style{NumFmt: 46}, true, "-0.25|0", []string{"-6:00:00", "0:00:00"}},
		{excelize.Style{NumFmt: 18}, false, "0.875|0.125", []string{"21:00:00", "27:00:00"}},
		{excelize.Style{NumFmt: 2}, false, "0.875|45323", []string{"0.875", "45323"}},
	} {
		d, l, err := Read(Options{}, book(t, func(f *excelize.File) {
			formatted(t, f, "A1", "A3", c.style)
			check(t, f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &c.from1904}))
		}, "Data", clockTable("t", c.stored)))
		check(t, err)
		same(t, mapped(d.Trajectories[0].Times, l.FormatTime), c.want)
	}
}

// Some programs write only the parts that they need.
func TestWorkbookWithPartsMissing(t *testing.T) {
	whole, err := zip.OpenReader(book(t, nil, "Data", clean))
	check(t, err)
	defer whole.Close()
	for _, part := range whole.File {
		for _, content := range []string{"", "<", `<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"/>`} {
			var file bytes.Buffer
			z := zip.NewWriter(&file)
			for _, f := range whole.File {
				if f != part {
					check(t, z.Copy(f))
				} else if content != "" {
					w, err := z.Create(f.Name)
					check(t, err)
					_, err = io.WriteString(w, content)
					check(t, err)
				}
			}
			check(t, z.Close())
			d, err := Load(tempFile(t, "data.xlsx", file.Bytes()))
			if part.Name == "xl/styles.xml" && content != "<" {
				check(t, err)
			}
			if err == nil {
				same(t, d.Trajectories[1].States, []float64{3, 4, 5.5, 9})
			}
		}
	}
}

func TestWorkbookSheets(t *testing.T) {
	second := "\n600\n\n" + inColumns(3, 6, ",Time", ",0", ",1800", ",3600")
	path := book(t, nil, "Notes", "Made by,me\nDate,today", "Plate", "Reader,1\n\n600\n\n"+inColumns(0, 3, ",Time", ",0", ",1800", ",3600")+second, "Layout", "well,strain\nA1,wt\nA2,wt")
	d, _, err := Read(Options{Wide: WideEither}, path)
	check(t, err)
	samePlate(t, d)
	d, _, err = Read(Options{Wide: WideEither, Map: path, Label: "strain"}, path)
	check(t, err)
	same(t, d.Trajectories[0].Label, "wt")

	path = book(t, nil, "First", clean, "Second", replaced("b,", "c,"), "Bad", replaced("5.5", "#DIV/0!"))
	_, err = Load(path)
	refused(t, err, `"First", "Second"`, "--sheet")
	for _, sheet := range []string{"second", "2"} {
		d, _, err = Read(Options{Sheet: sheet}, path)
		check(t, err)
		same(t, d.Trajectories[1].ID, "c")
	}
	d, _, err = ReadFor(quickModel(t, Options{Sheet: "2"}, path), Options{}, path)
	check(t, err)
	same(t, d.Trajectories[1].ID, "c")
	_, _, err = Read(Options{Sheet: "Bad"}, path)
	refused(t, err, `sheet "Bad": row 6, column "x": "#DIV/0!"`)
	_, _, err = Read(Options{Sheet: "4"}, path)
	refused(t, err, `no sheet "4"`)
	whole := textOf(t, path)
	_, err = Load(tempFile(t, "cut.xlsx", whole[:len(whole)/2]))
	refused(t, err, "not a whole .xlsx")
}

package trajio

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const clean = "id,t,x,y,env\na,0,1.5,1200.25,p\na,0.5,-2,NA,p\na,2,0.25,7,p\nb,0,3,4,q\nb,1,5.5,9,q\n"

func replaced(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

// withColumn adds a column to clean.
func withColumn(at int, cells ...string) string {
	lines := strings.Fields(clean)
	for i, cell := range cells {
		lines[i] = strings.Join(slices.Insert(strings.Split(lines[i], ","), at, cell), ",")
	}
	return strings.Join(lines, "\n") + "\n"
}

func inUTF16(text string) string {
	out, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return out
}

// spellings all hold the data of clean.
var spellings = map[string]string{
	"clean":               clean,
	"semicolons":          replaced(",", ";"),
	"decimal commas":      replaced(",", ";", ".", ","),
	"thousands":           replaced("1200.25", `"1,200.25"`),
	"thousands, comma":    replaced("1200.25", "1.200,25", ",", ";", ".", ","),
	"tabs":                replaced(",", "\t", "NA", ""),
	"spaces":              replaced(",", "   "),
	"bars":                replaced(",", " | "),
	"padded":              replaced(",", " , "),
	"byte-order mark":     "\ufeff" + clean,
	"UTF-16":              inUTF16(replaced(",", "\t", "\n", "\r\n")),
	"CRLF":                replaced("\n", "\r\n"),
	"CR":                  replaced("\n", "\r"),
	"no last newline":     strings.TrimSpace(clean),
	"title":               "Prey over time by id, 5\" pots\nDate,2024-01-02\n\n" + clean,
	"padded title":        "Experiment 4,,,,\n,,,,\n" + clean + ",,,,\n\n",
	"Excel's hint":        "sep=;\n" + replaced(",", ";"),
	"comments":            "# from the logger\n" + replaced("b,0,", "# second run, 2 samples\nb,0,"),
	"savetxt":             "# " + replaced(",", " "),
	"units":               replaced("env\n", "env\n,s,mm,m/s,\n"),
	"no units":            replaced("env\n", "env\n-,s,-,-,-\n"),
	"no-break space":      replaced("a,2", "a\u00a0,2", "1200.25", "1\u00a0200.25"),
	"unit in the name":    replaced("id,t", "ID,Time (h)"),
	"capitals":            replaced("id,t", "TRAJECTORY,T", "env", "Label", "NA", "n/a"),
	"quoted":              replaced("a,", `"a",`, "1.5", `"1.5"`, "x,", `"x",`),
	"trailing comma":      replaced("\n", ",\n"),
	"empty column":        "," + replaced("\n", "\n,"),
	"header again":        replaced("b,0,", "id,t,x,y,env\nb,0,"),
	"Unicode minus":       replaced("-", "−"),
	"label given once":    replaced("NA,p", "NA,", "7,p", "7,NA"),
	"any order":           "y,env,t,id,x\n7,p,2,a,0.25\n9,q,1,b,5.5\n1200.25,p,0,a,1.5\n4,q,0,b,3\n,p,0.5,a,-2\n",
	"pandas index":        ",id,t,x,y,env\n0,a,0,1.5,1200.25,p\n4,a,0.5,-2,,p\n5,a,2,0.25,7,p\n9,b,0,3,4,q\n7,b,1,5.5,9,q\n",
	"R with commas":       "\"id\",\"t\",\"x\",\"y\",\"env\"\n\"1\",a,0,1.5,1200.25,p\n\"2\",a,0.5,-2,,p\n\"3\",a,2,0.25,7,\n\"4\",b,0,3,4,q\n\"5\",b,1,5.5,9,q\n",
	"R's split rows":      withColumn(0, `""`, `"0.1"`, `"0.2"`, `"0.3"`, `"1.4"`, `"1.5"`),
	"R's reshaped rows":   withColumn(0, `""`, `"0.0.0"`, `"0.0.0.5"`, `"0.0.2"`, `"1.1.0"`, `"1.1.1"`),
	"R's rows read again": withColumn(0, "X", "1", "2", "4", "7", "9"),
	"R's quotes":          withColumn(5, "note", `"5\" pot"`, `"\"a\", b\""`, `"C:\"`, `"a\""b"`, "x"),
	"index with gaps":     withColumn(0, "index", "3", "0", "9", "2", "7"),
	"inner index":         withColumn(1, "", "0", "2", "3", "4", "7"),
	"index level":         withColumn(1, "level_1", "0", "2", "3", "0", "7"),
	"twin column":         withColumn(0, "env", "p", "p", "p", "q", "q"),
	"mixed line ends":     replaced("p\n", "p\r", "q\n", "q\r\n"),
	"line in a cell":      withColumn(2, "note", "\"two\nlines\"", "b", `5" pot`, "d", "e"),
	"spaced thousands":    replaced("1200.25", "1 200,250", ",", ";", ".", ","),
	"totals":              clean + "Total,3.5,8.25,1220.25,\nMean,,1.65,305,\n",
	"subtotals":           replaced("b,0,", "a Total,,-0.25,1207.25,\nb,0,") + "b Total,,8.5,13,\nTotal (all),,8.25,1220.25,\n",
	"R unquoted":          "t,id,x,y,env\n1,0,a,1.5,1200.25,p\n2,0.5,a,-2,NA,p\n3,2,a,0.25,7,p\n4,0,b,3,4,q\n5,1,b,5.5,9,q\n",
	"totals, id last":     "t,x,y,env,id\n0,1.5,1200.25,p,a\n0.5,-2,,p,a\n2,0.25,7,p,a\n0,3,4,q,b\n1,5.5,9,q,b\n3.5,8.25,1220.25,,TOTAL\n",
	"footnote":            clean + "\nMeasured by hand\n",
	"summary below":       clean + "\nid,mean\na,1\nb,4.25\n",
	"two tables":          replaced("b,0,3,4,q\nb,1,5.5,9,q\n", "\nSecond day\nt,id,env,X,y\n0,b,q,3,4\n1,b,q,5.5,9\n"),
	"R row names":         "\"id\" \"t\" \"x\" \"y\" \"env\"\n\"1\" a 0 1.5 1200.25 p\n\"2\" a 0.5 -2 NA p\n\"3\" a 2 0.25 7 p\n\"4\" b 0 3 4 q\n\"5\" b 1 5.5 9 q\n",
}

func TestSpellingsGiveTheSameData(t *testing.T) {
	want := dynainfer.Dataset{Channels: []string{"x", "y"}, Trajectories: []dynainfer.Trajectory{
		{ID: "a", Times: []float64{0, 0.5, 2}, States: []float64{1.5, 1200.25, -2, math.NaN(), 0.25, 7}, Label: "p"},
		{ID: "b", Times: []float64{0, 1}, States: []float64{3, 4, 5.5, 9}, Label: "q"},
	}}
	for name, table := range spellings {
		t.Run(name, func(t *testing.T) {
			var o Options
			if name == "any order" {
				o.State = []string{"X", "y"}
			}
			d, _ := readText(t, o, table)
			same(t, *d, want)
		})
	}
}

func TestTableErrorsNameTheirPlace(t *testing.T) {
	for name, c := range map[string]struct {
		o     Options
		table string
		want  []string
	}{
		"repeated time":           {table: replaced("a,2,", "a,0,"), want: []string{`row 4, column "t"`, "repeated", "row 2"}},
		"no id":                   {table: replaced("id,", "plot,"), want: []string{"row 5", "--id"}},
		"text in a state":         {table: "title\n\n" + replaced("0.25,7", "0.25,seven"), want: []string{`row 6, column "y"`, `"seven"`}},
		"units in a state":        {table: "t,x,y\n0,1 mm,1\n1,5 mm,7\n", want: []string{`row 2, column "x"`}},
		"infinity":                {table: replaced("5.5", "inf"), want: []string{`row 6, column "x"`, "infinite"}},
		"missing time":            {table: replaced("a,2,", "a,,"), want: []string{`row 4, column "t"`, "missing"}},
		"missing id":              {table: replaced("a,2,", ",2,"), want: []string{`row 4, column "id"`}},
		"short row":               {table: replaced("3,4,q", "3,q"), want: []string{"row 5", "only 4"}},
		"long row":                {table: replaced("5.5", "5,5"), want: []string{"row 6", "6 cells"}},
		"open quote":              {table: replaced("b,0", `"b,0`), want: []string{"row 5", "quote"}},
		"mixed marks":             {table: replaced("5.5", `"5,5"`), want: []string{`row 6, column "x"`, "decimal mark"}},
		"ambiguous number":        {table: "t;x\n0;1,234\n1;2,500\n", want: []string{`row 2, column "x"`, "--decimal"}},
		"ambiguous date":          {table: "t,x\n01/02/2024,1\n02/02/2024,5\n", want: []string{`row 2, column "t"`, "--dates"}},
		"short year":              {table: "t,x\n24/01/02,1\n24/01/03,5\n", want: []string{"--dates"}},
		"no such date":            {table: "t,x\n2023-02-28,1\n2023-02-29,5\n", want: []string{`row 3, column "t"`}},
		"some zones":              {table: "t,x\n2024-01-01T00:00Z,1\n2024-01-01T01:00,5\n", want: []string{"row 3", "time zone"}},
		"Latin-1":                 {table: replaced("b,1", "\xe9,1"), want: []string{"row 6", "UTF-8", "--encoding"}},
		"UTF-16, unmarked":        {table: inUTF16(clean)[2:], want: []string{"--encoding"}},
		"bad row after a blank":   {table: replaced("b,1,5.5,9,q", "\nb,,5.5,9,q"), want: []string{"row 7", "missing"}},
		"short row after a blank": {table: replaced("b,1,5.5,9,q", "\nb,1"), want: []string{"row 7", "only 2"}},
		"other columns below":     {table: clean + "\nid,t,z\nc,0,1\nc,1,5\n", want: []string{"row 9", `"z"`}},
		"a switch among numbers":  {Options{Input: []string{"y"}}, replaced("NA", "T"), []string{`row 3, column "y"`}},
		"half of a decimal":       {table: "t,x\n1,2,5\n2,3,5\n", want: []string{"row 2", "3 cells"}},
		"binary":                  {table: "\x1f\x8b\x08\x00", want: []string{"unpack"}},
		"empty":                   {table: "\n", want: []string{"empty"}},
		"no header":               {table: "0,0,1.5\n0,1,2.5\n", want: []string{"no header"}},
		"no time":                 {table: replaced("t,", "day,"), want: []string{"--time", `"day"`}},
		"two times":               {table: replaced("x,", "time,"), want: []string{"--time"}},
		"no state":                {table: "id,t,dose\na,0,1\na,1,1\n", want: []string{"dose (constant", "--state"}},
		"twin columns":            {table: replaced("y,", "x,"), want: []string{"columns 3 and 4"}},
		"unknown column":          {Options{State: []string{"z"}}, clean, []string{`"z"`, `"x", "y"`}},
		"two roles":               {Options{State: []string{"x"}, Input: []string{"x"}}, clean, []string{"--state and --input"}},
		"changing label":          {Options{Label: "env"}, replaced("7,p", "7,q"), []string{`row 4, column "env"`}},
		"endless row":             {table: clean + `"` + strings.Repeat("1\n", maxRowBytes), want: []string{"row 7", "limit"}},
		"too many columns":        {table: "t" + strings.Repeat(",x", maxColumns) + "\n0" + strings.Repeat(",1", maxColumns), want: []string{"limit"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := Read(c.o, tempFile(t, "data.csv", c.table))
			refused(t, err, append(c.want, "data.csv: ")...)
		})
	}
}

func TestOnlyMeasurementsBecomeStates(t *testing.T) {
	d, l := readText(t, Options{ID: []string{"plot", "year"}, Input: []string{"rain"}, Pin: "known", Group: "farm"}, `n,plot,year,time,minutes,visit,dose,T,rain,note,known,farm
7,a/1,1988,0,0,1,0.5,20.5,1,dry,wet,f
8,a/1,1988,1,60,2,0.5,22,1,,wet,f
9,a/1,1988,3,180,3,0.5,21,1,windy,wet,f
10,a/1,1989,0,0,1,2,19,0,,,g
11,a/1,1989,2,120,2,,18,3,,,g
`)
	same(t, d.Channels, []string{"T"})
	same(t, d.Attributes, []string{"plot", "year", "dose", "known", "farm"})
	same(t, d.Trajectories[0], dynainfer.Trajectory{
		ID: `"a/1"/1988`, Times: []float64{0, 1, 3}, States: []float64{20.5, 22, 21}, Inputs: []float64{1, 1, 1},
		Pin: "wet", Group: "f", Attributes: []string{"a/1", "1988", "0.5", "wet", "f"},
	})
	same(t, l, "trajectory: plot, year; time: time; state: T; input: rain; pin: known; group: farm\n"+
		"left out: n (a row counter), minutes (follows the time), visit (a row counter), dose (constant in each trajectory), note (text)")
}

func TestTimesComeBackAsWritten(t *testing.T) {
	for _, c := range []struct {
		first, second, order string
		start, step          float64
	}{
		{"1700000000", "1700001800.25", "", 1700000000, 1800.25},
		{"2024-02-28", "2024-03-01", "", 1709078400, 2 * 86400},
		{"20240228", "20240301", "", 1709078400, 2 * 86400},
		{"28.02.2024", "01.03.2024", "", 1709078400, 2 * 86400},
		{"28/02/2024", "01/03/2024", "", 1709078400, 2 * 86400},
		{"2/28/2024 1:00 PM", "3/1/2024 1:00 PM", "", 1709125200, 2 * 86400},
		{"01/02/2024", "02/02/2024", "dmy", 1706745600, 86400},
		{"01/02/2024", "02/02/2024", "mdy", 1704153600, 31 * 86400},
		{"28 Feb 2024", "1 Mar 2024", "", 1709078400, 2 * 86400},
		{"2024-02-28 00:00:00", "2024-02-28 00:00:01.5", "", 1709078400, 1.5},
		{"2024-02-28T01:00:00+01:00", "2024-02-28T02:00:00+01:00", "", 1709078400, 3600},
		{"0:30:00", "25:00:01", "", 1800, 88201},
		{"12:30:00 AM", "12:00:01.5 PM", "", 1800, 41401.5},
		{"0 days 00:30:00", "2 days 01:00:00.25", "", 1800, 174600.25},
		{"0.1 hr", "2.3 hr", "", 360, 2.3*3600 - 360},
		{"Day 1", "Day 3", "", 86400, 2 * 86400},
	} {
		d, l := readText(t, Options{Dates: c.order}, fmt.Sprintf("t,x\n%s,1\n%s,5\n", c.first, c.second))
		times := d.Trajectories[0].Times
		same(t, times, []float64{c.start, c.start + c.step})
		same(t, mapped(times, l.FormatTime), []string{c.first, c.second})
		until, err := l.ParseTime(c.second)
		check(t, err)
		same(t, until, times[1])
	}
	_, l := readText(t, Options{}, "t,x\n2024-02-28,1\n2024-02-29,5\n")
	same(t, l.FormatTime(1709078400+43200), "2024-02-28 12:00:00")
	_, err := l.ParseTime("soon")
	refused(t, err, "2024-01-31")
}

func TestDecimalMarkComesFromOtherColumnsOrTheOption(t *testing.T) {
	d, _ := readText(t, Options{}, "t;x\n0;1,234\n0,5;2,500\n")
	same(t, d.Trajectories[0].States, []float64{1.234, 2.5})
	d, _ = readText(t, Options{Decimal: "point"}, "t;x\n0;1,234\n1;2,500\n")
	same(t, d.Trajectories[0].States, []float64{1234, 2500})
}

func TestSeveralFiles(t *testing.T) {
	first := tempFile(t, "north.csv", "id,t,x,y,dose\na,0,1,2,9\na,1,4,2,9\n")
	second := tempFile(t, "south.tsv", "Y\tID\tX\tT\n5\ta\t7\t0\n8\ta\t3\t2\n")
	d, _, err := Read(Options{Label: FileColumn}, first, second)
	check(t, err)
	same(t, *d, dynainfer.Dataset{Channels: []string{"x", "y"}, Attributes: []string{"dose", "file"}, Trajectories: []dynainfer.Trajectory{
		{ID: "north:a", Times: []float64{0, 1}, States: []float64{1, 2, 4, 2}, Label: "north", Attributes: []string{"9", "north"}},
		{ID: "south:a", Times: []float64{0, 2}, States: []float64{7, 5, 3, 8}, Label: "south", Attributes: []string{"", "south"}},
	}})

	d, _, err = Read(Options{DT: 2, Stdin: strings.NewReader("x,y\n1,5\n4,2\n")}, tempFile(t, "one.csv", "x,y\n3,1\n9,0\n"), "-")
	check(t, err)
	same(t, d.Trajectories[1], dynainfer.Trajectory{ID: "standard input", Times: []float64{0, 2}, States: []float64{1, 5, 4, 2}, Attributes: []string{"standard input"}})

	_, err = Load(first, tempFile(t, "other.csv", "id,t,z\nb,0,1\nb,1,7\n"))
	refused(t, err, "no state column")
	_, err = Load(first, tempFile(t, "dated.csv", "id,t,x,y\nb,2024-01-01,1,2\nb,2024-01-02,7,2\n"))
	refused(t, err, "dated.csv", "dates")
	_, err = Load(first, first)
	refused(t, err, "twice")
}

func TestLargeTableCrossesBlocks(t *testing.T) {
	want := decays(2000)
	var table bytes.Buffer
	check(t, writeDataset(&table, ',', want))
	if table.Len() <= maxRowBytes {
		t.Fatal("the table fits in the sample")
	}
	d, _ := readText(t, Options{}, table.String())
	if fmt.Sprint(d) != fmt.Sprint(want) {
		t.Error("the data changed")
	}
}

func TestEncodings(t *testing.T) {
	for _, c := range []struct{ encoding, bytes, text string }{
		{"windows-1252", "\xb5g \x80", "µg €"}, {"Latin-1", "\xe9", "é"}, {"shift_jis", "\x89\xb7\x93x", "温度"}, {"utf8", "é", "é"},
	} {
		d, _ := readText(t, Options{Encoding: c.encoding}, replaced("y", c.bytes))
		same(t, d.Channels[1], c.text)
	}
	d, _ := readText(t, Options{Encoding: "utf-16le"}, inUTF16(replaced("y", "µ"))[2:])
	same(t, d.Channels[1], "µ")
	_, _, err := Read(Options{Encoding: "klingon"}, "-")
	refused(t, err, "encoding", "windows-1252")
	_, _, err = Read(Options{Encoding: "utf-8"}, tempFile(t, "data.csv", replaced("y", "\xb5")))
	refused(t, err, "row 1", "UTF-8")
}

func TestSwitchesAsInputs(t *testing.T) {
	for _, cells := range [][]string{{"True", "False", "", "TRUE", "false"}, {"T", "F", "NA", "T", "F"}, {"on", "off", "", "yes", "no"}} {
		d, _ := readText(t, Options{Input: []string{"heater"}}, withColumn(5, append([]string{"heater"}, cells...)...))
		same(t, slices.Concat(d.Trajectories[0].Inputs, d.Trajectories[1].Inputs), []float64{1, 0, nan, 1, 0})
	}
}

func TestMeasurementsAreNotTakenForRowNamesOrTotals(t *testing.T) {
	for name, cells := range map[string][]string{
		"index": {"1.5", "2", "7", "3", "4"}, "cases": {"1", "5", "9", "2", "30"}, "X": {"4", "2", "9", "1", "5"},
		"V1": {"1.1", "1.3", "1.7", "2.4", "3.5"},
	} {
		d, _ := readText(t, Options{}, withColumn(0, append([]string{name}, cells...)...))
		same(t, d.Channels, []string{name, "x", "y"})
	}
	d, _ := readText(t, Options{}, replaced("b,", "Total,"))
	same(t, d.Trajectories[1].Times, []float64{0, 1})
	_, l := readText(t, Options{}, clean+"Sum,,1,1,\n")
	same(t, l.Skipped, []string{"row 7 (Sum)"})
}

func TestTablesWithoutIDsAreTrajectories(t *testing.T) {
	d, _ := readText(t, Options{}, "Control\nt,x\n0,1\n1,5\n\nTreated\nt,x\n0,2\n1,7\n")
	same(t, d.Trajectories, []dynainfer.Trajectory{
		{ID: "Control", Times: []float64{0, 1}, States: []float64{1, 5}}, {ID: "Treated", Times: []float64{0, 1}, States: []float64{2, 7}},
	})
	d, _ = readText(t, Options{}, "Monday\nt,x\n0,1\n1,5\n\nTuesday\nt,x\n2,2\n3,7\n")
	same(t, d.Trajectories[0].States, []float64{1, 5, 2, 7})
}

func BenchmarkRead(b *testing.B) {
	for _, name := range []string{"data.csv", "data.npz"} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), name)
			check(b, SaveDataset(path, decays(100_000)))
			info, err := os.Stat(path)
			check(b, err)
			b.SetBytes(info.Size())
			b.ReportAllocs()
			for b.Loop() {
				_, err := Load(path)
				check(b, err)
			}
		})
	}
}

func TestRsDottedRowNamesAreNoState(t *testing.T) {
	for _, column := range []string{"X 1.1 1.2 1.3 2.4 2.5", "V1 7 7.1 3 7.2 3.1", "X 1.1 1.1.1 1.2 2.1 2.2"} {
		d, _ := readText(t, Options{}, withColumn(0, strings.Fields(column)...))
		same(t, d.Channels, []string{"x", "y"})
	}
}

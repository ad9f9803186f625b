package trajio

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

var (
	wells      = strings.Fields("A1 A2 A3 B1 B2 B3")
	plateTimes = []float64{0, 1800, 3600}
)

// reading is flat in the first well, as in a blank one.
func reading(well, sample int) float64 { return 0.125 + float64(well*sample*sample) }

// inColumns has a column for each of the wells from..to, after the given cells.
func inColumns(from, to int, header string, rows ...string) string {
	table := header + "," + strings.Join(wells[from:to], ",") + "\n"
	for k, row := range rows {
		for well := from; well < to; well++ {
			row += fmt.Sprint(",", reading(well, k))
		}
		table += row + "\n"
	}
	return table
}

// inRows has a row for each well, under the given rows.
func inRows(header string) string {
	for well, name := range wells {
		header += fmt.Sprintf("\n%s,%v,%v,%v", name, reading(well, 0), reading(well, 1), reading(well, 2))
	}
	return header + "\n"
}

// plates all hold the same six wells.
func plates() map[string]string {
	plain := inColumns(0, 6, "Time", "0", "1800", "3600")
	return map[string]string{
		"columns":      plain,
		"temperature":  "\n" + inColumns(0, 6, "Time,T° 600", "0:00:00,36.8", "0:30:00,37.2", "1:00:00,37.0"),
		"unusual time": inColumns(0, 6, "Kinetic read", "0:00", "0:30", "1:00"),
		"cycles":       inColumns(0, 6, "Cycle,Seconds", "1,0", "2,1800", "3,3600"),
		"semicolons":   strings.NewReplacer(",", ";", ".", ",").Replace(plain),
		"unused well":  strings.Replace(strings.ReplaceAll(plain, "\n", ",\n"), "B3,", "B3,B4", 1),
		"totals":       plain + "Mean,1,2,3,4,5,6\n",
		"stopped":      plain + "0:00:00,,,,,,\n0:00:00,,,,,,\n",
		"export": "Software Version,3.1\nTime,10:22:33\n\nLayout\n,1,2,3,4,5,6,7,8,9\nA,1,1,1,2,2,2,3,3,3\n\n600\n\n" +
			inColumns(0, 6, ",Time,T° 600", ",0:00:00,30", ",0:30:00,30", ",1:00:00,30") + "\nResults\n,1,2,3\nA,0.5,0.7,0.1,Max V\n",
		"rows":          inRows("Well,0,1800,3600"),
		"rows, unnamed": inRows(",0:00,0:30,1:00"),
		"rows from R":   inRows("well,X0,X1800,X3600"),
		"rows in units": inRows("Sample,0 min,30 min,1 h"),
		"rows of Tecan": "Label: OD\nStart Time:,01.02.2024 10:00\n\n" + inRows("Cycle Nr.,1,2,3\nTime [s],0,1800,3600\nTemp. [°C],30,30.1,30") + "\nEnd Time:,01.02.2024 11:00\n",
	}
}

func samePlate(t *testing.T, d *dynainfer.Dataset) {
	t.Helper()
	want := dynainfer.Dataset{Channels: []string{"value"}}
	for well, name := range wells {
		want.Trajectories = append(want.Trajectories, dynainfer.Trajectory{ID: name, Times: plateTimes, States: []float64{reading(well, 0), reading(well, 1), reading(well, 2)}})
	}
	same(t, *d, want)
}

func TestWellsSettleThatATableIsWide(t *testing.T) {
	for name, table := range plates() {
		t.Run(name, func(t *testing.T) {
			d, _ := readText(t, Options{}, table)
			samePlate(t, d)
		})
	}
	d, _ := readText(t, Options{Wide: WideNever}, plates()["columns"])
	same(t, d.Channels, wells[1:])
	for _, names := range []string{"F3,F4,C3,C4,P3,P4,O1,O2", "x1,x2,x3,y1,y2,y3", "N1,N2,P1,P2"} {
		n := strings.Count(names, ",") + 1
		d, _ = readText(t, Options{}, "t,"+names+"\n0"+strings.Repeat(",1", n)+"\n1"+strings.Repeat(",5", n)+"\n")
		same(t, strings.Join(d.Channels, ","), names)
	}
	d, l := readText(t, Options{}, "well,t,400,410\nA1,0,1,2\nA1,1,5,7\nA2,0,1,2\nA2,1,5,9\n")
	same(t, l, "trajectory: well; time: t; state: 400, 410")
	same(t, len(d.Trajectories), 2)
}

func TestOtherWideTablesNeedTheOption(t *testing.T) {
	rename := strings.NewReplacer("A", "mouse1", "B", "mouse2", "Well", "animal")
	for _, c := range []struct{ table, wide string }{
		{inColumns(0, 6, "Time,n", "0,1", "1800,2", "3600,3"), WideColumns}, {inRows("Well,0,1800,3600"), WideRows}, {inRows("Well,s_0,s_1800,s_3600"), WideRows},
	} {
		table := rename.Replace(c.table)
		_, err := Load(tempFile(t, "data.csv", strings.Replace(table, "0.125", "9", 1)))
		refused(t, err, "--wide")
		for _, wide := range []string{c.wide, WideEither} {
			d, l := readText(t, Options{Wide: wide}, table)
			same(t, l.Wide, c.wide)
			for i := range d.Trajectories {
				same(t, d.Trajectories[i].ID, rename.Replace(wells[i]))
				d.Trajectories[i].ID = wells[i]
			}
			samePlate(t, d)
		}
	}
	names := strings.Split("a b c d e f g h i j k l m", " ")
	many := "t," + strings.Join(names, ",") + "\n0" + strings.Repeat(",1", 13) + "\n1" + strings.Repeat(",5", 13) + "\n"
	_, err := Load(tempFile(t, "data.csv", many))
	refused(t, err, "13 columns", "--wide")
	d, _ := readText(t, Options{Wide: WideNever}, many)
	same(t, d.Channels, names)
}

func TestWideTablesKeepInputsChannelsAndFacts(t *testing.T) {
	d, _ := readText(t, Options{Input: []string{"T° 600"}}, plates()["temperature"])
	same(t, d.Trajectories[5].Inputs, []float64{36.8, 37.2, 37})
	d, _ = readText(t, Options{Wide: WideRows, Label: "diet"}, "diet,chick,prey.1,hunter.1,prey.0,hunter.0,batch\nfat,c7,1,2,3,4,x\nlean,c8,5,6,7,8,y\n")
	same(t, d.Channels, []string{"prey", "hunter"})
	same(t, d.Trajectories[1], dynainfer.Trajectory{ID: "c8", Times: []float64{0, 1}, States: []float64{7, 8, 5, 6}, Label: "lean", Attributes: []string{"lean", "y"}})
}

func TestPlatesWithAnID(t *testing.T) {
	table := "id,t"
	for well := range 24 {
		table += fmt.Sprintf(",%c%d", 'A'+well/6, 1+well%6)
	}
	for _, row := range []string{"p,0", "p,1", "q,0", "q,2"} {
		table += "\n" + row + strings.Repeat(","+row[2:], 24)
	}
	d, _ := readText(t, Options{}, table)
	same(t, len(d.Trajectories), 48)
	same(t, d.Trajectories[47], dynainfer.Trajectory{ID: "q/D6", Times: []float64{0, 2}, States: []float64{0, 2}})
	_, err := Load(tempFile(t, "data.csv", "id,day,x1,x2\nS1,0,1,2\nS1,1,5,7\nS2,0,1,2\nS2,1,5,9\n"))
	refused(t, err, "--time")
}

func TestWideErrorsNameTheirPlace(t *testing.T) {
	for want, table := range map[string]string{
		`row 3, column "A2": "OVRFLW"`:   strings.Replace(plates()["columns"], "1.125", "OVRFLW", 1),
		`row 3, column "1800": "OVRFLW"`: strings.Replace(plates()["rows"], "1.125", "OVRFLW", 1),
		`column 3 of the header: "oops"`: strings.ReplaceAll(inRows("Well,0,oops,3600"), "\n", ",9000\n"),
		`row 6, column "Time"`:           plates()["columns"] + "\n,1,2,3,4,5,\n",
		"column 4 of the header":         inRows("Well,0,1800,1800"),
		`row 2 is trajectory "A1"`:       plates()["rows"] + "A1,1,2,3\n",
		"a title of its own":             plates()["columns"] + "\n" + plates()["columns"],
		"row 6":                          plates()["columns"] + "\nlid opened\n5400,1,2,3,4,5,\n",
	} {
		_, err := Load(tempFile(t, "data.csv", table))
		refused(t, err, want)
	}
}

func TestSeveralWideTables(t *testing.T) {
	d, _ := readText(t, Options{Wide: WideColumns}, "600\n"+inColumns(0, 3, "Time", "0", "1800", "3600")+"\n600\n\n"+inColumns(3, 6, "Time", "0", "1800", "3600"))
	samePlate(t, d)
	for _, table := range []string{
		"OD\n" + plates()["columns"] + "\nGFP\n" + inColumns(0, 6, "Time", "0", "1800", "3660"),
		"OD\n" + plates()["rows"] + "\nGFP\n" + inRows("Well,0,1800,3660"),
	} {
		d, _ = readText(t, Options{}, table)
		same(t, d.Channels, []string{"OD", "GFP"})
		same(t, d.Trajectories[1], dynainfer.Trajectory{ID: "A2", Times: []float64{0, 1800, 3600, 3660}, States: []float64{0.125, 0.125, 1.125, 1.125, 4.125, nan, nan, 4.125}})
	}
}

func TestModelReadsWideAndLongAlike(t *testing.T) {
	long := tempFile(t, "long.csv", "well,Time,OD\nA1,0,8\nA1,1800,4\nA1,3600,2\n")
	mice := tempFile(t, "mice.csv", "Time,Ann,Bo\n0,8,9\n1800,4,5\n3600,2,3\n")
	for name, m := range map[string]*dynainfer.Model{"OD": quickModel(t, Options{}, long), "value": quickModel(t, Options{Wide: WideColumns}, mice)} {
		for path, count := range map[string]int{long: 1, tempFile(t, "columns.csv", plates()["columns"]): 6, tempFile(t, "rows.csv", plates()["rows"]): 6} {
			d, _, err := ReadFor(m, Options{}, path)
			check(t, err)
			same(t, d.Channels, []string{name})
			same(t, len(d.Trajectories), count)
		}
		if name == "value" {
			d, _, err := ReadFor(m, Options{}, mice)
			check(t, err)
			same(t, d.Trajectories[1].ID, "Bo")
		}
	}
}

func TestMap(t *testing.T) {
	plate := tempFile(t, "plate.csv", plates()["columns"])
	read := func(o Options, table string, paths ...string) (*dynainfer.Dataset, *Layout, error) {
		o.Map = tempFile(t, "map.csv", table)
		return Read(o, paths...)
	}
	for _, table := range []string{
		"well,strain,known,day\nA1,wt,w,mon\nB3,ko,,tue\nH12,ko,,tue\n",
		"My plate\n\nPosition;Strain;known;day\nb03;ko;NA;tue\nA01;wt;w;mon\n",
		"strain,known,Well,day\nwt,w,A1,mon\nko,,B3,tue\nko,,H12,tue\n",
		",well,strain,known,day\n0,A1,wt,w,mon\n1,B3,ko,,tue\n",
	} {
		d, l, err := read(Options{Label: "strain", Pin: "known", Group: "day"}, table, plate)
		check(t, err)
		first, last := d.Trajectories[0], d.Trajectories[5]
		same(t, []any{first.Label, first.Pin, first.Group, last.Label, last.Pin, last.Attributes}, []any{"wt", "w", "mon", "ko", "", []string{"ko", "", "tue"}})
		same(t, l.Skipped, []string{"--map for 4 of 6 trajectories (it has no row for them)"})
	}

	d, _, err := read(Options{}, "id,env\n1,slow\n0,fast\n", tempFile(t, "x.npy", plainStates))
	check(t, err)
	same(t, []any{d.Trajectories[0].Label, d.Trajectories[1].Label, d.Attributes}, []any{"fast", "slow", []string{}})
	d, _, err = read(Options{}, "id,site\na,both\nsouth:a,own\n", tempFile(t, "north.csv", clean), tempFile(t, "south.csv", clean))
	check(t, err)
	same(t, mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.Attributes[0] }), []string{"both", "", "own", ""})
	d, _, err = read(Options{}, "mouse,sex\nAnn,f\nBo,m\n", tempFile(t, "mice.csv", "t,Ann,Bo\n0,8,9\n1,4,5\n"))
	check(t, err)
	same(t, d.Trajectories[1], dynainfer.Trajectory{ID: "Bo", Times: []float64{0, 1}, States: []float64{9, 5}, Attributes: []string{"m"}})

	for want, table := range map[string]string{
		`map.csv: its column "site" has none of the`: "site,id\nx,a\n",
		`map.csv: row 3, column "id": row 2`:         "id,site\na,x\na,y\n",
		`row 2 of the map has "q"`:                   "id,env\na,q\n",
	} {
		_, _, err := read(Options{}, table, tempFile(t, "data.csv", clean))
		refused(t, err, want)
	}
}

func TestPartOfARowOfWellsIsNotOneTrajectory(t *testing.T) {
	const table = "Time,T° 600,A1,A2,A3,A4,A5,A6\n0:00,36.9,1,2,3,4,5,6\n0:30,37.2,3,5,7,9,11,13\n1:00,37,4,9,8,15,12,22\n"
	_, err := Load(tempFile(t, "data.csv", table))
	refused(t, err, "--wide")
	d, l := readText(t, Options{Wide: WideEither}, table)
	same(t, len(d.Trajectories), 6)
	same(t, l.Skipped, []string{"T° 600 (not a well)"})
}

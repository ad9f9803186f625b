package trajio

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// inSmallBatches reads as Batches does, with tables cut into pieces of the given size.
func inSmallBatches(m *dynainfer.Model, o Options, piece int, paths ...string) (batches []Batch, err error) {
	r, err := newRequest(m, o, paths)
	if err != nil {
		return nil, err
	}
	r.pieceBytes, r.threads = piece, 3
	err = r.read(paths, 200, func(b Batch) error {
		batches = append(batches, b)
		return nil
	})
	return batches, err
}

func joined(batches []Batch) *dynainfer.Dataset {
	d := *batches[0].Data
	d.Trajectories = slices.Concat(mapped(batches, func(b Batch) []dynainfer.Trajectory { return b.Data.Trajectories })...)
	return &d
}

// sameAsWhole demands the data, layout or error of a reading in one piece, and returns the number of batches.
func sameAsWhole(t *testing.T, o Options, paths ...string) int {
	t.Helper()
	want, layout, wantErr := Read(o, paths...)
	batches, err := inSmallBatches(nil, o, 200, paths...)
	if same(t, err, wantErr); err != nil || wantErr != nil {
		same(t, len(batches), 0)
		return 0
	}
	same(t, *joined(batches), *want)
	first := 0
	for _, b := range batches {
		same(t, fmt.Sprintf("%#v", *b.Layout), fmt.Sprintf("%#v", *layout))
		same(t, []any{b.Data.Channels, b.Data.Attributes, b.First, b.Total}, []any{want.Channels, want.Attributes, first, len(want.Trajectories)})
		first += len(b.Data.Trajectories)
	}
	return len(batches)
}

// visits is a table of 40 trajectories of 4 samples. Each column is a name and a function of both.
func visits(columns ...any) string {
	cells := map[string]func(i, k int) any{
		"id": func(i, _ int) any { return i }, "t": func(_, k int) any { return k }, "x": func(i, k int) any { return 0.5 + float64(i+k*k) },
	}
	names := []string{"id", "t", "x"}
	for c := 0; c < len(columns); c += 2 {
		name := columns[c].(string)
		if cells[name] == nil {
			names = append(names, name)
		}
		cells[name] = columns[c+1].(func(i, k int) any)
	}
	table := strings.Join(names, ";") + "\n"
	for row := range 160 {
		table += strings.Join(mapped(names, func(name string) string { return fmt.Sprint(cells[name](row/4, row%4)) }), ";") + "\n"
	}
	return table
}

// late writes each sample in one format, but those of one of the last trajectories in another.
func late(usual, other string) func(i, k int) any {
	return func(i, k int) any {
		return strings.ReplaceAll(map[bool]string{false: usual, true: other}[i == 35], "#", fmt.Sprint(1+k*k))
	}
}

func TestBatchesGiveWhatOnePieceGives(t *testing.T) {
	const streamed, held, refusal = "streamed", "held", "refused"
	lines := strings.SplitAfter(visits(), "\n")
	for name, c := range map[string]struct{ table, outcome string }{
		"plain":                   {visits(), streamed},
		"CRLF":                    {strings.ReplaceAll(visits(), "\n", "\r\n"), streamed},
		"UTF-16":                  {inUTF16(visits()), streamed},
		"blank rows and comments": {visits() + "\n# end\n", streamed},
		"blanks between":          {visits("x", func(i, k int) any { return fmt.Sprint(i+k*k, strings.Repeat("\n", k/3)) }), streamed},
		"totals":                  {visits() + "Total;;1\n", streamed},
		"subtotals":               {visits("x", func(i, k int) any { return fmt.Sprint(i+k*k, strings.Repeat("\nSubtotal;;9", k/3)) }), streamed},
		"ids in no order":         {visits("id", func(i, _ int) any { return fmt.Sprint("s", 7*i%40) }), streamed},
		"lines in cells":          {visits("note", late(`"a ""b"""`, "\"two\nlines\"")), streamed},
		"a late attribute":        {visits("dose", late("", "5"), "site", late("n", "s"), "unused", late("", "")), streamed},
		"a late change":           {visits("site", late("n", "s#x#")), streamed},
		"a late state":            {visits("y", late("0", "#")), streamed},
		"a label that changes":    {visits("env", late("a", "b#b")), streamed},
		"a late time of day":      {visits("t", late("2024-01-#", "2024-01-# 10:00")), streamed},
		"a late unit":             {visits("t", late("# min", "# h")), streamed},
		"a late day first":        {visits("t", late("#/01/2024", "13/#/2024")), streamed},
		"a late month first":      {visits("t", late("01/#/2024", "#/13/2024")), streamed},
		"a late decimal comma":    {visits("x", late("#,500", "#,5")), held},
		"late thousands":          {visits("x", late("#.500", "#.500,5")), held},
		"a late 25th hour":        {visits("t", func(i, k int) any { return fmt.Sprint((21+k*2)%(24+i/39*9), ":00") }), held},
		"a row out of place":      {lines[0] + strings.Join(lines[2:], "") + lines[1], held},
		"a second table":          {visits() + "\nMore\nt;x;id\n0;1;z\n1;5;z\n", held},
		"open dates":              {visits("t", late("#/01/2024", "#/02/2024")), refusal},
		"dates of both kinds":     {visits("t", late("13/#/2024", "#/13/2024")), refusal},
		"a late word":             {visits("x", late("#", "#x#")), refusal},
		"a late repeat":           {visits("t", late("#", "1")), refusal},
		"a late short row":        {visits() + "7;9\n", refusal},
	} {
		t.Run(name, func(t *testing.T) {
			count := sameAsWhole(t, Options{}, tempFile(t, "data.csv", c.table))
			same(t, []string{refusal, held, streamed}[min(count, 2)], c.outcome)
		})
	}
}

func TestBatchesOfSeveralFilesAndArrays(t *testing.T) {
	d := decays(30)
	d.Attributes = []string{"dose"}
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		tr.Attributes, tr.Times, tr.States = []string{fmt.Sprint(i / 7)}, tr.Times[:5+i%7], tr.States[:10+i%7*2]
	}
	arrays := filepath.Join(t.TempDir(), "arrays.npz")
	check(t, SaveDataset(arrays, d))
	north, south := tempFile(t, "north.csv", visits("y", late("0", "0"), "site", late("", "s"))), tempFile(t, "south.csv", visits("Y", late("#", "#")))
	for _, paths := range [][]string{{arrays}, {north, south}, {arrays, south}} {
		if sameAsWhole(t, Options{}, paths...) < 5 {
			t.Errorf("%v did not come in batches", paths)
		}
		same(t, sameAsWhole(t, Options{Group: FileColumn}, paths...), 1)
	}
	same(t, sameAsWhole(t, Options{Group: "site"}, north), 1)
	batches, err := inSmallBatches(nil, Options{}, 200, arrays)
	check(t, err)
	same(t, joined(batches), d)
}

func TestLargeTableInAnyOrder(t *testing.T) {
	var table strings.Builder
	want := decays(1500)
	check(t, writeDataset(&table, ',', want))
	rows := strings.SplitAfter(table.String(), "\n")
	rand.New(rand.NewPCG(5, 6)).Shuffle(len(rows)-1, func(a, b int) { rows[a+1], rows[b+1] = rows[b+1], rows[a+1] })
	for _, space := range []string{" ", "\u00a0", "\n"} {
		d, _ := readText(t, Options{}, strings.Join(mapped(rows, func(row string) string {
			if rest, ok := strings.CutPrefix(row, "run "); ok {
				return `"run` + space + strings.Replace(rest, ",", `",`, 1)
			}
			return row
		}), ""))
		for _, tr := range d.Trajectories {
			var i int
			_, err := fmt.Sscan(tr.ID[3:], &i)
			check(t, err)
			same(t, tr.States, want.Trajectories[i].States)
		}
		same(t, len(d.Trajectories), len(want.Trajectories))
	}
	_, err := Load(tempFile(t, "data.csv", strings.Join(rows, "")+"run 1,9\n"))
	refused(t, err, fmt.Sprint("row ", len(rows), ":"))
}

func TestBatchesHoldLittleMemory(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const count, samples = 3000, 1000 // 24 MB of states
	d := &dynainfer.Dataset{Channels: []string{"x"}}
	series := make([]float64, samples)
	for k := range series {
		series[k] = float64(k * k % 10)
	}
	times := mapped(numbered("", samples), func(k string) float64 { v, _ := parseNumber(k, '.'); return v })
	for range count {
		d.Trajectories = append(d.Trajectories, dynainfer.Trajectory{Times: times, States: series})
	}
	live := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc) / 1e6
	}
	for _, name := range []string{"data.csv", "data.npz"} {
		path := filepath.Join(t.TempDir(), name)
		check(t, SaveDataset(path, d))
		pipe, err := os.Open(path)
		check(t, err)
		defer pipe.Close()
		before, most, seen := live(), 0.0, 0
		for b, err := range Batches(nil, Options{Stdin: pipe}, "-") {
			check(t, err)
			same(t, b.Data.Trajectories[0].States, series)
			most, seen = math.Max(most, live()-before), seen+len(b.Data.Trajectories)
		}
		if seen != count || most > 16 {
			t.Errorf("%s: %d trajectories, in up to %.0f MB", name, seen, most)
		}
		for range Batches(nil, Options{}, path) {
			break // which must end the reading
		}
	}
}

func TestFileThatShrinksIsReported(t *testing.T) {
	path := tempFile(t, "data.csv", visits())
	r, err := newRequest(nil, Options{}, []string{path})
	check(t, err)
	r.pieceBytes = 200
	err = r.read([]string{tempFile(t, "first.csv", visits()), path}, 200, func(Batch) error {
		return os.WriteFile(path, []byte("id;t;x\n0;0;1\n0;1;5\n"), 0o666)
	})
	refused(t, err, "data.csv", "changed")
}

func TestATableThatIsHeldWholeIsParsedOnce(t *testing.T) {
	lines := strings.SplitAfter(visits(), "\n")
	paths := []string{tempFile(t, "data.csv", lines[0]+strings.Join(lines[2:], "")+lines[1])}
	r, err := newRequest(nil, Options{}, paths)
	check(t, err)
	r.pieceBytes = 200
	s := &survey{request: r, sources: newSources(paths), size: 200}
	check(t, s.run())
	check(t, os.Remove(paths[0]))
	count := 0
	check(t, s.replay(s.sources[0], func(p *part) error {
		count += len(p.Trajectories)
		return nil
	}))
	same(t, count, 40)
}

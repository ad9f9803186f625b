package report

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// hostile would be seen by the browser test if it ever became markup.
const hostile = `<b id="injected">`

// decays has n trajectories in the given number of environments.
func decays(n, envs, channels int, grid ...int) *dynainfer.Dataset {
	d := &dynainfer.Dataset{Grid: grid, Attributes: []string{"batch", "height"}}
	for c := range channels {
		d.Channels = append(d.Channels, "y"+strconv.Itoa(c))
	}
	for i := range n {
		env := strconv.Itoa(i % envs)
		tr := dynainfer.Trajectory{ID: "run " + strconv.Itoa(i), Label: env, Attributes: []string{"batch " + env, strconv.Itoa(150 + i)}}
		for k := range 10 {
			tr.Times = append(tr.Times, float64(k)/4)
			for j := range channels * d.Points() {
				tr.States = append(tr.States, (2+math.Sin(float64(3*i+j)))*math.Exp(-float64((1+i%envs)*k)/float64(5*envs)))
			}
		}
		d.Trajectories = append(d.Trajectories, tr)
	}
	return d
}

// roughFit is only good enough to draw.
func roughFit(t testing.TB, d *dynainfer.Dataset, s dynainfer.Settings) *dynainfer.Result {
	s.Steps, s.Hidden = 3, dynainfer.None
	if d.Grid == nil {
		s.Net, s.Degree = "poly", 1
	}
	result, err := dynainfer.Fit(context.Background(), d, s)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func describe(t testing.TB, d *dynainfer.Dataset, l *trajio.Layout, result *dynainfer.Result) *Report {
	r, err := New(t.Context(), hostile, d, result, trajio.Summarise(d, l, result))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func render(t testing.TB, r *Report) string {
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

// textOf returns the table of a panel, with bars between its cells.
func textOf(r *Report, title string) (rows []string) {
	for _, s := range r.Sections {
		for _, p := range s.Panels {
			for i := 0; p.Title == title && i < len(p.Rows); i++ {
				rows = append(rows, strings.Join(mapped(p.Rows[i], func(c cell) string { return c.Text }), "|"))
			}
		}
	}
	return rows
}

func drawingNames(r *Report) (names []string) {
	for d := range r.drawings {
		names = append(names, d.name)
	}
	return names
}

func mustHave(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %q", part)
		}
	}
	for _, part := range []string{hostile, "ZgotmplZ", "NaN,", ",NaN", ">NaN", "+Inf", "no forecast", "https://", `src="http`} {
		if strings.Contains(page, part) {
			t.Errorf("the page has %q", part)
		}
	}
}

// fullReport has every section, and awkward text wherever a user can put it.
func fullReport(t *testing.T) *Report {
	d := decays(24, 2, 2)
	d.Channels[0], d.Channels[1], d.Attributes[0] = hostile, "Žofie\x01 µ 酵母 🙂)", hostile
	for i := range d.Trajectories {
		d.Trajectories[i].ID = fmt.Sprintf("%s/%c%d", []string{hostile, "=1+1"}[i/12], 'A'+i%3, 1+i%12/3)
	}
	d.Trajectories[0].Pin, d.Trajectories[5].States[4] = hostile, math.NaN()
	result := roughFit(t, d, dynainfer.Settings{Envs: 2})
	for i := range result.Assignments {
		result.Assignments[i].Env, result.Codes[i] = i%2, []float64{float64(i % 2), float64(i)}
	}
	result.Assignments[1].Loss, result.Assignments[1].Margin = math.Inf(1), -1e9
	result.Segments = map[int][]dynainfer.Segment{0: {{To: 6}, {From: 6, To: 10, Env: 1, Earliest: 5, Latest: 7}}}
	result.Evidence = []dynainfer.Evidence{{Envs: 3, Score: 9}, {Envs: 2, Score: -4}, {Envs: 1, Score: 700}, {Envs: 4, Score: math.Inf(1)}}
	result.Counts = map[int]float64{2: 0.7, 3: 0.3}
	result.Moves = []dynainfer.Snapshot{{Step: 0, Labels: []int{0, 1, 2, -1}}, {Step: 7, Labels: []int{1, 0, 1, -1}}}
	result.Suspects = []dynainfer.Suspect{{Trajectory: 2, Sample: 1, Value: 1234.5, Expected: 1}}
	result.Findings = []dynainfer.Finding{{Kind: "unexplained", Text: "Something is odd.", Trajectories: []int{0, 1}}}
	result.Holdout = &dynainfer.Holdout{Trajectories: 4, MSE: 2, AllInOneMSE: 3, LastValueMSE: 1}
	return describe(t, d, &trajio.Layout{Time: hostile, Label: hostile + "2"}, result)
}

func TestPageHasEverySectionInOrder(t *testing.T) {
	page := render(t, fullReport(t))
	mustHave(t, page)
	for _, part := range []string{
		"2 environments in 24 trajectories", "The environments go with", "beat a single model for all, and do not beat repeating", "Something is odd.",
		"70% of resamples prefer 2 environments, 30% prefer 3", "<h3>Evidence", ">70%</text>", "The data, by environment",
		"<h3>Timelines", "<td>1.25 to 1.75</td>", "<h3>What changes", "How the environments differ", "<h3>Codes",
		"<h3>Plate map", "True labels against", "What goes with the result", "height against codes", "<th>median</th>",
		"Errors by channel", "Residuals over time", "<article", "<details>", "Least sure", "1234.5", "Held-out forecasts", "<h3>Loss", "How assignments moved",
	} {
		var found bool
		if _, page, found = strings.Cut(page, part); !found {
			t.Fatalf("the page lacks %q, or has it too early", part)
		}
	}
}

func TestEveryShapeIsDrawn(t *testing.T) {
	for _, c := range []struct {
		channels, curves, inCard int
		grid                     []int
	}{{1, 1, 1, nil}, {3, 3, 4, nil}, {12, 8, 7, nil}, {2, 4, 2, []int{8}}, {1, 2, 1, []int{4, 6}}} {
		t.Run(fmt.Sprint(c.channels, c.grid), func(t *testing.T) {
			d := decays(4, 2, c.channels, c.grid...)
			r := describe(t, d, nil, roughFit(t, d, dynainfer.Settings{Strategy: dynainfer.Oracle}))
			mustHave(t, render(t, r), "oracle strategy")
			names := strings.Join(drawingNames(r), " ")
			if strings.Count(names, "curves") != c.curves || strings.Count(names, "forecast-1") != c.inCard || strings.Contains(names, "plate") || len(textOf(r, "Errors by channel")) != c.channels {
				t.Errorf("the charts are %s", names)
			}
		})
	}
}

// twoRates has a second channel that is a thousand times the size of the first, and that alone
// decays faster in the second environment.
func twoRates() *dynainfer.Dataset {
	d := decays(12, 2, 2)
	for i, tr := range d.Trajectories {
		for k, time := range tr.Times {
			tr.States[2*k] = (2 + math.Sin(float64(i))) * math.Exp(-0.3*time)
			tr.States[2*k+1] = 1000 * (2 + math.Cos(float64(3*i))) * math.Exp(-0.5*float64(1+3*(i%2))*time)
		}
	}
	return d
}

func TestChangeNamesItsChannelAndCoefficient(t *testing.T) {
	d := twoRates()
	result, err := dynainfer.Fit(t.Context(), d, dynainfer.Settings{Strategy: dynainfer.Oracle, Hidden: dynainfer.None})
	if err != nil {
		t.Fatal(err)
	}
	result.Segments = map[int][]dynainfer.Segment{0: {{To: 6}, {From: 6, To: 10, Env: 1, Earliest: 6, Latest: 6}}}
	r := describe(t, d, nil, result)
	// The rate goes from -0.5 y to -2 y, which is a change of three quarters of the larger.
	if got := textOf(r, "What changes"); len(got) != 1 || !regexp.MustCompile(`^0\|1\|1\|y1 \(75%\)\|[^;]*: -?0.5 → -?2$`).MatchString(got[0]) {
		t.Errorf("got %q", got)
	}
	if got := Clearest(must(result.Model.Explain())); !regexp.MustCompile(`\(-?0.5 in 0, -?2 in 1\)$`).MatchString(got) {
		t.Errorf("the clearest difference is %q", got)
	}
	if got := textOf(r, "By environment"); len(got) != 2 || len(textOf(r, "Equations")) != 2 || !slices.Contains(drawingNames(r), "differences-0") {
		t.Errorf("the parameters are %q, and the equations %q", got, textOf(r, "Equations"))
	}
}

func TestErrorsAreThoseOfEvaluateByChannel(t *testing.T) {
	d := twoRates()
	result := roughFit(t, d, dynainfer.Settings{Strategy: dynainfer.AllInOne})
	scores, err := result.Model.Evaluate(t.Context(), d, dynainfer.Query{})
	if err != nil {
		t.Fatal(err)
	}
	var errors [2][2]float64
	for c, row := range textOf(describe(t, d, nil, result), "Errors by channel") {
		errors[c][0], _ = strconv.ParseFloat(strings.Split(row, "|")[1], 64)
		errors[c][1], _ = strconv.ParseFloat(strings.Split(row, "|")[2], 64)
	}
	for kind, want := range []float64{scores.AfterMSE, scores.LastValueMSE} {
		if got := (errors[0][kind]*errors[0][kind] + errors[1][kind]*errors[1][kind]) / 2; math.Abs(got/want-1) > 0.02 || errors[0][kind] > 2 {
			t.Errorf("the errors %v have a mean square of %v, not %v", errors, got, want)
		}
	}
}

func TestAxisIsLogarithmicWhereTheModelIs(t *testing.T) {
	d := twoRates()
	for _, log := range []bool{false, true} {
		r := describe(t, d, nil, roughFit(t, d, dynainfer.Settings{Strategy: dynainfer.Oracle, Log: log}))
		if chart := r.Sections[1].Panels[0].Drawings[1].svg(""); strings.Contains(chart, ">100</text>") != log {
			t.Errorf("log %v: %s", log, chart)
		}
	}
}

func TestGroupsByShapeShowNoTraining(t *testing.T) {
	d, rng := decays(24, 2, 2), rand.New(rand.NewPCG(1, 2))
	for i, tr := range d.Trajectories {
		for j := range tr.States {
			tr.States[j] = 1000 * math.Exp(-float64(1+i%2)*tr.Times[j/2]+0.1*rng.NormFloat64()) // noise that asks for logarithms
		}
	}
	result := must(dynainfer.Fit(t.Context(), d, dynainfer.Settings{Net: dynainfer.Clock, Envs: 2}))
	d.Trajectories[0].States[18] = 0
	result.History = []dynainfer.Step{{Step: 0, Loss: 2}, {Step: 1, Loss: 1}}
	r := describe(t, d, nil, result)
	mustHave(t, render(t, r), "each with its own shape", "Errors by channel")
	curves := r.Sections[1].Panels[0].Drawings
	if slices.Contains(drawingNames(r), "loss") || !strings.Contains(curves[1].svg(""), ">100</text>") || strings.Contains(curves[0].svg(""), ">100</text>") {
		t.Errorf("the charts are %v, and only the second channel, which has no zero, should be logarithmic", drawingNames(r))
	}
}

func TestWellsAreInTheirPlaces(t *testing.T) {
	d := decays(8, 2, 1)
	for i, id := range strings.Fields("a01 A2 B1 B2 C1 C2 x:C2 x:AF48") {
		d.Trajectories[i].ID = id
	}
	if got, want := fmt.Sprint(trajio.Wells(d)), "[{ 0 0} { 0 1} { 1 0} { 1 1} { 2 0} { 2 1} {x 2 1} {x 31 47}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for i := range d.Trajectories {
		d.Trajectories[i].ID = "P" + strconv.Itoa(i+1)
	}
	if wells := trajio.Wells(d); wells != nil {
		t.Errorf("patients are taken for the wells %v", wells)
	}
}

// manyTrajectories stretches a small fit over a large data set.
func manyTrajectories(t testing.TB, copies int) (*dynainfer.Dataset, *dynainfer.Result) {
	d := decays(120, 60, 2)
	result := roughFit(t, d, dynainfer.Settings{Strategy: dynainfer.Oracle})
	d.Trajectories, result.Assignments = slices.Repeat(d.Trajectories, copies), slices.Repeat(result.Assignments, copies)
	return d, result
}

func TestSizeIsBounded(t *testing.T) {
	d, result := manyTrajectories(t, 1000)
	page := render(t, describe(t, d, nil, result))
	mustHave(t, page, "120000 trajectories", "The 50 largest of 60")
	if len(page) > 2<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestCancelledContextIsReported(t *testing.T) {
	d := decays(4, 2, 1)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := Write(ctx, &strings.Builder{}, "", d, nil, roughFit(t, d, dynainfer.Settings{Envs: 2})); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCrossTablePutsAMatchOnTheDiagonal(t *testing.T) {
	b := &builder{Result: &dynainfer.Result{Assignments: []dynainfer.Assignment{3: {Env: 1}}}, names: []string{"a", "b"}, members: [][]int{{0, 1, 2}, {3}}}
	got := b.crossTable("dose", []string{"10", "10", "9", "9"}, 5)
	var text []string
	for _, c := range slices.Concat(got.Head, got.Rows[0], got.Rows[1]) {
		text = append(text, c.Text)
	}
	if want := "dose|b|a|9|1|1|10||2"; strings.Join(text, "|") != want {
		t.Errorf("got %q, want %s", text, want)
	}
}

func TestAxesOfAnyScaleHaveDistinctTicks(t *testing.T) {
	for _, s := range []span{{0, 0}, {5, 5}, {1e-9, 3e-9}, {1.7e9, 1.7e9 + 60}, {-1e300, 1e300}, emptySpan()} {
		ticks := roundTicks(s.padded(0.05), 0)
		if len(ticks) < 2 || ticks[0].Label == ticks[1].Label {
			t.Errorf("%v has ticks %v", s, ticks)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	d, result := manyTrajectories(b, 1000)
	for b.Loop() {
		render(b, describe(b, d, nil, result))
	}
}

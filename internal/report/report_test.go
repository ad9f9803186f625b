package report

import (
	"context"
	"errors"
	"fmt"
	"math"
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
		tr := dynainfer.Trajectory{ID: "run " + strconv.Itoa(i), Label: env, Attributes: []string{"batch " + env, strconv.Itoa(i)}}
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

func render(t testing.TB, d *dynainfer.Dataset, l *trajio.Layout, result *dynainfer.Result) string {
	var page strings.Builder
	if err := Write(context.Background(), &page, hostile, d, l, result); err != nil {
		t.Fatal(err)
	}
	return page.String()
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

// fullPage has every section, and awkward text wherever a user can put it.
func fullPage(t *testing.T) string {
	d := decays(24, 2, 2)
	d.Channels[0], d.Attributes[0] = hostile, hostile
	for i, id := range []string{hostile, "=1+1", "Žofie"} {
		d.Trajectories[i].ID = id
	}
	d.Trajectories[0].Pin, d.Trajectories[5].States[4] = hostile, math.NaN()
	result := roughFit(t, d, dynainfer.Settings{Envs: 2})
	for i := range result.Assignments {
		result.Assignments[i].Env = i % 2
	}
	result.Assignments[1].Loss, result.Assignments[1].Margin = math.Inf(1), -1e9
	result.Evidence = []dynainfer.Evidence{{Envs: 3, Score: 9}, {Envs: 2, Score: -4}, {Envs: 1, Score: 700}, {Envs: 4, Score: math.Inf(1)}}
	result.Moves = []dynainfer.Snapshot{{Step: 0, Labels: []int{0, 1, 2, -1}}, {Step: 7, Labels: []int{1, 0, 1, -1}}}
	result.Suspects = []dynainfer.Suspect{{Trajectory: 2, Sample: 1, Value: 1234.5, Expected: 1}}
	result.Findings = []dynainfer.Finding{{Kind: "switching", Text: "Something changed.", Trajectories: []int{0, 1}}}
	result.Holdout = &dynainfer.Holdout{Trajectories: 4, MSE: 2, AllInOneMSE: 3, LastValueMSE: 1}
	return render(t, d, &trajio.Layout{Time: hostile, Label: hostile + "2"}, result)
}

func TestPageHasEverySection(t *testing.T) {
	mustHave(t, fullPage(t), "2 environments in 24 trajectories", "Something changed.", "closely follow the column",
		"beat a single model for all, and do not beat repeating", "True labels against", "height against", "<th>median</th>",
		"<h3>Codes", "<h3>Evidence", "<h3>Loss", "How assignments moved", "Least sure", "Suspect cells", "1234.5", "Held-out forecasts", "Žofie")
}

func TestEveryShapeIsDrawn(t *testing.T) {
	for _, c := range []struct {
		channels, charts, pictures int // in each card
		grid                       []int
	}{{1, 1, 0, nil}, {3, 4, 0, nil}, {12, 9, 3, nil}, {2, 0, 6, []int{8}}, {1, 0, 3, []int{4, 6}}} {
		t.Run(fmt.Sprint(c.channels, c.grid), func(t *testing.T) {
			d := decays(4, 2, c.channels, c.grid...)
			page := render(t, d, nil, roughFit(t, d, dynainfer.Settings{Strategy: dynainfer.Oracle}))
			mustHave(t, page, "oracle strategy")
			_, cards, _ := strings.Cut(page, "Data and forecasts")
			if charts, pictures := strings.Count(cards, "<svg"), strings.Count(cards, "<img"); charts != 2*c.charts || pictures != 2*c.pictures {
				t.Errorf("two cards have %d charts and %d pictures", charts, pictures)
			}
		})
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
	page := render(t, d, nil, result)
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
	b := &builder{names: []string{"a", "b"}, members: [][]int{{0, 1, 2}, {3}}}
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
		render(b, d, nil, result)
	}
}

package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// opening says in plain sentences what was found.
func (b *builder) opening(errors []channelError) string {
	var text []string
	say := func(applies bool, format string, args ...any) {
		if applies {
			text = append(text, fmt.Sprintf(format, args...))
		}
	}
	sizes, unsure := emptySpan(), 0
	for _, members := range b.members {
		sizes.include(float64(len(members)))
	}
	for _, a := range b.Assignments {
		if a.Probability < sure {
			unsure++
		}
	}
	members, sorted := when(sizes.low < sizes.high, fmt.Sprint(sizes.low, " to "))+count(int(sizes.high), "trajectory"), false
	switch strategy := cmp.Or(b.summary.Settings.Strategy, dynainfer.Infer); {
	case strategy != dynainfer.Infer:
		say(true, "The environments were set by the %s strategy, and not inferred.", strategy)
	case len(b.names) == 1:
		say(true, "One model describes all the trajectories.")
	case b.found("continuum"):
		say(true, "The trajectories differ by degrees, and were cut into %d bands of %s.", len(b.names), members)
	default:
		sorted = true
		say(true, "The trajectories fall into %d environments of %s, each with its own %s.", len(b.names), members, cmp.Or(when(b.info.ByShape, "shape"), "dynamics"))
	}
	say(sorted && unsure == 0, "Every label has a probability of at least %g.", sure)
	say(sorted && unsure > 0, "For %s the label is in doubt, with a probability under %g.", count(unsure, "trajectory"), sure)
	say(b.summary.Changes > 0, "The environment changes on the way in %s.", count(len(b.Segments), "trajectory"))
	if b.ARI != nil {
		say(*b.ARI == 1, "The result matches the true labels exactly.")
		say(*b.ARI != 1, "Agreement with the true labels is %.2f, where 1 is exact and 0 is chance.", min(*b.ARI, 0.99))
	}
	if at := slices.IndexFunc(b.summary.Attributes, func(a dynainfer.Association) bool { return a.Significant && a.Attribute != b.layout.Label }); at >= 0 {
		a := b.summary.Attributes[at]
		say(true, "The %s go with “%s”, which has an effect of %.2f out of 1.", cmp.Or(when(a.With == "codes", "differences between trajectories"), a.With), shorten(a.Attribute, 40), a.Effect)
	}
	shares := emptySpan()
	for _, e := range errors {
		shares.include(100 * e.forecast.value() / e.lastValue.value())
	}
	low, high := compact(shares.low, 2), compact(shares.high, 2)
	say(finite(shares.low), "Forecasts of the training data have %s%% of the error of repeating the last value%s.", when(low != high, low+"% to ")+high, when(low != high, ", by channel"))
	if h := b.Holdout; h != nil {
		verdict := map[bool]string{true: "beat", false: "do not beat"}
		say(true, "Forecasts of held-out trajectories %s a single model for all, and %s repeating the last value.", verdict[h.MSE < h.AllInOneMSE], verdict[h.MSE < h.LastValueMSE])
	}
	return strings.Join(text, " ")
}

// Stability says in a few words how firm the number of environments is.
func Stability(s *trajio.Summary) string {
	const most = 3
	if s.Stability == nil {
		return "not measured, since no number of environments was searched for"
	} else if slices.ContainsFunc(s.Findings, func(f trajio.Finding) bool { return f.Kind == "continuum" }) {
		return "none, since the environments are bands of a continuum"
	}
	text := fmt.Sprintf("%.0f%% of resamples prefer %s", 100**s.Stability, count(s.Envs, "environment"))
	for _, c := range first(slices.DeleteFunc(slices.Clone(s.Counts), func(c trajio.Count) bool { return c.Envs == s.Envs || c.Share < 0.01 }), most) {
		text += fmt.Sprintf(", %.0f%% prefer %d", 100*c.Share, c.Envs)
	}
	return text
}

func (b *builder) facts() [][2]string {
	state := count(len(b.data.Channels), "channel")
	if grid := b.data.Grid; len(grid) > 0 {
		state += " on " + strings.Join(mapped(grid, strconv.Itoa), "×") + " points"
	}
	state += when(len(b.data.Inputs) > 0, ", "+count(len(b.data.Inputs), "input"))
	return [][2]string{{"stability", Stability(b.summary)}, {"data", state}, {"model", b.summary.Network}}
}

func (b *builder) findings() (findings []finding) {
	for _, f := range b.summary.Findings {
		if f.Kind != "switching" { // which has a section
			findings = append(findings, finding{f.Text, listed(f.Trajectories)})
		}
	}
	return findings
}

func (b *builder) environments() panel {
	p, changing := panel{Title: "Environments"}, b.summary.Changes > 0
	add := func(name cell, texts ...string) []cell {
		if !changing {
			texts = slices.Delete(texts, 1, 2)
		}
		return append([]cell{name}, cells(texts...)...)
	}
	p.Head = add(cell{Text: "name"}, "trajectories", "segments", "in doubt", "for example")
	for _, env := range b.largest(mostEnvs) {
		e, unsure := b.summary.Environments[env], 0
		for _, i := range b.members[env] {
			if slices.ContainsFunc(b.parts(i), func(s dynainfer.Segment) bool { return s.Env == env && s.Probability < sure }) {
				unsure++
			}
		}
		p.Rows = append(p.Rows, add(b.envCell(env), strconv.Itoa(e.Trajectories), strconv.Itoa(e.Segments), strconv.Itoa(unsure), shorten(listed(first(e.Examples, 4)), 32)))
	}
	p.Caption = fmt.Sprintf("A label is in doubt if its probability is under %g. ", sure) +
		when(changing, "A trajectory counts in each environment that it visits. ") +
		when(len(p.Rows) < len(b.names), fmt.Sprintf("The %d largest of %d. summary.json lists all.", len(p.Rows), len(b.names)))
	return p
}

func (b *builder) evidence() panel {
	// The search starts far above the answer, which would be lost in a corner.
	reach := 2*len(b.names) + 6
	for envs := range b.Counts {
		reach = max(reach, envs)
	}
	scores := slices.DeleteFunc(slices.Clone(b.Evidence), func(e dynainfer.Evidence) bool { return !finite(e.Score) || e.Envs > reach })
	if len(scores) < 2 {
		return panel{}
	}
	slices.SortStableFunc(scores, func(a, b dynainfer.Evidence) int { return a.Envs - b.Envs })
	best := slices.MinFunc(scores, func(a, b dynainfer.Evidence) int { return cmp.Compare(a.Score, b.Score) })
	points := mapped(scores, func(e dynainfer.Evidence) point { return point{float64(e.Envs), math.Log10(1 + e.Score - best.Score)} })
	x, y := extent(points)
	above := decadeAxis("score above the best", y)
	above.ticks[0].Label, above.low = "0", -0.05*above.high
	for i, t := range above.ticks[1:] {
		above.ticks[i+1].Value = math.Log10(1 + math.Pow(10, t.Value))
	}
	chosen := float64(len(b.names))
	x.include(chosen)
	across := countAxis("environments", span{x.low - 0.3, x.high + 0.3})
	if counts := int(x.high-x.low) + 1; counts <= 16 {
		across.ticks = mapped(spread(counts, counts), func(i int) plot.Tick {
			return plot.Tick{Value: x.low + float64(i), Label: strconv.Itoa(int(x.low) + i)}
		})
	}
	c := newChart(across, above)
	for _, share := range b.summary.Counts {
		at, top := float64(share.Envs), above.low+0.9*share.Share*(above.high-above.low)
		c.area([]point{{at - 0.35, above.low}, {at + 0.35, above.low}, {at + 0.35, top}, {at - 0.35, top}}, faded(colourOf(1), 0.35))
		if share.Share >= 0.05 {
			c.label(point{at, top}, fmt.Sprintf("%.0f%%", 100*share.Share))
		}
	}
	c.line(points, colourOf(0), bold)
	c.dots(points, colourOf(0), 5)
	c.dots(slices.DeleteFunc(slices.Clone(points), func(p point) bool { return p.x != chosen }), ink, 9)
	return panel{
		Title: "Evidence for each count", Drawings: []*drawing{c.drawing(figureName("evidence"), large)},
		Caption: "The line is the score, for which lower is better, and the large dot is this model's count." + when(len(b.Counts) > 0, " A bar is the share of resampled data sets that prefer a count."),
	}
}

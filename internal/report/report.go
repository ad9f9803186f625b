// Package report writes a fit's report.html: one page that needs no network and
// no scripts, in a light and a dark theme. Its size is bounded whatever the data's.
package report

import (
	"cmp"
	"context"
	_ "embed" // for the page's template
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

const (
	mostEnvs      = 50 // in tables and cards
	mostFieldEnvs = 16 // in cards
	band          = 0.9
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string
)

// page is what the template shows.
type page struct {
	Title, Headline, Opening string
	Style                    template.CSS
	Facts                    [][2]string // value and name
	Findings                 []finding
	Environments             table
	Comparisons, Checks      []table
	CardsCaption             string
	Cards                    []card
	Figures                  []figure
	Columns, Settings        string
}

type finding struct{ Text, Examples string }

type builder struct {
	*dynainfer.Result
	data    *dynainfer.Dataset
	layout  *trajio.Layout
	summary *trajio.Summary
	names   []string
	members [][]int // of each environment
}

// Write writes the report on a fit to d. l may be nil.
func Write(ctx context.Context, w io.Writer, title string, d *dynainfer.Dataset, l *trajio.Layout, result *dynainfer.Result) error {
	b := &builder{Result: result, data: d, layout: cmp.Or(l, &trajio.Layout{}), summary: trajio.Summarise(d, l, result), names: result.Model.Envs()}
	b.members = make([][]int, len(b.names))
	for i, a := range result.Assignments {
		b.members[a.Env] = append(b.members[a.Env], i)
	}
	cards, err := b.cards(ctx)
	if err != nil {
		return err
	}
	var settings strings.Builder
	if err := trajio.WriteJSON(&settings, b.summary.Settings); err != nil {
		return err
	}
	attributes, followed := b.attributes()
	p := page{
		Title: title, Headline: count(len(b.names), "environment") + " in " + count(len(d.Trajectories), "trajectory"),
		Opening: b.opening(followed), Style: template.CSS(pageStyle), Facts: b.facts(), Findings: b.findings(),
		Environments: b.environments(), Comparisons: filled(slices.Concat(b.explanation(), []table{b.confusion()}, attributes)),
		CardsCaption: b.cardsCaption(len(cards)), Cards: cards,
		Figures: slices.DeleteFunc([]figure{b.codes(), b.evidence(), b.loss(), b.moves()}, func(f figure) bool { return f.SVG == "" }),
		Checks:  filled([]table{b.leastSure(), b.holdout(), b.trials(), b.suspects()}), Settings: settings.String(),
	}
	if l != nil {
		p.Columns = l.String()
	}
	return template.Must(template.New("page").Parse(pageText)).Execute(w, p)
}

func filled(tables []table) []table {
	return slices.DeleteFunc(tables, func(t table) bool { return len(t.Rows) == 0 })
}

// largest returns up to n environments that have trajectories, in their own order.
func (b *builder) largest(n int) []int {
	var envs []int
	for env, members := range b.members {
		if len(members) > 0 {
			envs = append(envs, env)
		}
	}
	slices.SortStableFunc(envs, func(e, f int) int { return len(b.members[f]) - len(b.members[e]) })
	envs = envs[:min(n, len(envs))]
	slices.Sort(envs)
	return envs
}

func (b *builder) id(i int) string { return cmp.Or(b.data.Trajectories[i].ID, strconv.Itoa(i)) }

// opening says in plain sentences what was found.
func (b *builder) opening(followed string) string {
	const sure = 0.95
	var text []string
	say := func(format string, args ...any) { text = append(text, fmt.Sprintf(format, args...)) }
	smallest, largest, unsure := len(b.Assignments), 0, 0
	for _, members := range b.members {
		smallest, largest = min(smallest, len(members)), max(largest, len(members))
	}
	for _, a := range b.Assignments {
		if a.Probability < sure {
			unsure++
		}
	}
	sizes := count(largest, "trajectory")
	if smallest < largest {
		sizes = fmt.Sprintf("%d to %s", smallest, sizes)
	}
	switch strategy := cmp.Or(b.summary.Settings.Strategy, dynainfer.Infer); {
	case strategy != dynainfer.Infer:
		say("The environments were set by the %s strategy, and not inferred.", strategy)
	case len(b.names) == 1:
		say("All the trajectories are modelled with the same dynamics.")
	default:
		say("The trajectories were sorted into %d environments of %s, each with its own dynamics.", len(b.names), sizes)
		if unsure == 0 {
			say("Every label has a probability of at least %g.", sure)
		} else {
			say("For %s the label is in doubt, with a probability under %g.", count(unsure, "trajectory"), sure)
		}
	}
	if b.ARI != nil && *b.ARI == 1 {
		say("The result matches the true labels exactly.")
	} else if b.ARI != nil {
		say("Agreement with the true labels is %.2f, where 1 is exact and 0 is chance.", min(*b.ARI, 0.99))
	}
	if followed != "" {
		say("The environments closely follow the column “%s”.", shorten(followed, 40))
	}
	say("Forecasts from the start of each training trajectory have a root mean squared error of %s, in the data's units.", compact(math.Sqrt(b.TrainMSE), 2))
	if h := b.Holdout; h != nil {
		verdict := map[bool]string{true: "beat", false: "do not beat"}
		say("On held-out trajectories they %s a single model for all, and %s repeating the last value.", verdict[h.MSE < h.AllInOneMSE], verdict[h.MSE < h.LastValueMSE])
	}
	if b.Stopped == "max-time" {
		say("The fit was cut short by its time limit.")
	}
	return strings.Join(text, " ")
}

// Stability says in a few words how firm the number of environments is.
func Stability(s *trajio.Summary) string {
	const most = 3
	if s.Stability == nil {
		return "not measured, since no number of environments was searched for"
	}
	text := compact(100**s.Stability, 3) + "% of resamples prefer " + count(s.Envs, "environment")
	others := slices.DeleteFunc(slices.Clone(s.Counts), func(c trajio.Count) bool { return c.Envs == s.Envs })
	for _, c := range others[:min(len(others), most)] {
		text += fmt.Sprintf(", %s%% prefer %d", compact(100*c.Share, 3), c.Envs)
	}
	return text
}

func (b *builder) facts() [][2]string {
	state := count(len(b.data.Channels), "channel")
	if grid := b.data.Grid; len(grid) > 0 {
		state += " on " + strings.ReplaceAll(strings.Trim(fmt.Sprint(grid), "[]"), " ", "×") + " points"
	}
	if len(b.data.Inputs) > 0 {
		state += ", " + count(len(b.data.Inputs), "input")
	}
	facts := [][2]string{{state, "state"}, {compact(b.TrainMSE, 3), "training MSE"}}
	if b.ARI != nil {
		facts = append(facts, [2]string{compact(*b.ARI, 3), "adjusted Rand index"})
	}
	var noise []string
	for _, deviation := range b.summary.Noise {
		noise = append(noise, compact(deviation, 2))
	}
	if noise != nil {
		facts = append(facts, [2]string{listed(noise), "noise by channel"})
	}
	return append(facts, [2]string{b.summary.Network, "network, " + count(b.summary.Weights, "weight")})
}

func (b *builder) findings() (findings []finding) {
	for _, f := range b.summary.Findings {
		findings = append(findings, finding{f.Text, listed(f.Trajectories)})
	}
	return findings
}

func (b *builder) cardsCaption(cards int) string {
	caption := fmt.Sprintf("Each forecast sees only the first %s. ", count(b.summary.Prefix, "sample"))
	if len(b.data.Grid) > 0 {
		caption += "Shown: each environment's middle trajectory by loss. The error is the forecast less the data, on a scale of its own."
	} else {
		caption += fmt.Sprintf("Dots are data, lines are forecasts, and shading is the %g%% band. Shown: each environment's middle, best and worst trajectory by loss.", 100*band)
	}
	if slices.ContainsFunc(b.data.Trajectories, func(tr dynainfer.Trajectory) bool { return len(tr.Times) > b.mostSamples() }) {
		caption += fmt.Sprintf(" Long ones are cut at %d samples.", b.mostSamples())
	}
	if cards < len(b.names) {
		caption += fmt.Sprintf(" These are the %d largest environments.", cards)
	}
	return caption
}

// count writes a number with its noun.
func count(n int, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "y"); ok && n != 1 {
		noun = stem + "ies"
	} else if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// listed joins the first few names.
func listed(names []string) string {
	const most = 5
	var short []string
	for _, name := range names[:min(len(names), most)] {
		short = append(short, shorten(name, 40))
	}
	if len(names) > most {
		short = append(short, "…")
	}
	return strings.Join(short, ", ")
}

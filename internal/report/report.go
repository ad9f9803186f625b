// Package report writes a fit's report.html, and its charts as files. The page needs no
// network and no scripts, and has a light and a dark theme. Its size, and the work of its
// charts, are bounded whatever the data's.
package report

import (
	"cmp"
	"context"
	_ "embed" // for the page's template
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

const (
	mostEnvs     = 50 // in tables and cards
	mostChannels = 8  // that are charted
	sure         = 0.95
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string
)

// Report is what the page shows, in a reader's order.
type Report struct {
	Title, Headline, Opening string
	Style                    template.CSS
	Facts                    [][2]string // name and value
	Findings                 []finding
	Sections                 []section
}

type finding struct{ Text, Examples string }

// section is left out if it has no panels.
type section struct {
	Title, Caption string
	Panels         []panel
	Cards          []panel // one for each environment, in a grid
	CardsCaption   string
	Folded         bool
}

// panel holds a table, charts or plain text. It is left out if it has none of them.
type panel struct {
	Title, Note, Caption string
	table
	Drawings []*drawing
	Legend   legend
	Text     string
}

func (p panel) empty() bool { return len(p.Rows) == 0 && len(p.Drawings) == 0 && p.Text == "" }

type builder struct {
	*dynainfer.Result
	data        *dynainfer.Dataset
	layout      *trajio.Layout
	summary     *trajio.Summary
	info        dynainfer.Info
	explanation *dynainfer.Explanation
	names       []string
	members     [][]int // the trajectories with a segment in each environment
	charted     []int   // channels
	logarithmic map[int]bool
}

// New describes a fit to d. It fails only if ctx is cancelled: a forecast that cannot be
// made must not cost the user the fit.
func New(ctx context.Context, title string, d *dynainfer.Dataset, result *dynainfer.Result, summary *trajio.Summary) (*Report, error) {
	b := &builder{Result: result, data: d, layout: cmp.Or(summary.Columns, &trajio.Layout{}), summary: summary, info: result.Model.Info(), names: result.Model.Envs()}
	b.members = make([][]int, len(b.names))
	for i := range result.Assignments {
		for _, s := range b.parts(i) {
			if own := b.members[s.Env]; len(own) == 0 || own[len(own)-1] != i {
				b.members[s.Env] = append(own, i)
			}
		}
	}
	if b.explanation, _ = result.Model.Explain(); b.explanation == nil {
		b.explanation = &dynainfer.Explanation{}
	}
	b.charted = b.chooseChannels()
	b.logarithmic = b.onLogAxes()
	forecasts, errors := b.forecasts(ctx)
	r := &Report{
		Title: title, Headline: count(len(b.names), "environment") + " in " + count(len(d.Trajectories), "trajectory"),
		Opening: b.opening(errors), Style: template.CSS(pageStyle), Facts: b.facts(), Findings: b.findings(),
	}
	for _, s := range []section{
		{Title: "What was found", Panels: []panel{b.environments(), b.evidence()}},
		{Title: "The data, by environment", Panels: []panel{b.curves()}},
		b.changes(), b.differences(), b.attributes(), forecasts, b.training(),
	} {
		if s.Panels = slices.DeleteFunc(s.Panels, panel.empty); len(s.Panels)+len(s.Cards) > 0 {
			r.Sections = append(r.Sections, s)
		}
	}
	return r, ctx.Err()
}

// Write writes the page for a caller who needs neither the summary nor figures. l may be nil.
func Write(ctx context.Context, w io.Writer, title string, d *dynainfer.Dataset, l *trajio.Layout, result *dynainfer.Result) error {
	r, err := New(ctx, title, d, result, trajio.Summarise(d, l, result))
	if err != nil {
		return err
	}
	return r.WriteHTML(w)
}

// WriteHTML writes the page.
func (r *Report) WriteHTML(w io.Writer) error {
	var group sync.WaitGroup
	for d := range r.drawings {
		group.Go(d.inline)
	}
	page := template.Must(template.New("page").Parse(pageText))
	group.Wait()
	return page.Execute(w, r)
}

// drawings yields each chart, with the legend of its panel.
func (r *Report) drawings(yield func(*drawing, legend) bool) {
	for _, s := range r.Sections {
		for _, p := range slices.Concat(s.Panels, s.Cards) {
			for _, d := range p.Drawings {
				if !yield(d, p.Legend) {
					return
				}
			}
		}
	}
}

// parts returns a trajectory's segments, of which there is at least one.
func (b *builder) parts(i int) []dynainfer.Segment {
	label := trajio.Label{Assignment: b.Assignments[i], Segments: b.Segments[i]}
	return label.Parts(len(b.data.Trajectories[i].Times))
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

// some returns all the members of an environment if the data has at most n trajectories,
// and otherwise its equal share of n.
func (b *builder) some(env, n int) []int {
	if len(b.Assignments) > n {
		n = max(1, n/min(len(b.names), mostEnvs))
	}
	return mapped(spread(len(b.members[env]), n), func(at int) int { return b.members[env][at] })
}

func (b *builder) id(i int) string { return cmp.Or(b.data.Trajectories[i].ID, strconv.Itoa(i)) }

func (b *builder) found(kind string) bool {
	return slices.ContainsFunc(b.Findings, func(f dynainfer.Finding) bool { return f.Kind == kind })
}

func mapped[From, To any](values []From, f func(From) To) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

func first[T any](values []T, n int) []T { return values[:min(len(values), n)] }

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
	short := mapped(first(names, most), func(name string) string { return shorten(name, 40) })
	if len(names) > most {
		short = append(short, "…")
	}
	return strings.Join(short, ", ")
}

// when returns the text if it applies, and otherwise nothing.
func when(applies bool, text string) string { return map[bool]string{true: text}[applies] }

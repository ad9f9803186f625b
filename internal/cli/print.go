package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/internal/report"
)

// oneLine keeps a user's text from breaking a line or steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text))
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func trajectories(n int) string { return count(n, "trajectory", "trajectories") }

// census describes data that may come in batches.
type census struct {
	trajectories, shortest, longest, channels int
	grid                                      job.Size
}

func (c *census) add(d *dynainfer.Dataset) {
	c.channels, c.grid = len(d.Channels), d.Grid
	for i := range d.Trajectories {
		n := len(d.Trajectories[i].Times)
		c.trajectories, c.shortest, c.longest = c.trajectories+1, min(cmp.Or(c.shortest, n), n), max(c.longest, n)
	}
}

func (c *census) String() string {
	if c.trajectories == 0 {
		return "no trajectories"
	}
	samples := count(c.longest, "sample", "samples")
	if c.shortest < c.longest {
		samples = fmt.Sprintf("%d to %s", c.shortest, samples)
	}
	text := fmt.Sprintf("%s of %s in %s", trajectories(c.trajectories), samples, count(c.channels, "channel", "channels"))
	if len(c.grid) > 0 {
		text += ", on a grid of " + c.grid.String()
	}
	return text
}

func describeData(d *dynainfer.Dataset) string {
	var c census
	c.add(d)
	return c.String()
}

func printLayout(w io.Writer, l *trajio.Layout) {
	for line := range strings.Lines(l.String()) {
		fmt.Fprintln(w, oneLine(line))
	}
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func printSummary(w io.Writer, s *trajio.Summary) {
	ending := map[string]string{"steps": ", at its limit of steps", "max-time": ", at --max-time"}[s.Stopped]
	fmt.Fprintf(w, "%s for %s. The fit ended after %.1f s%s.\n\n",
		count(s.Envs, "environment", "environments"), trajectories(s.Trajectories), s.Seconds, ending)
	table := newTable(w)
	fmt.Fprintf(table, "Stability\t%s\n", report.Stability(s))
	if s.Changes > 0 {
		fmt.Fprintf(table, "Changes\t%d, with their times in %s\n", s.Changes, trajio.SegmentsFile)
	}
	fmt.Fprintf(table, "Model\t%s%s\n", s.Network, map[bool]string{true: fmt.Sprintf(" (%d weights)", s.Weights)}[s.Weights > 0])
	if s.Noise != nil {
		fmt.Fprintf(table, "Noise\t%s\n", abridge(s.Noise, 8, func(v float64) string { return fmt.Sprintf("%.2g", v) }))
	}
	fmt.Fprintf(table, "Train MSE\t%.3g\n", s.TrainMSE)
	printARI(table, s.ARI)
	if h := s.Holdout; h != nil {
		fmt.Fprintf(table, "Held-out MSE\t%.3g on %s; %.3g with one environment, %.3g by repeating the last value\n",
			h.MSE, trajectories(h.Trajectories), h.AllInOneMSE, h.LastValueMSE)
	}
	printAttributes(table, s.Attributes)
	table.Flush()
	if len(s.Findings) > 0 {
		fmt.Fprintln(w)
		printFindings(w, s.Findings)
	}
	printEnvironments(w, s.Environments, s.Changes > 0)
}

func printAttributes(w io.Writer, tried []dynainfer.Association) {
	const most = 6
	heading := "Attributes"
	for _, a := range tried[:min(len(tried), most)] {
		if a.Significant {
			fmt.Fprintf(w, "%s\t%s goes with the %s (effect %.2f of 1, p = %.3f)\n", heading, oneLine(a.Attribute), a.With, a.Effect, a.P)
			heading = ""
		}
	}
	if len(tried) > most && tried[most].Significant {
		fmt.Fprintf(w, "\tand more in %s\n", trajio.SummaryFile)
	} else if len(tried) > 0 && heading != "" {
		fmt.Fprintf(w, "%s\tnone goes with the environments or the codes more than chance would have it\n", heading)
	}
}

func printARI(w io.Writer, ari *float64) {
	if ari != nil {
		fmt.Fprintf(w, "ARI\t%.3f against the data's labels (1 is exact)\n", *ari)
	}
}

func printFindings(w io.Writer, findings []trajio.Finding) {
	for _, finding := range findings {
		text := finding.Text
		if len(finding.Trajectories) > 0 {
			text += " See " + abridge(finding.Trajectories, 5, oneLine)
		}
		fmt.Fprintln(w, "Note:", oneLine(text))
	}
}

func printEnvironments(w io.Writer, envs []trajio.Environment, changing bool) {
	const mostRows = 20
	table := newTable(w)
	segments := func(cell any) string { return map[bool]string{true: fmt.Sprint(cell, "\t")}[changing] }
	fmt.Fprintf(table, "\nenv\ttrajectories\t%sloss\texamples\n", segments("segments"))
	shown := 0
	for _, env := range envs {
		if env.Trajectories > 0 && shown < mostRows {
			fmt.Fprintf(table, "%s\t%d\t%s%.2e\t%s\n", oneLine(env.Name), env.Trajectories, segments(env.Segments), env.Loss, abridge(env.Examples, len(env.Examples), oneLine))
			shown++
		}
	}
	table.Flush()
	if shown == mostRows && len(envs) > shown {
		fmt.Fprintf(w, "and %d more in %s\n", len(envs)-shown, trajio.SummaryFile)
	} else if len(envs) > shown {
		fmt.Fprintf(w, "and %d more with none of these trajectories\n", len(envs)-shown)
	}
}

// abridge lists the first items.
func abridge[T any](items []T, most int, format func(T) string) string {
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, format(item))
	}
	if len(items) > most {
		words = append(words, "...")
	}
	return strings.Join(words, ", ")
}

func printScores(w io.Writer, s *dynainfer.Scores) error {
	table := newTable(w)
	fmt.Fprintf(table, "Prefix\t%s\nMSE\t%.3g\nMAPE\t%.3g%%\n", count(s.Prefix, "sample", "samples"), s.MSE, s.MAPE)
	if s.AfterMSE != 0 || s.LastValueMSE != 0 {
		fmt.Fprintf(table, "MSE after the prefix\t%.3g; %.3g by repeating the last value\n", s.AfterMSE, s.LastValueMSE)
	}
	printARI(table, s.ARI)
	return table.Flush()
}

// printDoubts warns of trajectories whose results should not be trusted.
func printDoubts(w io.Writer, unexplained, outOfRange int) {
	if unexplained > 0 {
		fmt.Fprintf(w, "Note: no environment explains %s; dynainfer adapt can add environments.\n", trajectories(unexplained))
	}
	if outOfRange > 0 {
		fmt.Fprintf(w, "Note: %s the range of the training data.\n", count(outOfRange, "forecast leaves", "forecasts leave"))
	}
}

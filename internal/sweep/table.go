package sweep

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// The files that Gather writes.
const (
	TableFile    = "table.csv"
	markdownFile = "table.md"
	SeedsFile    = "seeds.csv"
)

var tableFiles = []string{TableFile, markdownFile, SeedsFile}

// adapted ends the name of a score that comes after adaptation.
const adapted = "_adapted"

// ErrUnfinished means that some cells have neither finished nor failed.
var ErrUnfinished = errors.New("cells have yet to finish")

type metric struct{ name, format string }

func (p *Plan) metrics() []metric {
	all := []metric{{"envs", "%.3g"}, {"train_mse", "%.2e"}, {"test_mse", "%.2e"}, {"mape", "%.2f"}, {"ari", "%.2f"}, {"seconds", "%.1f"}}
	if slices.ContainsFunc(p.cells, func(c *cell) bool { return c.adapt != nil }) {
		for _, m := range all {
			all = append(all, metric{m.name + adapted, m.format})
		}
	}
	return all
}

// Gather writes the tables. It returns the one in Markdown, and how many cells failed.
func (p *Plan) Gather(dir string) (text string, failed int, err error) {
	outcomes, missing := map[*cell]*outcome{}, 0
	for _, c := range p.cells {
		if outcomes[c] = c.outcome(dir); outcomes[c] == nil {
			missing++
		} else if outcomes[c].Error != "" {
			failed++
		}
	}
	if missing > 0 {
		return "", 0, fmt.Errorf("%d of %d %w", missing, len(p.cells), ErrUnfinished)
	}
	if err := p.Guard.Claim(dir, tableFiles...); err != nil {
		return "", 0, err
	}
	table, readable := p.summarise(outcomes)
	text = markdown(readable)
	if err := p.saveCSV(filepath.Join(dir, SeedsFile), p.bySeed(outcomes)); err != nil {
		return "", 0, err
	}
	if err := p.Guard.Save(filepath.Join(dir, markdownFile), func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}); err != nil {
		return "", 0, err
	}
	return text, failed, p.saveCSV(filepath.Join(dir, TableFile), table)
}

// heading returns the names of the columns that identify a row, and then more.
func (p *Plan) heading(more ...string) []string {
	return slices.Concat([]string{"data"}, p.varied, []string{"test_prefix"}, more)
}

func (p *Plan) key(r *row, escape func(string) string, more ...string) []string {
	key := []string{escape(r.source.Name)}
	for _, name := range p.varied {
		key = append(key, escape(r.values[name]))
	}
	return append(append(key, strconv.Itoa(r.prefix)), more...)
}

func exact(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

func (p *Plan) bySeed(outcomes map[*cell]*outcome) [][]string {
	metrics, heading := p.metrics(), p.heading("seed")
	for _, m := range metrics {
		heading = append(heading, m.name)
	}
	lines := [][]string{append(heading, "folder", "error")}
	for _, c := range p.cells {
		line := p.key(c.row, trajio.CellText, strconv.FormatUint(c.fit.Seed, 10))
		for _, m := range metrics {
			text := ""
			if v := outcomes[c].Scores[m.name]; v != nil {
				text = exact(*v)
			}
			line = append(line, text)
		}
		lines = append(lines, append(line, "cells/"+c.folder, trajio.CellText(outcomes[c].Error)))
	}
	return lines
}

// summarise returns each row's means and sample deviations over the seeds that
// succeeded: in full, and rounded for reading.
func (p *Plan) summarise(outcomes map[*cell]*outcome) (table, readable [][]string) {
	metrics := p.metrics()
	table, readable = [][]string{p.heading("seeds", "failed")}, [][]string{p.heading("seeds", "failed")}
	for _, m := range metrics {
		table[0], readable[0] = append(table[0], m.name, m.name+"_sd"), append(readable[0], m.name)
	}
	for _, r := range p.rows {
		succeeded := slices.DeleteFunc(slices.Clone(r.cells), func(c *cell) bool { return outcomes[c].Error != "" })
		counts := []string{strconv.Itoa(len(r.cells)), strconv.Itoa(len(r.cells) - len(succeeded))}
		full, rounded := p.key(r, trajio.CellText, counts...), p.key(r, markdownText, counts...)
		for _, m := range metrics {
			var values []float64
			for _, c := range succeeded {
				if v := outcomes[c].Scores[m.name]; v != nil {
					values = append(values, *v)
				}
			}
			switch {
			case len(values) == 0 || len(values) < len(succeeded): // a mean without the infinite ones would flatter
				full, rounded = append(full, "", ""), append(rounded, "")
			case len(values) == 1:
				full, rounded = append(full, exact(values[0]), ""), append(rounded, fmt.Sprintf(m.format, values[0]))
			default:
				mean, deviation := stat.MeanStdDev(values, nil)
				full, rounded = append(full, exact(mean), exact(deviation)), append(rounded, fmt.Sprintf(m.format+" ± "+m.format, mean, deviation))
			}
		}
		table, readable = append(table, full), append(readable, rounded)
	}
	return table, readable
}

func (p *Plan) saveCSV(path string, lines [][]string) error {
	return p.Guard.Save(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(lines) })
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$]")

func markdownText(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}

func markdown(lines [][]string) string {
	var text strings.Builder
	for i, line := range lines {
		text.WriteString("| " + strings.Join(line, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(line)) + "|\n")
		}
	}
	return text.String()
}

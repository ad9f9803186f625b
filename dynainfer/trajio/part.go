package trajio

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// part is the data of one file.
type part struct {
	dynainfer.Dataset
	path          string
	layout        Layout
	named         bool // the file gives ids
	namedChannels bool
}

// labelRole is the first of the facts with a role: label, pin, group.
const labelRole = 0

func (l *Layout) factNames() [3]*string { return [...]*string{&l.Label, &l.Pin, &l.Group} }

func (p *part) setFacts(role int, name string, facts []string) {
	*p.layout.factNames()[role] = name
	for i, fact := range facts {
		tr := &p.Trajectories[i]
		*[...]*string{&tr.Label, &tr.Pin, &tr.Group}[role] = fact
	}
}

func (p *part) addAttribute(name string, facts []string) {
	if slices.Contains(p.Attributes, name) || !slices.ContainsFunc(facts, func(fact string) bool { return fact != "" }) {
		return
	}
	p.Attributes = append(p.Attributes, name)
	for i, fact := range facts {
		p.Trajectories[i].Attributes = append(p.Trajectories[i].Attributes, fact)
	}
}

func indexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(have string) bool { return sameName(have, name) })
}

// selectChannels keeps the named states and inputs, in that order.
func (p *part) selectChannels(states, inputs []string) error {
	if slices.Equal(states, p.Channels) && slices.Equal(inputs, p.Inputs) {
		return nil
	}
	all := slices.Concat(p.Channels, p.Inputs)
	var chosen []int
	for _, name := range slices.Concat(states, inputs) {
		c := indexOfName(all, name)
		if c < 0 {
			return fmt.Errorf("there is no channel %q; it has %s", name, listNames(all))
		} else if slices.Contains(chosen, c) {
			return fmt.Errorf("channel %q is chosen twice", name)
		}
		chosen = append(chosen, c)
	}
	points := p.Points()
	pick := func(tr *dynainfer.Trajectory, channels []int) (out []float64) {
		out = slices.Grow(out, len(tr.Times)*len(channels)*points)
		for k := range tr.Times {
			for _, c := range channels {
				values, at := tr.States, k*len(p.Channels)+c
				if c >= len(p.Channels) {
					values, at = tr.Inputs, k*len(p.Inputs)+c-len(p.Channels)
				}
				out = append(out, window(values, at, at+1, points)...)
			}
		}
		return out
	}
	for i := range p.Trajectories {
		tr := &p.Trajectories[i]
		tr.States, tr.Inputs = pick(tr, chosen[:len(states)]), pick(tr, chosen[len(states):])
	}
	names := mapped(chosen, func(c int) string { return all[c] })
	p.Channels, p.Inputs = slices.Clip(names[:len(states)]), names[len(states):]
	return nil
}

// trimPadding drops the empty samples at the end of each trajectory. With
// keepTimed, those that have a proper time stay, as times to forecast.
func (p *part) trimPadding(keepTimed bool) {
	states, inputs := len(p.Channels)*p.Points(), len(p.Inputs)*p.Points()
	for i := range p.Trajectories {
		tr := &p.Trajectories[i]
		n := len(tr.Times)
		for n > 1 && allMissing(window(tr.States, n-1, n, states)) && (allMissing(window(tr.Inputs, n-1, n, inputs)) || !(tr.Times[n-1] > tr.Times[n-2])) {
			n--
		}
		for keepTimed && n < len(tr.Times) && tr.Times[n] > tr.Times[n-1] && !math.IsInf(tr.Times[n], 0) {
			n++
		}
		tr.Times, tr.States, tr.Inputs = window(tr.Times, 0, n, 1), window(tr.States, 0, n, states), window(tr.Inputs, 0, n, inputs)
	}
}

// finish checks a part on its own, so that an error can name its file.
func (p *part) finish(r *request) error {
	p.trimPadding(r.forModel)
	if err := p.Validate(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for i, tr := range p.Trajectories {
		if p.named && (tr.ID == "" || seen[tr.ID]) {
			return fmt.Errorf("the id %.40q of trajectory %d is empty or repeated", tr.ID, i)
		} else if p.named {
			seen[tr.ID] = true
		}
	}
	// Later than 1973, and before the year 5000.
	first := p.Trajectories[0].Times[0]
	p.layout.Epoch = p.layout.dated() || p.layout.TimeFormat == "" && first >= 1e8 && first < 1e11
	if r.stored.Time != "" {
		return p.layout.sameClock(&r.stored, "the model's training data")
	}
	return nil
}

// sameClock refuses to mix dates, which are in seconds, with numbers in some other unit.
func (l *Layout) sameClock(other *Layout, otherName string) error {
	switch {
	case l.dated() && !other.Epoch:
		return fmt.Errorf("its times are dates, but those of %s are not", otherName)
	case other.dated() && !l.Epoch:
		return fmt.Errorf("its times are not dates, but those of %s are", otherName)
	}
	return nil
}

// alignWith gives p the channels of another part, in its order.
func (p *part) alignWith(first *part) error {
	if !slices.Equal(p.Grid, first.Grid) || len(p.Channels) != len(first.Channels) || len(p.Inputs) != len(first.Inputs) {
		shape := func(p *part) string {
			return fmt.Sprintf("%d states, %d inputs and grid %v", len(p.Channels), len(p.Inputs), p.Grid)
		}
		return fmt.Errorf("it has %s, but %s has %s", shape(p), first.path, shape(first))
	}
	if err := p.layout.sameClock(&first.layout, first.path); err != nil || !p.namedChannels || !first.namedChannels {
		return err
	}
	return p.selectChannels(first.Channels, first.Inputs)
}

// fileNames returns names without folder and extension, or the paths if those collide.
func fileNames(parts []*part) []string {
	names := mapped(parts, func(p *part) string { return strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path)) })
	if hasRepeats(names) {
		return mapped(parts, func(p *part) string { return filepath.ToSlash(p.path) })
	}
	return names
}

func hasRepeats(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names)
}

// merge joins the files' trajectories in order.
func merge(parts []*part) (*dynainfer.Dataset, *Layout, error) {
	first := parts[max(0, slices.IndexFunc(parts, func(p *part) bool { return p.namedChannels }))]
	d := &dynainfer.Dataset{Channels: first.Channels, Grid: first.Grid}
	if len(first.Inputs) > 0 {
		d.Inputs = first.Inputs
	}
	l := first.layout
	l.State, l.Input = d.Channels, d.Inputs
	if len(parts) == 1 {
		nameTrajectories(parts, fileNames(parts))
		d.Attributes, d.Trajectories = first.Attributes, first.Trajectories
		return d, &l, nil
	}
	names := fileNames(parts)
	nameTrajectories(parts, names)
	for f, p := range parts {
		if err := p.alignWith(first); err != nil {
			return nil, nil, inFile(p.path, err)
		}
		p.addAttribute(FileColumn, slices.Repeat(names[f:f+1], len(p.Trajectories)))
		for _, name := range p.Attributes {
			if indexOfName(d.Attributes, name) < 0 {
				d.Attributes = append(d.Attributes, name)
			}
		}
	}
	for _, p := range parts {
		own := mapped(d.Attributes, func(name string) int { return indexOfName(p.Attributes, name) })
		for _, tr := range p.Trajectories {
			tr.Attributes = mapped(own, func(at int) string {
				if at < 0 {
					return ""
				}
				return tr.Attributes[at]
			})
			d.Trajectories = append(d.Trajectories, tr)
		}
	}
	if hasRepeats(mapped(d.Trajectories, func(tr dynainfer.Trajectory) string { return tr.ID })) {
		return nil, nil, errors.New("the files' trajectories cannot be told apart by id and file name; rename the files")
	}
	return d, &l, d.Validate()
}

// nameTrajectories makes ids distinct over all files, and fills in the facts
// that come from a file's name.
func nameTrajectories(parts []*part, names []string) {
	var ids []string
	for f, p := range parts {
		for role, name := range p.layout.factNames() {
			if *name == FileColumn && !slices.Contains(p.Attributes, FileColumn) {
				p.setFacts(role, FileColumn, slices.Repeat(names[f:f+1], len(p.Trajectories)))
			}
		}
		for i := range p.Trajectories {
			tr := &p.Trajectories[i]
			if !p.named && len(parts) > 1 && len(p.Trajectories) == 1 {
				tr.ID = names[f]
			} else if !p.named {
				tr.ID = strconv.Itoa(len(ids))
			}
			ids = append(ids, tr.ID)
		}
	}
	if len(parts) == 1 || !hasRepeats(ids) {
		return
	}
	for f, p := range parts {
		for i := range p.Trajectories {
			p.Trajectories[i].ID = names[f] + ":" + p.Trajectories[i].ID
		}
	}
}

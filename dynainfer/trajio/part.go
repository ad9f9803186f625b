package trajio

import (
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// trajectoryValues is about the memory that a Trajectory takes itself, in float64 values.
const trajectoryValues = 20

// part is some whole trajectories of one file.
type part struct {
	dynainfer.Dataset
	layout        Layout
	named         bool // the file gives ids
	alone         bool // the file has no other trajectory
	namedChannels bool
	fromFile      [3]bool      // the roles that the file's name fills
	columns       []columnNote // of a table
	unmapped      int          // trajectories that the map lacks
	guessed       bool         // nothing named the states
}

// The roles of the facts about a trajectory.
const (
	labelRole = iota
	pinRole
	groupRole
)

func (l *Layout) factNames() [3]*string { return [...]*string{&l.Label, &l.Pin, &l.Group} }

func factsOf(tr *dynainfer.Trajectory) [3]*string { return [...]*string{&tr.Label, &tr.Pin, &tr.Group} }

func (p *part) setFacts(role int, name string, facts []string) {
	*p.layout.factNames()[role] = name
	for i, fact := range facts {
		*factsOf(&p.Trajectories[i])[role] = fact
	}
}

func (p *part) setIDs(ids []string) {
	for i, id := range ids {
		p.Trajectories[i].ID = id
	}
}

func (p *part) addAttribute(name string, facts []string) {
	if slices.Contains(p.Attributes, name) {
		return
	}
	have := len(p.Attributes)
	var room []string // one allocation serves all trajectories
	if cap(p.Trajectories[0].Attributes) == have {
		room = make([]string, len(facts)*(2*have+1))
	}
	p.Attributes = append(slices.Clip(p.Attributes), name)
	for i, fact := range facts {
		tr := &p.Trajectories[i]
		if room != nil {
			tr.Attributes = append(window(room, i, i+1, 2*have+1)[:0], tr.Attributes...)
		}
		tr.Attributes = append(tr.Attributes, fact)
	}
}

// selectAttributes keeps the attributes at the given places, with empty ones for -1.
func (p *part) selectAttributes(places []int) {
	all := make([]string, len(p.Trajectories)*len(places))
	for i := range p.Trajectories {
		tr, kept := &p.Trajectories[i], window(all, i, i+1, len(places))
		for k, at := range places {
			if at >= 0 {
				kept[k] = tr.Attributes[at]
			}
		}
		tr.Attributes = kept
	}
}

// values counts the states and inputs.
func (p *part) values() (n int) {
	for i := range p.Trajectories {
		n += len(p.Trajectories[i].States) + len(p.Trajectories[i].Inputs)
	}
	return n
}

// size is about the memory that the part holds, in float64 values.
func (p *part) size() int {
	return p.values() + len(p.Trajectories)*(trajectoryValues+2*len(p.Attributes))
}

// window returns the items from..to of the given width, or nil if that is none.
func window[T any](values []T, from, to, width int) []T {
	if width == 0 {
		return nil
	}
	return values[from*width : to*width : to*width]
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
	out := make([]float64, 0, p.values()/len(all)*len(chosen))
	pick := func(tr *dynainfer.Trajectory, channels []int) []float64 {
		from := len(out)
		for k := range tr.Times {
			for _, c := range channels {
				values, at := tr.States, k*len(p.Channels)+c
				if c >= len(p.Channels) {
					values, at = tr.Inputs, k*len(p.Inputs)+c-len(p.Channels)
				}
				out = append(out, window(values, at, at+1, points)...)
			}
		}
		return window(out[from:], 0, 1, len(out)-from)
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

// finish drops padding and checks the rest. A table that found no states waits for the others.
func (p *part) finish(r *request) error {
	if len(p.Channels) == 0 && p.guessed {
		return nil
	}
	p.trimPadding(r.forModel)
	return p.Validate()
}

func hasRepeats(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names)
}

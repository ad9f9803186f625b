package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Stated is equations as a user wrote them, before they have met any data. Its variables
// are the states, and its parameters all other names. Only its text is stored.
type Stated struct {
	Text    string
	States  []string
	Rates   []Expr       // of each state; or, with no states, single terms
	Starts  []Assignment // at time 0
	Guesses [][]float64  // of each state's start: none, one value, or a range
	Names   []Declared
	// Defined holds the names that stand for formulas, in case the data measures one.
	Defined map[string]Expr
	// Outputs are those of them that depend on a state, and that no other formula uses.
	Outputs []string
}

// Assignment gives a state a value.
type Assignment struct {
	State int  `json:"state"`
	Value Expr `json:"value"`
}

// Declared is what the text says of a name.
type Declared struct {
	Name      string
	Values    []float64 // to start from; in a simulation, one for each environment
	Low, High *float64
	Common    bool
}

// MarshalText implements [encoding.TextMarshaler].
func (s *Stated) MarshalText() ([]byte, error) { return []byte(s.Text), nil }

// UnmarshalText keeps the text, which has to be parsed again before it can be fitted.
func (s *Stated) UnmarshalText(text []byte) error {
	*s = Stated{Text: string(text)}
	return nil
}

// IsTime reports whether a name means time, where the data has no other use for it.
func IsTime(name string) bool { return slices.Contains([]string{"t", "time", "Time", "TIME"}, name) }

// Bound is equations in the variables of a data set: its channels, the unmeasured states,
// its inputs, the covariates, and time if it is used.
type Bound struct {
	Rates []Expr
	// Readouts are the channels that are no multiple of a state. Their rates are 0.
	Starts, Readouts   []Assignment
	Parameters         []Declared
	Hidden, Covariates []string
	Guesses            [][]float64 // of each state's start
	Time               bool
}

// Bind gives each name its meaning. One that the data lacks is a parameter.
func (s *Stated) Bind(channels, inputs, attributes []string) (*Bound, error) {
	if s.Rates == nil {
		return nil, errors.New("it has not been parsed")
	}
	b := &Bound{Rates: slices.Clone(s.Rates)}
	if s.States != nil {
		if err := b.arrange(s.measuring(channels), channels, inputs); err != nil {
			return nil, err
		}
	}
	var all []*Expr
	for i := range b.Rates {
		all = append(all, &b.Rates[i])
	}
	for _, list := range [][]Assignment{b.Starts, b.Readouts} {
		for i := range list {
			all = append(all, &list[i].Value)
		}
	}
	names := b.resolve(s.Names, all, slices.Concat(channels, b.Hidden, inputs), attributes)
	for _, e := range all {
		*e = e.Substitute(nil, names)
	}
	// Single letters often differ only in case, as k and K do, and longer names by mistake.
	for _, column := range slices.Concat(channels, inputs, attributes) {
		for _, p := range b.Parameters {
			if utf8.RuneCountInString(column) > 1 && strings.EqualFold(column, p.Name) {
				return nil, fmt.Errorf("%q would be a parameter, but the data has %q; match its case, or take another name", p.Name, column)
			}
		}
	}
	return b, nil
}

// measuring gives the only output to the only channel, where the text has no other use for its name.
func (s *Stated) measuring(channels []string) *Stated {
	if len(channels) != 1 || len(s.Outputs) != 1 || slices.Contains(s.States, channels[0]) || s.Defined[channels[0]].Op != "" {
		return s
	}
	renamed := *s
	renamed.Defined = map[string]Expr{channels[0]: s.Defined[s.Outputs[0]]}
	return &renamed
}

// arrange writes the formulas in the channels and the unmeasured states. A channel that is a
// steady multiple of a state takes its place.
func (b *Bound) arrange(s *Stated, channels, inputs []string) error {
	states, factors, variables := make([]Expr, len(s.States)), make([]Expr, len(s.States)), make([]int, len(s.States))
	for c, name := range channels {
		state, factor := s.measuredBy(c, channels, inputs)
		readout, defined := s.Defined[name]
		switch {
		case state >= 0:
			states[state], factors[state], variables[state] = Var(c).times(Div(Number(1), factor)), factor, c
		case !defined:
			return fmt.Errorf("the data measures %q, which has no equation; give it one, read it as an input, or leave it out", name)
		default:
			b.Readouts = append(b.Readouts, Assignment{c, readout})
		}
	}
	for i, name := range s.States {
		if slices.Contains(inputs, name) {
			return fmt.Errorf("%q has a rate, but the data has it as an input", name)
		}
		if states[i].Op == "" {
			variables[i] = len(channels) + len(b.Hidden)
			b.Hidden = append(b.Hidden, name)
			states[i], factors[i] = Var(variables[i]), Number(1)
		}
	}
	b.Rates, b.Guesses = slices.Repeat([]Expr{Number(0)}, len(channels)+len(b.Hidden)), make([][]float64, len(channels)+len(b.Hidden))
	for i, j := range variables {
		b.Rates[j], b.Guesses[j] = s.Rates[i].Substitute(states, nil).times(factors[i]), s.Guesses[i]
	}
	for _, start := range s.Starts {
		b.Starts = append(b.Starts, Assignment{variables[start.State], start.Value.Substitute(states, nil).times(factors[start.State])})
	}
	for i, readout := range b.Readouts {
		b.Readouts[i].Value = readout.Value.Substitute(states, nil)
	}
	return nil
}

// resolve returns the meaning of each name that the formulas use.
func (b *Bound) resolve(names []Declared, formulas []*Expr, variables, attributes []string) []Expr {
	meanings := make([]Expr, len(names))
	var times []int
	for i, n := range names {
		switch at := slices.Index(variables, n.Name); {
		case !slices.ContainsFunc(formulas, func(e *Expr) bool { return e.Uses(Param(i)) }):
		case at >= 0:
			meanings[i] = Var(at)
		case slices.Contains(attributes, n.Name):
			meanings[i], b.Covariates = Var(len(variables)+len(b.Covariates)), append(b.Covariates, n.Name)
		case IsTime(n.Name):
			b.Time, times = true, append(times, i)
		default:
			meanings[i], b.Parameters = Param(len(b.Parameters)), append(b.Parameters, n)
		}
	}
	for _, i := range times {
		meanings[i] = Var(len(variables) + len(b.Covariates))
	}
	return meanings
}

// measuredBy returns the state that a channel is a steady multiple of, and that multiple, or
// else −1. Where nothing could be confused, the states may have other names than the channels.
func (s *Stated) measuredBy(c int, channels, inputs []string) (state int, factor Expr) {
	name := channels[c]
	if state = slices.Index(s.States, name); state >= 0 {
		return state, Number(1)
	}
	e, defined := s.Defined[name]
	if !defined {
		named := slices.ContainsFunc(channels, func(other string) bool { return slices.Contains(s.States, other) || s.Defined[other].Op != "" })
		if len(s.States) == len(channels) && !named && (len(channels) == 1 && s.Outputs == nil || name == fmt.Sprint("x", c)) {
			return c, Number(1)
		}
		return -1, Expr{}
	}
	for i, n := range s.Names {
		if e.Uses(Param(i)) && (slices.Contains(inputs, n.Name) || IsTime(n.Name)) {
			return -1, Expr{}
		}
	}
	for state, own := range s.States {
		multiple := func(channel string) bool { return s.Defined[channel].proportionalTo(state, len(s.States)) }
		if slices.IndexFunc(channels, multiple) == c && !slices.Contains(channels, own) {
			return state, e.Substitute(slices.Repeat([]Expr{Number(1)}, len(s.States)), nil)
		}
	}
	return -1, Expr{}
}

// proportionalTo reports whether e is a state times something that has no state in it.
func (e Expr) proportionalTo(state, states int) bool {
	if e.Op != OpProduct && e.Op != OpQuotient && e.Op != OpNegative {
		return e.Op == OpVariable && e.Index == state
	}
	var varying []int
	for i, arg := range e.Args {
		for other := range states {
			if arg.Uses(Var(other)) {
				varying = append(varying, i)
			}
		}
	}
	return len(varying) == 1 && (e.Op != OpQuotient || varying[0] == 0) && e.Args[varying[0]].proportionalTo(state, states)
}

// At returns the parameter, centred on a value, which it first brings within its bounds.
func (d Declared) At(value float64) Parameter {
	const inside = 1e-3 // of a bound's size, or of the room between two
	room := 0.0
	switch {
	case d.Low != nil && d.High != nil:
		room = *d.High - *d.Low
	case d.Low != nil && value <= *d.Low:
		room = max(*d.Low, -value, 1e-9)
	case d.High != nil && value >= *d.High:
		room = max(-*d.High, value, 1e-9)
	}
	if d.Low != nil {
		value = max(value, *d.Low+inside*room)
	}
	if d.High != nil {
		value = min(value, *d.High-inside*room)
	}
	p := Parameter{Name: d.Name, Common: d.Common, Tied: d.Common, Centre: value, Scale: max(value, -value), Low: d.Low, High: d.High}
	if p.Scale == 0 {
		p.Scale = 1
	}
	return p
}

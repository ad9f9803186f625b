package formula

import (
	"fmt"
	"slices"
)

// Stated is equations as a user wrote them, before they have met any data. Its variables
// are the states, and its parameters all other names. Only its text is stored.
type Stated struct {
	Text   string
	States []string
	Rates  []Expr      // of each state; or, with no states, single terms
	Starts [][]float64 // of each state: none, one value, or a range
	Names  []Declared
	// Defined holds the names that stand for formulas, in case the data measures one.
	Defined map[string]Expr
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
	Rates              []Expr
	Parameters         []Declared
	Hidden, Covariates []string
	HiddenStarts       [][]float64
	Time               bool
}

// Bind gives each name its meaning. One that the data lacks is a parameter.
func (s *Stated) Bind(channels, inputs, attributes []string) (*Bound, error) {
	if s.Rates == nil {
		return nil, fmt.Errorf("it has not been parsed")
	}
	b, order := &Bound{}, make([]int, len(channels)) // the state behind each variable
	states, factors := make([]Expr, len(s.States)), make([]Expr, len(channels))
	for c := 0; s.States != nil && c < len(channels); c++ {
		state, factor, err := s.measuredBy(c, channels)
		if err == nil && slices.Contains(order[:c], state) {
			err = fmt.Errorf("%q measures %q a second time", channels[c], s.States[state])
		}
		if err != nil {
			return nil, err
		}
		if order[c], factors[c], states[state] = state, factor, Var(c); factor.Op != OpNumber || factor.Value != 1 {
			states[state] = Div(Var(c), factor)
		}
	}
	for i, name := range s.States {
		if slices.Contains(inputs, name) {
			return nil, fmt.Errorf("%q has a rate, but the data has it as an input", name)
		}
		if states[i].Op == "" {
			states[i], order, factors = Var(len(order)), append(order, i), append(factors, Number(1))
			b.Hidden, b.HiddenStarts = append(b.Hidden, name), append(b.HiddenStarts, s.Starts[i])
		}
	}
	rates := s.Rates
	if s.States != nil {
		rates = nil
		for j, state := range order {
			rates = append(rates, Product(factors[j], s.Rates[state].Substitute(states, nil)))
		}
	}
	names := b.resolve(s.Names, rates, slices.Concat(channels, b.Hidden, inputs), attributes)
	for j, rate := range rates {
		for i, meaning := range names {
			varies := meaning.Op == OpVariable && !slices.Contains(b.Covariates, s.Names[i].Name)
			if s.States != nil && varies && factors[j].Uses(Param(i)) {
				return nil, fmt.Errorf("%q cannot depend on %q, which changes along a trajectory", channels[j], s.Names[i].Name)
			}
		}
		b.Rates = append(b.Rates, rate.Substitute(nil, names))
	}
	return b, nil
}

// resolve returns the meaning of each name that the rates use.
func (b *Bound) resolve(names []Declared, rates []Expr, variables, attributes []string) []Expr {
	meanings := make([]Expr, len(names))
	var times []int
	for i, n := range names {
		switch at := slices.Index(variables, n.Name); {
		case !Sum(rates...).Uses(Param(i)):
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

// measuredBy returns the state that a channel is a multiple of, and that multiple. Where
// nothing could be confused, the states may have other names than the channels.
func (s *Stated) measuredBy(c int, channels []string) (state int, factor Expr, err error) {
	name := channels[c]
	if state = slices.Index(s.States, name); state >= 0 {
		return state, Number(1), nil
	}
	if e, defined := s.Defined[name]; defined {
		ones := slices.Repeat([]Expr{Number(1)}, len(s.States))
		for state := range s.States {
			if e.proportionalTo(state, len(s.States)) {
				return state, e.Substitute(ones, nil), nil
			}
		}
		return 0, e, fmt.Errorf("what is measured must be a multiple of one state, as in C = A/V, and %q is not", name)
	}
	named := slices.ContainsFunc(channels, func(other string) bool { return slices.Contains(s.States, other) })
	if len(s.States) == len(channels) && !named && (len(channels) == 1 || name == fmt.Sprint("x", c)) {
		return c, Number(1), nil
	}
	return 0, Expr{}, fmt.Errorf("the data measures %q, which has no equation", name)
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

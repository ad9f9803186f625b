package dynainfer

import (
	"encoding/json"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Explanation says what a model has learned, in the user's names and units.
type Explanation struct {
	Kind ExplanationKind `json:"kind"`
	// Form is the rate of each state, with names for its parameters. Differing lists those
	// in which environments differ, and Common the others.
	Form      Table[Formula] `json:"form,omitempty"`
	Differing []string       `json:"differing,omitempty"`
	Common    []string       `json:"common,omitempty"`
	// Starts holds the values at time 0 that the user stated, and Measured the channels that
	// are formulas of the states. Those have no rate of their own.
	Starts       Table[Formula] `json:"starts,omitempty"`
	Measured     Table[Formula] `json:"measured,omitempty"`
	Environments []Explained    `json:"environments"`
	// Range is the least and the greatest value of each state in the data. The equations
	// are supported only there.
	Range Table[[2]float64] `json:"range"`
	// Rivals are other rates, averaged over the environments, that fit the data as well.
	Rivals []Rival `json:"rivals,omitempty"`
}

// ExplanationKind says what an explanation is made of.
type ExplanationKind string

// The kinds.
const (
	// ByLaw is a sparse equation that was found, or one that the user gave.
	ByLaw ExplanationKind = "law"
	// ByPolynomial is a polynomial network written out. It is no law: the data may
	// not need every term.
	ByPolynomial ExplanationKind = "polynomial"
	// ByMeasures has no equations, only measures of the fitted curves.
	ByMeasures ExplanationKind = "measures"
)

// Explained is one environment of an [Explanation].
type Explained struct {
	Name       string          `json:"name"`
	Equations  Table[Formula]  `json:"equations"` // by state, with numbers for the parameters
	Parameters Table[Estimate] `json:"parameters"`
	// FixedPoints has those within the range of the data, or a quarter beyond, for equations
	// without inputs or time.
	FixedPoints []FixedPoint `json:"fixed_points,omitempty"`
	// Measures has means over the environment's trajectories, named as "x: period".
	Measures Table[Estimate] `json:"measures,omitempty"`
}

// MarshalJSON implements [json.Marshaler]. It adds the equations in LaTeX.
func (e Explained) MarshalJSON() ([]byte, error) {
	type plain Explained
	return json.Marshal(struct {
		plain
		LaTeX Table[string] `json:"latex,omitempty"`
	}{plain(e), num.Map(e.Equations, func(rate Named[Formula]) Named[string] { return Named[string]{rate.Name, rate.Value.LaTeX} })})
}

// Formula is one expression in three notations. Its JSON is the second.
type Formula struct{ Text, SymPy, LaTeX string }

// MarshalJSON implements [json.Marshaler].
func (f Formula) MarshalJSON() ([]byte, error) { return json.Marshal(f.SymPy) }

// Estimate is a value with its 95% interval. An end that is not known is NaN or infinite,
// and null in JSON.
type Estimate struct{ Value, Low, High float64 }

// MarshalJSON implements [json.Marshaler].
func (e Estimate) MarshalJSON() ([]byte, error) {
	known := func(v float64) *float64 {
		if num.Finite(v) {
			return &v
		}
		return nil
	}
	return json.Marshal(Table[*float64]{{"value", known(e.Value)}, {"low", known(e.Low)}, {"high", known(e.High)}})
}

// FixedPoint is a state at which nothing changes.
type FixedPoint struct {
	State Table[float64] `json:"state"`
	// Stability is "stable", "unstable", "saddle", "centre" or "neutral". The last is one of
	// a line of fixed points, or a point that linearising cannot decide.
	Stability string `json:"stability"`
	// Period is that of small oscillations about the point, or 0 if there are none.
	Period float64 `json:"period,omitempty"`
}

// Rival is another rate for a state.
type Rival struct {
	State string  `json:"state"`
	Rate  Formula `json:"rate"`
}

// Table is values by name, in order. Its JSON is an object.
type Table[T any] []Named[T]

// Named is a row of a [Table].
type Named[T any] struct {
	Name  string
	Value T
}

// Get returns the value of a name, or the zero value.
func (t Table[T]) Get(name string) (value T) {
	if at := slices.IndexFunc(t, func(row Named[T]) bool { return row.Name == name }); at >= 0 {
		value = t[at].Value
	}
	return value
}

// MarshalJSON implements [json.Marshaler].
func (t Table[T]) MarshalJSON() ([]byte, error) {
	text := []byte("{")
	for i, row := range t {
		name, _ := json.Marshal(row.Name) // no string fails
		value, err := json.Marshal(row.Value)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, name...), ':'), value...)
	}
	return append(text, '}'), nil
}

func tableOf[T any](names []string, value func(i int) T) Table[T] {
	return num.Map(num.UpTo(len(names)), func(i int) Named[T] { return Named[T]{names[i], value(i)} })
}

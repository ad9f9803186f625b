package trajio

import (
	"math"
	"regexp"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// recordCodes are the columns by which a drug study's table tells its kinds of row apart.
var recordCodes = regexp.MustCompile(`^(?i:evid|mdv|cmt)$`)

// doses returns the names of the inputs that are amounts.
func (r *request) doses() []string { return orElse(r.Dose, r.fitted.Settings.DoseInputs()) }

// withDoses adds them to the inputs, where they are not yet.
func withDoses(inputs, doses []string) []string {
	return slices.Concat(inputs, slices.DeleteFunc(slices.Clone(doses), func(name string) bool { return isOneOf(name, inputs) }))
}

// doseRows marks the rows that give a dose. It returns nil for a table without doses.
func (s *sheet) doseRows(r *request) (dosed []bool, err error) {
	for _, column := range s.input {
		if !isOneOf(s.names[column], r.doses()) {
			continue
		}
		values, err := s.values(column, r)
		if err != nil {
			return nil, err
		}
		dosed = append(dosed, make([]bool, s.rows-len(dosed))...)
		for row, v := range values {
			dosed[row] = dosed[row] || v != 0 && !math.IsNaN(v)
		}
	}
	return dosed, nil
}

// joinDoses makes one sample of a dose's own row and another at the same time. Amounts add up,
// and a value on the row without a dose comes first.
func (s *sheet) joinDoses(tr *dynainfer.Trajectory, rows []int32, r *request) {
	if s.dosed == nil || s.rising(rows) {
		return
	}
	given, states, inputs := *tr, len(s.state), len(s.input)
	tr.Times, tr.States, tr.Inputs = nil, nil, nil
	for k, t := range given.Times {
		ownStates, ownInputs := window(given.States, k, k+1, states), window(given.Inputs, k, k+1, inputs)
		if k == 0 || t > given.Times[k-1] {
			tr.Times, tr.States, tr.Inputs = append(tr.Times, t), append(tr.States, ownStates...), append(tr.Inputs, ownInputs...)
			continue
		}
		join := func(into *float64, v float64, amount bool) {
			switch {
			case math.IsNaN(v):
			case amount && !math.IsNaN(*into):
				*into += v
			case math.IsNaN(*into) || !s.dosed[rows[k]]:
				*into = v
			}
		}
		for c, v := range ownStates {
			join(&tr.States[len(tr.States)-states+c], v, false)
		}
		for j, v := range ownInputs {
			join(&tr.Inputs[len(tr.Inputs)-inputs+j], v, isOneOf(s.names[s.input[j]], r.doses()))
		}
	}
}

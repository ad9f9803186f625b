package dynainfer

import (
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/discover"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

type dose struct{ input, channel string }

func (s *Settings) doses() (list []dose) {
	for text := range strings.SplitSeq(s.Dose, ",") {
		if input, channel, _ := strings.Cut(text, ":"); s.Dose != "" {
			list = append(list, dose{strings.TrimSpace(input), strings.TrimSpace(channel)})
		}
	}
	return list
}

// DoseInputs returns the names of the inputs that Dose lists.
func (s *Settings) DoseInputs() []string {
	return num.Map(s.doses(), func(d dose) string { return d.input })
}

// placeDoses finds the inputs and channels that Dose names.
func (s *Settings) placeDoses(o *discover.Options, data *Dataset) error {
	position := func(names []string, name string) int {
		if at := slices.Index(names, name); at >= 0 {
			return at
		}
		return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	for _, d := range s.doses() {
		placed := model.Dose{Input: position(data.Inputs, d.input), State: num.Absent}
		if d.channel != "" {
			placed.State = position(data.Channels, d.channel)
		}
		switch {
		case placed.Input < 0:
			return fault.Setting("dose", "the data has no input %q", d.input)
		case placed.State < 0 && d.channel != "":
			return fault.Setting("dose", "the data has no channel %q", d.channel)
		case slices.Contains(o.Units.Doses, placed.Input):
			return fault.Setting("dose", "%q comes twice", d.input)
		case o.Stated != nil && (d.channel != "" || !slices.ContainsFunc(o.Stated.Rates, func(rate formula.Expr) bool { return rate.Uses(formula.Var(len(o.Stated.Rates) + placed.Input)) })):
			return fault.Setting("dose", "the equations say where a dose goes, as in C' = %s/V - k*C; name it there, and give no state here", d.input)
		case len(data.Grid) > 0 || s.Log || s.Loss == Derivative:
			return fault.Setting("dose", "a jump works neither on a grid, nor in the logarithm, nor under the derivative loss")
		}
		o.Units.Doses, o.Network.Doses = append(o.Units.Doses, placed.Input), append(o.Network.Doses, placed)
	}
	return nil
}

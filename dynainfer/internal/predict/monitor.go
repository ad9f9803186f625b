package predict

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/flow"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// These have the fields of their namesakes in package dynainfer, so that they convert.
type (
	// Row is one sample of one unit.
	Row struct {
		ID             string
		Time           float64
		States, Inputs []float64
	}
	// Status is what a row says of its unit.
	Status struct {
		Env                  int
		Probability          float64
		Changed, Unexplained bool
		Deviating            []int
		Err                  error
	}
)

// MaxUnits bounds a monitor's memory.
const MaxUnits = 1_000_000

// Monitor is Viterbi's recurrence, a row at a time. Each unit has a filter for each environment,
// which takes over the leader's estimate whenever a change from there would be cheaper.
type Monitor struct {
	m                    *Model
	names                []int // of its environments, in the whole model
	alarm                *Alarm
	limits, sensorLimits limits
	charge               float64
	units                map[string]*unit

	worker  *flow.Worker
	builder series.Builder
	memory  num.Arena[float64]
	stepper loss.Stepper
	turns   []turn
	steps   []loss.LiveStep
	odds    []float64
	// record, if set, gets each row in place of the detector.
	record func(row int, r, sensors reading)
}

type unit struct {
	recent  series.Trajectory // the last row, and those whose inputs have yet to act
	filters []loss.Live
	costs   []float64
	levels  []float64 // of the last few rows' squares
	env     int       // as last reported
	sure    bool      // of it, at some time
	busy    bool      // it has a turn
	detector
	sensors *detector // of what a readout leaves
}

// turn is a row in the making. Its intervals are those of s from at on.
type turn struct {
	*unit
	row, at  int
	s        series.Series
	features []float64
}

// NewMonitor returns one that raises an alarm on a share of healthy rows. The model needs a
// likelihood, and environments of its own.
func NewMonitor(m *Model, falseAlarms float64) *Monitor {
	mo := &Monitor{m: m, alarm: m.Calibration.Alarm, names: num.UpTo(m.Envs), units: map[string]*unit{}, worker: flow.NewWorker()}
	unthinned := *m.Scaling
	unthinned.MinStep, mo.builder.Scaling, mo.builder.Hidden = 0, &unthinned, m.Arch.Hidden
	if mo.alarm == nil { // as in a model from before there were monitors
		rng := num.Stream(0, num.ForBands)
		mo.alarm = newAlarm([][]reading{num.Map(num.UpTo(tuning.AlarmRows), func(int) reading {
			return reading{num.Map(num.UpTo(m.Scaling.States()), func(int) float64 { return rng.NormFloat64() }), []float64{1}}
		})})
		mo.alarm.Bias = 1
	}
	if centre := mo.alarm.Centre; centre != nil {
		mo.names = []int{cluster.Best(0, num.Map(mo.names, func(env int) float64 { return floats.Distance(m.CodeOf(env), centre, 2) }))}
		mo.m = m.Keep(mo.names)
		mo.m.SetCode(0, centre)
	}
	if slack := mo.alarm.Slack; slack > 0 {
		mo.m = new(*mo.m)
		mo.m.Loss = m.Loss.Form().New()
		for c, n := 0, mo.m.Loss.Noise(); c < m.Scaling.States(); c++ {
			n.Model[c] = max(n.Model[c], slack*slack*n.Measurement[c])
		}
	}
	m, mo.odds = mo.m, make([]float64, len(mo.names))
	share := tuning.AlarmShare * falseAlarms
	if sensors := mo.alarm.Sensors; sensors != nil {
		share /= 2
		mo.sensorLimits = sensors.limits(share)
	}
	mo.limits, mo.charge = mo.alarm.limits(share), math.Log(float64(m.Envs)/(1-tuning.AlarmShare)/falseAlarms)
	return mo
}

// Observe sets the status of each row. No answer depends on how rows are divided among calls.
func (mo *Monitor) Observe(rows []Row, out []Status) {
	// Rows of different units advance together, each in a lane.
	for i := range rows {
		u := mo.units[rows[i].ID]
		if u != nil && u.busy || len(mo.turns) == tuning.RowsAtOnce {
			mo.advance(out)
		}
		if out[i] = (Status{Err: mo.check(&rows[i], u)}); out[i].Err == nil {
			mo.begin(i, &rows[i], u)
		}
	}
	mo.advance(out)
}

func (mo *Monitor) check(row *Row, u *unit) error {
	sc := mo.m.Scaling
	switch {
	case len(row.States) != sc.Channels || len(row.Inputs) != sc.Inputs:
		return fault.New(fault.ErrMismatch, "the row has %d states and %d inputs, but the model has %d and %d", len(row.States), len(row.Inputs), sc.Channels, sc.Inputs)
	case !num.Finite(row.Time):
		return fault.New(fault.ErrData, "the time is %v", row.Time)
	case row.Time < 0 && sc.Opening != nil && sc.Opening.AtZero:
		return fault.New(fault.ErrData, "the time is %v, but the equations state a start at time 0", row.Time)
	case u == nil && len(mo.units) == MaxUnits:
		return fault.New(fault.ErrTooLarge, "there are more than the limit of %d trajectories", MaxUnits)
	case u != nil && row.Time <= u.recent.Times[len(u.recent.Times)-1]:
		return fault.New(fault.ErrData, "the time is not after that of the trajectory's last row")
	}
	for j, v := range row.Inputs {
		if math.Abs(v) > series.MaxMagnitude || u == nil && math.IsNaN(v) && (sc.Timings == nil || !sc.Timings[j].Dose) {
			return fault.New(fault.ErrData, "input %d is %v; it may be missing only after a trajectory's first row", j+1, v)
		}
	}
	for c, v := range row.States {
		if math.Abs(v) > series.MaxMagnitude || sc.Log && v <= 0 {
			return fault.New(fault.ErrData, "state %d is %v, which the model cannot take", c+1, v)
		}
	}
	return nil
}

// begin gives a row its turn.
func (mo *Monitor) begin(i int, row *Row, u *unit) {
	m := mo.m
	if u == nil {
		u = &unit{filters: make([]loss.Live, m.Envs), costs: make([]float64, m.Envs), levels: make([]float64, m.Envs), detector: newDetector(mo.alarm, m.Scaling.States(), mo.features())}
		if mo.alarm.Sensors != nil {
			u.sensors = new(newDetector(mo.alarm.Sensors, m.Scaling.Channels, mo.features()))
		}
		mo.units[strings.Clone(row.ID)] = u
	}
	m.Scaling.Slide(&u.recent, row.Time, row.States, row.Inputs)
	if mo.builder.Scaling.Opening = nil; len(u.recent.Times) == 1 {
		mo.builder.Scaling.Opening = m.Scaling.Opening
	}
	t := turn{unit: u, row: i, s: mo.builder.Series(&u.recent, len(u.recent.Times))}
	if t.at = slices.Index(t.s.Sample, int32(len(u.recent.Times)-2)); len(u.recent.Times) == 1 {
		for env := range u.filters {
			u.filters[env].Start(t.s.Row(t.s.X, 0), m.Loss.Noise())
		}
		t.at = 0
	}
	leader := cluster.Best(0, u.costs)
	least := u.costs[leader]
	for env := range u.costs {
		if u.costs[env] -= least; u.costs[env] > mo.charge {
			if u.costs[env] = mo.charge; env != u.env {
				u.filters[env].Copy(&u.filters[leader])
			}
		}
	}
	m.Scaling.TurnToward(&t.s, u.filters[leader].Z)
	if t.at < t.s.Intervals() {
		t.features = mo.featuresOf(&t.s, u.filters[leader].Z)
		u.expect(t.features)
	}
	u.busy, mo.turns = true, append(mo.turns, t)
}

// features counts those of a detector. Many states are left out, since a unit would take too long to learn a weight for each pair.
func (mo *Monitor) features() int {
	if mo.m.Loss.Noise().Diagonal {
		return 1 + 2*mo.m.Arch.Inputs
	}
	return 1 + mo.m.Scaling.States() + 2*mo.m.Arch.Inputs
}

// featuresOf returns 1, the state before a row, and the inputs at both ends of its last interval.
func (mo *Monitor) featuresOf(s *series.Series, state []float32) []float64 {
	ends := mo.builder.Take(2 * mo.m.Arch.Inputs)
	s.Ends(ends, s.Intervals()-1)
	features := mo.memory.Take(mo.features())[:1]
	features[0] = 1
	for _, part := range [][]float32{state[:mo.features()-1-len(ends)], ends} {
		for _, v := range part {
			features = append(features, num.Clamp(float64(v), -tuning.HiddenRange, tuning.HiddenRange))
		}
	}
	return features
}

// advance takes all turns to their ends.
func (mo *Monitor) advance(out []Status) {
	m := mo.m
	for env := range m.Envs {
		for k := 0; ; k++ {
			mo.steps = mo.steps[:0]
			for i := range mo.turns {
				if t := &mo.turns[i]; t.at+k < t.s.Intervals() {
					mo.steps = append(mo.steps, loss.LiveStep{Filter: &t.filters[env], Series: &t.s, At: t.at + k})
				}
			}
			if len(mo.steps) == 0 {
				break
			}
			mo.stepper.Advance(mo.worker, m.Dynamics, env, m.Loss.Noise(), mo.steps)
			steps := mo.steps
			for i := range mo.turns {
				if t := &mo.turns[i]; t.at+k < t.s.Intervals() {
					t.costs[env], steps = t.costs[env]+mo.cost(t.unit, env, &steps[0]), steps[1:]
				}
			}
		}
	}
	for i := range mo.turns {
		mo.conclude(&mo.turns[i], &out[mo.turns[i].row])
	}
	mo.turns = mo.turns[:0]
	mo.builder.Reset()
	mo.memory.Reset()
}

// cost is minus the discounted log-likelihood of a step, for a unit with differences of its own. A
// spike costs every environment alike.
func (mo *Monitor) cost(u *unit, env int, step *loss.LiveStep) float64 {
	if !num.Finite(step.Squares) {
		return mo.charge
	}
	squares, variance := 0.0, u.variance(mo.alarm)
	if drives := mo.m.Loss.Form().Drives; drives != nil {
		loss.Undrive(drives.Of(env), step.Filter.Innovations(), len(u.bias))
		step.LogDet += drives.LogDet(env, len(u.bias))
	}
	for c, v := range step.Filter.Innovations()[:len(u.bias)] {
		if last := step.Series.Row(step.Series.X, step.At+1); !num.IsMissing(last[c]) {
			squares += min(num.Square(v-u.bias[c])/variance, tuning.MostSquare)
		}
	}
	u.levels[env] = (u.levels[env] + squares/float64(len(u.bias))) / 2
	return mo.m.Calibration.Discount * (squares + step.LogDet) / 2
}

func (mo *Monitor) conclude(t *turn, s *Status) {
	t.busy = false
	copy(mo.odds, t.costs)
	leader, margin, probability := choose(mo.odds, num.Absent)
	// An environment that only fails less badly is no explanation.
	if !t.sure || probability > tuning.SureOfChange && t.levels[leader] < tuning.FittingLevel {
		if s.Changed = t.sure && leader != t.env; s.Changed {
			t.forget()
		}
		t.env, t.sure = leader, t.sure || margin > mo.charge/2
	}
	if s.Env, s.Probability = mo.names[t.env], mo.odds[t.env]; t.at == t.s.Intervals() {
		return
	}
	filter, last := &t.filters[t.env], t.s.Row(t.s.X, t.s.Intervals())
	innovations := mo.memory.Copy(filter.Innovations()[:len(t.bias)])
	for c := range innovations {
		if num.IsMissing(last[c]) {
			innovations[c] = math.NaN()
		}
	}
	left := mo.leftOf(t)
	if mo.record != nil {
		features := slices.Clone(t.features)
		mo.record(t.row, reading{slices.Clone(innovations), features}, reading{slices.Clone(left), features})
		return
	}
	if s.Unexplained = t.alarmed(mo.alarm, mo.limits, innovations); s.Unexplained {
		s.Deviating = t.deviating(innovations, func(white []float64) []float64 { return mo.surprises(filter, white) })
	}
	if t.sensors == nil {
		return
	}
	if t.sensors.expect(t.features); t.sensors.alarmed(mo.alarm.Sensors, mo.sensorLimits, left) {
		s.Unexplained, s.Deviating = true, t.sensors.deviating(left, func(white []float64) []float64 { return white })
	}
}

// leftOf returns what a readout leaves of each sensor in a turn's row, in deviations.
func (mo *Monitor) leftOf(t *turn) []float64 {
	sc := mo.builder.Scaling
	if sc.Readout == nil {
		return nil
	}
	p, left := mo.builder.Projector(), mo.memory.Take(sc.Channels)
	p.Read(sc, &t.recent, len(t.recent.Times)-1)
	for c := range left {
		left[c] = p.Score(c)
	}
	return left
}

// surprises turns errors that are whitened as a filter's innovations are into deviations of the channels.
func (mo *Monitor) surprises(filter *loss.Live, white []float64) []float64 {
	r, out := mo.m.Scaling.Readout, make([]float64, mo.m.Scaling.Channels)
	if r == nil {
		for c := range out {
			pull, precision := filter.Surprise(white, c)
			out[c] = pull / math.Sqrt(precision+1e-300)
		}
		return out
	}
	variances := make([]float64, len(out))
	for j, own := range r.Loadings {
		pull, precision := filter.Surprise(white, j)
		for c, loading := range own {
			out[c], variances[c] = out[c]+loading*pull/(precision+1e-300), variances[c]+loading*loading/(precision+1e-300)
		}
	}
	for c := range out {
		out[c] /= math.Sqrt(variances[c] + 1e-300)
	}
	return out
}

// CalibrateAlarm monitors trajectories that keep to the given environments, which may be the bands of a
// continuum. Those in unseen have dynamics that were learned without them. It returns nil if they have too few rows.
func CalibrateAlarm(m *Model, all []*series.Trajectory, envs []int, unseen map[*series.Trajectory]*model.Dynamics, continuum bool) *Alarm {
	a := calibrateAlarm(m, all, envs, unseen, continuum, 0)
	if a != nil && a.Bias > tuning.PlainBias && m.Loss.Noise().Noisy() {
		return calibrateAlarm(m, all, envs, unseen, continuum, tuning.UnitSlack)
	}
	return a
}

func calibrateAlarm(m *Model, all []*series.Trajectory, envs []int, unseen map[*series.Trajectory]*model.Dynamics, continuum bool, slack float64) *Alarm {
	sc, units, sensors, total := m.Scaling, make([][]reading, len(all)), make([][]reading, len(all)), 0
	var centre []float64
	if continuum && m.Code > 0 && !m.Arch.Offsets {
		centre = make([]float64, m.Code)
		for _, env := range envs {
			floats.AddScaled(centre, 1/float64(len(envs)), m.CodeOf(env))
		}
		envs = make([]int, len(envs))
	}
	done := make([]bool, len(all))
	for first, env := range envs {
		if done[first] {
			continue
		}
		var rows []Row
		var owners []int
		for k, more := 0, true; more && k < tuning.AlarmRows/min(len(all), tuning.AlarmUnits); k++ {
			more = false
			for i, tr := range all {
				if envs[i] == env && unseen[tr] == unseen[all[first]] && k < len(tr.Times) {
					rows = append(rows, Row{strconv.Itoa(i), tr.Times[k], tr.States[k*sc.Channels:][:sc.Channels], tr.Inputs[k*sc.Inputs:][:sc.Inputs]})
					owners, more, done[i] = append(owners, i), true, true
				}
			}
		}
		alone := m.Keep([]int{env})
		alone.Dynamics = cmp.Or(unseen[all[first]], alone.Dynamics)
		alone.Calibration.Alarm = &Alarm{Centre: centre, Slack: slack, Steadiness: 1, Scores: []float64{0}}
		mo := NewMonitor(alone, 1)
		mo.record = func(row int, r, left reading) {
			i := owners[row]
			units[i], sensors[i], total = append(units[i], r), append(sensors[i], left), total+1
		}
		mo.Observe(rows, make([]Status, len(rows)))
	}
	if total < tuning.TailRows {
		return nil
	}
	empty := func(own []reading) bool { return own == nil }
	a := newAlarm(slices.DeleteFunc(units, empty))
	if a.Centre, a.Slack = centre, slack; sc.Readout != nil {
		a.Sensors = newAlarm(slices.DeleteFunc(sensors, empty))
	}
	return a
}

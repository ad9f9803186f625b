package dynainfer

import (
	"cmp"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// DefaultFalseAlarms is the share of healthy rows that get an alarm, unless another is asked for.
const DefaultFalseAlarms = 1e-3

// Row is one sample of a trajectory that is still being recorded.
type Row struct {
	ID   string
	Time float64 // later than the trajectory's last
	// States and Inputs are in the model's order. NaN is missing, and an input then holds its last value.
	// The values of Info.Covariates follow the inputs.
	States, Inputs []float64
}

// Status is what a row says of its trajectory, given the rows before it.
type Status struct {
	Env         int // index into Model.Envs
	Probability float64
	// Changed is set on the row at which Env becomes another, and Unexplained on every row for as
	// long as no environment explains the recent ones.
	Changed, Unexplained bool
	Deviating            []int // the channels that make it Unexplained, the worst first
	// Err says why the row was skipped. The rest of the status then means nothing.
	Err error
}

// Monitor follows up to a million trajectories as their rows arrive, in memory that does not grow
// with time. It learns each one's small differences from the model as it goes. It serves one goroutine.
type Monitor struct {
	core   *predict.Monitor
	rows   []predict.Row
	status []predict.Status
}

// Monitor returns one that raises an alarm on a share of healthy rows, as the training data
// gives it. For 0 that is DefaultFalseAlarms.
func (m *Model) Monitor(falseAlarms float64) (*Monitor, error) {
	switch falseAlarms = cmp.Or(falseAlarms, DefaultFalseAlarms); {
	case !m.fitted():
		return nil, errNoModel
	case kernels.Err() != nil:
		return nil, kernels.Err()
	case !(falseAlarms > 0 && falseAlarms <= 0.25):
		return nil, fault.Setting("false-alarms", "%v is not a share of the rows above 0 and up to 0.25", falseAlarms)
	case m.core.Clock != nil:
		return nil, ErrNoLaw
	case m.core.Loss.Noise() == nil:
		return nil, fault.New(fault.ErrMismatch, "a monitor needs a model of the noise, which fields, very large states and losses other than the likelihood do not have")
	}
	return &Monitor{core: predict.NewMonitor(m.core, falseAlarms)}, nil
}

// Observe appends the status of each row to dst. Rows of different trajectories may be interleaved
// in any way, and are fastest in one call; no answer depends on that.
func (mo *Monitor) Observe(dst []Status, rows ...Row) []Status {
	mo.rows, mo.status = mo.rows[:0], mo.status[:0]
	for _, row := range rows {
		mo.rows, mo.status = append(mo.rows, predict.Row(row)), append(mo.status, predict.Status{})
	}
	mo.core.Observe(mo.rows, mo.status)
	for _, s := range mo.status {
		dst = append(dst, Status(s))
	}
	return dst
}

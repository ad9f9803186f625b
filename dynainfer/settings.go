package dynainfer

import (
	"slices"
	"strings"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/terms"
	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

// Base models: how environments share weights.
const (
	CoDAL2 = "coda-l2"
	CoDAL1 = "coda-l1"
	LEADS  = "leads"
)

// Strategies: where the labels come from.
const (
	Infer     = "infer"
	AllInOne  = "all-in-one"
	OnePerEnv = "one-per-env"
	Random    = "random"
	Oracle    = "oracle"
)

// Losses.
const (
	Likelihood = "likelihood"
	Rollout    = "rollout"
	Derivative = "derivative"
)

// Net names a family of networks.
type Net string

// The families. The default search tries all but the paper's, where they suit the data.
const (
	Poly      Net = "poly"
	Waves     Net = "waves"
	MLP       Net = "mlp"
	Clock     Net = "clock" // curves in time, for data with no law
	Reaction  Net = "reaction"
	FNO       Net = "fno"
	PaperMLP  Net = "paper-mlp"
	PaperConv Net = "paper-conv"
	PaperFNO  Net = "paper-fno"
)

// Solver names a Runge-Kutta method.
type Solver string

// The solvers.
const (
	Euler    Solver = "euler"
	Midpoint Solver = "midpoint"
	RK4      Solver = "rk4"
	RK38     Solver = "rk38"
	// Rosenbrock is linearly implicit, for stiff dynamics.
	Rosenbrock Solver = "rosenbrock"
)

// Values of Switches, Edges, Start, Optimizer and Schedule.
const (
	On            = "on"
	Off           = "off"
	Periodic      = "periodic"
	Walls         = "walls"
	StartDiscover = "discover"
	StartRandom   = "random"
	LM            = "lm"
	SOAP          = "soap"
	Adam          = "adam"
	Cosine        = "cosine"
	Flat          = "flat"
)

// NoTerms is the value of Settings.Terms that keeps the network.
const NoTerms = "none"

// None asks for zero where a setting's own zero means "choose for me".
const None = -1

// Settings controls a fit. The zero value is the default recipe: every zero
// field is chosen from the data. The JSON names are the command's flags.
//
// Rate, Schedule, Clip, Batch, Forcing and LEADS's penalties belong to first-order
// training, so any of them makes SOAP the default optimiser of the final loop.
type Settings struct {
	Envs     int    `json:"envs,omitempty"`     // number of environments
	Model    string `json:"model,omitempty"`    // base model
	Strategy string `json:"assign,omitempty"`   // where the labels come from
	Switches string `json:"switches,omitempty"` // Off keeps each trajectory in one environment
	Seed     uint64 `json:"seed,omitempty"`

	Net      Net     `json:"net,omitempty"`      // family of networks
	Width    int     `json:"width,omitempty"`    // units or channels in a hidden layer
	Degree   int     `json:"degree,omitempty"`   // of a polynomial network
	Modes    int     `json:"modes,omitempty"`    // Fourier modes along an axis
	Gain     float64 `json:"gain,omitempty"`     // multiplies the network's output
	Code     int     `json:"code,omitempty"`     // length of a CoDA code
	Solver   Solver  `json:"solver,omitempty"`   // Runge-Kutta method
	Substeps int     `json:"substeps,omitempty"` // solver steps between two samples
	Edges    string  `json:"edges,omitempty"`    // of a field's grid

	// Terms lists, with commas, the kinds of term that a law may have; see Choices. By default
	// it may have all, and under NoTerms the fit looks for no law. Nor does it under Net, Width,
	// Degree, Gain, Network, LEADS, the paper's start, or another loss or optimiser.
	Terms string `json:"terms,omitempty"`
	// MoreTerms, from equation.ParseTerms, adds the user's own to those kinds.
	MoreTerms *Equation `json:"more-terms,omitempty"`
	// Equation, from equation.Parse, is the model, in place of any search for one. Remainder
	// also tries a learned addition to it, and says in a Finding whether that was needed.
	Equation  *Equation `json:"equation,omitempty"`
	Remainder bool      `json:"remainder,omitempty"`

	// Dose lists, with commas between them, the inputs whose values are amounts that arrive at
	// once, just after their sample. INPUT:CHANNEL confines the jump to one channel.
	Dose string `json:"dose,omitempty"`

	Hidden    int  `json:"hidden,omitempty"`     // unmeasured states, or None
	TimeInput bool `json:"time-input,omitempty"` // the dynamics depend on time
	Log       bool `json:"log,omitempty"`        // model the logarithm of the states
	Unscaled  bool `json:"unscaled,omitempty"`   // keep the units of states and time

	Start     string  `json:"start,omitempty"`     // first labels: discover, or random as in the paper
	Loss      string  `json:"loss,omitempty"`      // what the final loop minimises
	Optimizer string  `json:"optimizer,omitempty"` // of the final loop
	Steps     int     `json:"steps,omitempty"`     // rounds of the final loop; no other stage takes more
	Rate      float64 `json:"rate,omitempty"`      // learning rate
	Schedule  string  `json:"schedule,omitempty"`  // of the learning rate
	Clip      float64 `json:"clip,omitempty"`      // largest gradient norm, or None
	Batch     int     `json:"batch,omitempty"`     // trajectories in a round
	Forcing   float64 `json:"forcing,omitempty"`   // teacher forcing has probability Forcing^(1+step/10)
	Prefix    int     `json:"prefix,omitempty"`    // samples that a forecast starts from by default

	OwnPenalty      float64 `json:"own-penalty,omitempty"`      // LEADS λ
	SpectralPenalty float64 `json:"spectral-penalty,omitempty"` // LEADS κ
	InitScale       float64 `json:"init-scale,omitempty"`       // LEADS s
	HyperPenalty    float64 `json:"hyper-penalty,omitempty"`    // CoDA l_m
	CodePenalty     float64 `json:"code-penalty,omitempty"`     // CoDA l_c

	// Holdout is the share of trajectories that an extra fit leaves out, to
	// fill Result.Holdout.
	Holdout float64 `json:"holdout,omitempty"`

	// Network replaces the built-in networks.
	Network Network `json:"-"`
	// Rule replaces the assignment rule of the final loop.
	Rule Rule `json:"-"`
	// NewOptimizer replaces the optimiser of the final loop.
	NewOptimizer func(params []nn.Param) nn.Optimizer `json:"-"`

	// MaxTime cuts the fit short once four fifths of it have passed, and ends training
	// at 95%; labelling the data follows. A fit that is cut says so in a Finding, and is
	// the only kind in which one seed may give different results.
	MaxTime time.Duration `json:"-"`
	// Threads limits the goroutines; 0 takes one for each physical core.
	Threads int `json:"-"`
	// Progress is called often, from the goroutine that called Fit.
	Progress func(Progress) `json:"-"`
	// Checkpoint is given the fit's state every 5 s (less often where that
	// would take over 2% of the time) and when the context is cancelled. Its
	// error ends the fit.
	Checkpoint func(Arrays) error `json:"-"`
	// Resume continues from a checkpoint of the same data and settings.
	Resume Arrays `json:"-"`
}

// Network builds a user's own vector field. It maps in channels (the states,
// then the inputs) to the rates of out states, in scaled units unless
// Settings.Unscaled is set.
type Network func(in, out int, grid []int) nn.Layer

// Rule picks a trajectory's environment from its loss under each one. A
// diverged rollout has loss +Inf.
type Rule func(current int, losses []float64) int

// Progress says how far a fit has come.
type Progress struct {
	Stage    string
	Fraction float64 // estimated share of the whole fit that is done; never falls
	Envs     int
	Loss     float64
}

// Choices returns the values that a text setting accepts, by its JSON name, and
// the presets for "preset".
func Choices(setting string) []string {
	return map[string][]string{
		"preset":    {"paper-lv", "paper-gs", "paper-ns"},
		"model":     {CoDAL2, CoDAL1, LEADS},
		"assign":    {Infer, AllInOne, OnePerEnv, Random, Oracle},
		"net":       append(model.Names(), model.ClockName),
		"terms":     append(slices.Clone(terms.Kinds), NoTerms),
		"solver":    num.Map(model.Solvers, func(m *ode.Tableau) string { return m.Name }),
		"switches":  {On, Off},
		"edges":     {Periodic, Walls},
		"start":     {StartDiscover, StartRandom},
		"loss":      {Likelihood, Rollout, Derivative},
		"optimizer": {LM, SOAP, Adam},
		"schedule":  {Cosine, Flat},
	}[setting]
}

func checkChoice(name, value string) error {
	if value == "" || slices.Contains(Choices(name), value) {
		return nil
	}
	return fault.Setting(name, "%q is not one of %s", value, strings.Join(Choices(name), ", "))
}

// Validate reports the first setting that is impossible whatever the data.
func (s *Settings) Validate() error {
	for _, text := range [][2]string{
		{"model", s.Model}, {"assign", s.Strategy}, {"net", string(s.Net)}, {"solver", string(s.Solver)}, {"edges", s.Edges}, {"switches", s.Switches},
		{"start", s.Start}, {"loss", s.Loss}, {"optimizer", s.Optimizer}, {"schedule", s.Schedule},
	} {
		if err := checkChoice(text[0], text[1]); err != nil {
			return err
		}
	}
	for _, n := range []struct {
		name             string
		value, low, high float64
	}{
		{"envs", float64(s.Envs), 0, MaxEnvs}, {"width", float64(s.Width), 0, 1024}, {"degree", float64(s.Degree), 0, 6},
		{"modes", float64(s.Modes), 0, 64}, {"code", float64(s.Code), 0, 16}, {"substeps", float64(s.Substeps), 0, maxSubsteps},
		{"hidden", float64(s.Hidden), None, 8}, {"steps", float64(s.Steps), 0, 1e9}, {"batch", float64(s.Batch), 0, MaxTrajectories},
		{"prefix", float64(s.Prefix), 0, MaxSamples}, {"threads", float64(s.Threads), 0, 1 << 16},
		{"gain", s.Gain, 0, 1e9}, {"rate", s.Rate, 0, 1e9}, {"clip", s.Clip, None, 1e30}, {"forcing", s.Forcing, 0, 1},
		{"own-penalty", s.OwnPenalty, 0, 1e9}, {"spectral-penalty", s.SpectralPenalty, 0, 1e9}, {"init-scale", s.InitScale, 0, 1e9},
		{"hyper-penalty", s.HyperPenalty, 0, 1e9}, {"code-penalty", s.CodePenalty, 0, 1e9},
		{"holdout", s.Holdout, 0, 0.9}, {"max-time", s.MaxTime.Seconds(), 0, 1e9},
	} {
		if !(n.value >= n.low && n.value <= n.high) {
			return fault.Setting(n.name, "%v is outside %v to %v", n.value, max(n.low, 0), n.high)
		}
	}
	for _, kind := range s.termKinds() {
		if err := checkChoice("terms", kind); err != nil {
			return err
		}
	}
	if s.Optimizer == LM && s.Loss != "" && s.Loss != Likelihood {
		return fault.Setting("optimizer", "lm works only with the likelihood loss")
	}
	return nil
}

const maxSubsteps = 1000

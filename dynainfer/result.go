package dynainfer

// Result is what Fit and Adapt return.
type Result struct {
	Model       *Model
	Assignments []Assignment // in the order of the data
	// Segments holds those of each trajectory that changes environment, by its position.
	Segments map[int][]Segment

	// TrainMSE is the error of forecasts for the training trajectories from
	// their starts, in the data's units.
	TrainMSE float64
	ARI      *float64 // nil unless the data has labels
	Seconds  float64
	Stopped  Stop

	Trials   []Trial    // the networks that were compared
	Evidence []Evidence // by falling count; empty if no count was searched for
	// Counts holds, for each number of environments, the share of resampled data sets that
	// prefer it. That of the number found is the result's stability.
	Counts  map[int]float64
	History []Step
	Moves   []Snapshot
	// Codes places each trajectory in the model's code space. It is nil under LEADS
	// and the paper's start, and a row is nil outside the sample that was trained on.
	Codes [][]float64
	// Parameters holds, by position in the data, what single trajectories say of the
	// parameters in which an equation's environments differ. Like Codes, it covers a sample.
	Parameters map[int]Table[Estimate]
	Suspects   []Suspect
	Findings   []Finding
	Holdout    *Holdout
}

// Stop says why a fit ended.
type Stop string

// The reasons.
const (
	// Converged means that no label moved, and the last update gained next to nothing.
	Converged Stop = "converged"
	// StoppedBySteps means that the final loop took all its steps.
	StoppedBySteps Stop = "steps"
	// StoppedByTime means that Settings.MaxTime cut the fit short.
	StoppedByTime Stop = "max-time"
)

// Assignment is a trajectory's environment.
type Assignment struct {
	Env int // index into Model.Envs
	// Loss is the mean squared error that the assignment minimised, in the
	// model's scaled units. It is +Inf if every environment diverged.
	Loss float64
	// Margin is the log-likelihood lead over the runner-up: 0 with a single
	// environment, and negative where a pin, group or strategy overrode it.
	Margin      float64
	Probability float64 // that Env is the right one of the model's environments
	Unexplained bool    // no environment fits as the training data did
	Switches    bool    // it changes environment, and Env is the one that covers most of it
}

// Segment is a part of a trajectory under one environment. It counts in samples.
type Segment struct {
	From, To    int // its first sample, and the one after its last
	Env         int
	Probability float64 // that Env is right for it
	// Earliest and Latest bound From, with a probability of 95%.
	Earliest, Latest int
}

// Trial is a network that was tried, and its error on stretches held out of the
// training trajectories (scaled units).
type Trial struct {
	Network string  `json:"network"`
	Error   float64 `json:"error"`
	Chosen  bool    `json:"chosen"`
}

// Evidence is the score of one number of environments. Lower is better.
type Evidence struct {
	Envs  int     `json:"envs"`
	Score float64 `json:"score"`
}

// Step is one line of a fit's history. Long stages record every few steps.
type Step struct {
	Stage     string
	Step      int // counted over the whole fit
	Envs      int
	Loss      float64 // mean squared error, scaled units
	Objective float64 // comparable only within one stretch of a stage
	Moved     int     // labels of the first 256 trajectories that changed since the line before
}

// Snapshot holds the labels of the first trajectories at one step. Labels are
// numbered as they were then, and -1 is outside the discovery sample.
type Snapshot struct {
	Step   int
	Labels []int
}

// Suspect is a measured value that the fit treats as an outlier.
type Suspect struct {
	Trajectory int     `json:"trajectory"` // position in the data
	Sample     int     `json:"sample"`
	Channel    int     `json:"channel"`
	Value      float64 `json:"value"`
	Expected   float64 `json:"expected"`
}

// Finding is a plain sentence that the user should read before trusting a fit.
type Finding struct {
	// Kind is "max-time", "by-shape", "regimes", "unstable", "continuum", "scatter", "outliers", "hidden-state",
	// "offsets", "drift", "delay", "dose", "late-input", "no-skill",
	// "remainder", "no-remainder", "starts-predict-labels", "switching", "out-of-range" or "unexplained".
	Kind         string `json:"kind"`
	Text         string `json:"text"`
	Trajectories []int  `json:"trajectories,omitempty"` // positions in the data
}

// Holdout scores forecasts for trajectories that the fit did not see, from
// their first third, over the rest.
type Holdout struct {
	Trajectories int     `json:"trajectories"`
	MSE          float64 `json:"mse"`
	AllInOneMSE  float64 `json:"all_in_one_mse"` // the same network with one environment
	LastValueMSE float64 `json:"last_value_mse"`
}

// Info describes a model.
type Info struct {
	Settings Settings // as resolved: what was chosen is filled in
	Network  string   // the architecture in a few words
	// ByShape says that no law forecast as well as curves in time do, and that the
	// environments are groups of like curves.
	ByShape    bool
	Weights    int
	Channels   []string
	Inputs     []string
	Covariates []string // attributes that the user's equations read
	Grid       []int
	Hidden     int         // unmeasured states
	Step       float64     // typical time between samples of the training data, in its units
	Prefix     int         // samples that a forecast starts from by default
	Noise      []float64   // deviation of measurement noise in each channel, in the data's units (relative under Log); nil for clean data
	Codes      [][]float64 // of each environment; nil under LEADS
	// Logarithmic says of each channel whether the model takes its logarithm, at least of large values.
	Logarithmic []bool
}

// Query says what to assign, forecast or evaluate. The zero value is a good
// default for each.
type Query struct {
	// Prefix is the number of leading samples to look at, not counting those in which
	// nothing was measured. By default Assign uses all, and Forecast and Evaluate as
	// many values as Info.Prefix full samples have.
	Prefix int
	// Until, if set, ends forecasts at that time and not at the trajectory's
	// last. Times past the data continue at its typical spacing.
	Until *float64
	// Env forces the environment with this name.
	Env string
	// Band is the share of samples, such as 0.9, that forecast bands should
	// cover. With 0 no bands are made.
	Band float64
	// Cell is the width of a field's cells, where the model's have 1. By default data on another
	// grid has cells of that size or covers the model's domain, as its first samples show.
	Cell    float64
	Threads int
}

// Forecast is a predicted trajectory, from its first time on, in the data's units.
type Forecast struct {
	Assignment
	Times        []float64
	States       []float64 // [time, channel, grid...]
	Lower, Upper []float64 // laid out as States, if a band was asked for
	// OutOfRange is set if the forecast leaves the range of the training data.
	// It is held within a quarter of that range beyond it if it would run away to
	// ten times the range, or if the model fits only roughly.
	OutOfRange bool
}

// Scores measures forecasts against the data, in its units.
type Scores struct {
	Prefix       int      `json:"prefix"`
	MSE          float64  `json:"mse"`              // of rollouts from the start, over all samples
	MAPE         float64  `json:"mape"`             // per cent
	AfterMSE     float64  `json:"mse_after_prefix"` // of Forecast; 0 if no sample follows the prefix
	LastValueMSE float64  `json:"mse_last_value"`   // after the prefix
	ARI          *float64 `json:"ari,omitempty"`
	OutOfRange   int      `json:"out_of_range"` // forecasts that left the training range
	Unexplained  int      `json:"unexplained"`
}

// Arrays is a model's or a fit's state, by name.
type Arrays map[string]Array

// Array is a row-major array. Data is a []float32, []float64, []int64 or []uint8.
type Array struct {
	Shape []int
	Data  any
}

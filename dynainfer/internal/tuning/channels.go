package tuning

// FewChannels is the most that get a full covariance and every product of two. A step of
// Levenberg-Marquardt costs their fifth power, even for a linear network.
const FewChannels = 12

// ManyStateBudget fills the lanes twice. Each further state costs time, and adds no need for more samples.
var ManyStateBudget = Budget{Values: 60_000, Fewest: 64, Most: 192}

// Many states.
const (
	MostDenseVariables = 64  // beyond this, a weight for each pair is more than a sample fixes
	CrossInformation   = 0.1 // of a step's squared slopes, which other channels hold where it changes the state by a third
	DiagonalSlack      = 0.3 // the least τ, times σ; with a lower gain the filter is near to losing a chaotic track
	ManyStateSlack     = 0.7 // times σ: a diagonal filter takes the growth of chaos for the model's error

	QuasiNewtonSteps = 15   // on one set of gains and curvatures; both are stale by then
	CurvatureProbes  = 24   // give each curvature to about 30%
	StepHalvings     = 12   // after which a direction is useless
	LeastDescent     = 1e-7 // of the squares: the rounding of float32
	IdleShare        = 0.02 // of the gain that counts as converged, below which two steps end an update
	ShortestPiece    = 60   // intervals of a long track that get a lane; each fresh start loses about three
)

// The search for couplings.
const (
	MostCouplings     = 14   // terms of one rate; more neighbours than that make a dense system
	MostRateWeights   = 32   // with the divisors of its terms
	CouplingKnots     = 2400 // show a term that has a hundredth of a rate's noise
	CouplingShortlist = 6    // products that are solved in full, for each term that is added
	CouplingCharge    = 8    // in deviance, on top of what the best of the candidates gains by chance
	SaturationCharge  = 4    // in deviance, for the slope and the shift of a tanh
	LeastCoupling     = 1e-3 // of a rate's variance, which is about the error of the trapezoid rule
)

// The readout. Eigenvalues are in units of the noise.
const (
	ReadoutRows       = 6000 // fix a loading to about 1% of the noise
	ReadoutRounds     = 4    // of finding the noise and the components; a third changes little
	AboveNoise        = 1.5  // times the largest eigenvalue that noise gives; its levels are only estimates
	LeastComponent    = 1e-4 // of the variance: a hundredth of the data's deviation
	FewComponents     = 8    // more are mostly curvature, or the sensors' own offsets,
	ReadoutLeftover   = 0.01 // and are left out up to this share of the variance
	PlainComponent    = 10   // which the first must pass, or the noise may be dynamics that are too fast to see
	WhiteRemainder    = 0.3  // correlation from sample to sample, above which what is left has dynamics
	LeastRemainder    = 1e-6 // variance of a sensor's noise, so that clean data has a floor
	SensorSpike       = 5    // deviations from what the other sensors say; noise passes it once in two million
	CheckedShare      = 0.1  // of a sensor's noise that must lie outside the states for others to check it
	UnknownState      = 20   // times its usual variance: the sensors of a row leave a state too open to count as measured
	SpikesOneIn       = 10   // of a row's values at most; more are a state that the readout lacks
	SpikeMedians      = 7.4  // of what is left, which is five deviations
	WidestState       = 30   // deviations; a larger value would make a component by itself
	RangeTrajectories = 256  // on which components and their ranges are measured
	StrayRemainder    = 4    // mean square of what the states leave, beyond which sensors follow another readout
)

// The curves of a readout.
const (
	HighestCurve     = 3   // degree, which a sensor that saturates on both sides needs
	MostCurvedStates = 7   // whose cubic has
	MostCurveTerms   = 120 // this many terms
	RowsPerCurveTerm = 20  // or the curves would fit a part of the noise
	StraightShare    = 0.7 // of the variance, without which the states are no map of the rest
	FactorRounds     = 6   // each about halves a curved sensor's say in the states
	PlainlyQuieter   = 0.9 // ratio of noise levels; the most terms that are allowed gain less by chance
	CurveReach       = 6   // deviations, beyond which a polynomial is held level
	CurvePasses      = 2   // a curve is a small part of a row, so each gains a digit
)

// Folds overstate the error in the weights by a third, which is the safe side for an alarm.
const Folds = 4

// CrossFitting starts next to its optimum.
var CrossFitting = Effort{Stage: "polish", Share: 0.01, Steps: 2, Tolerance: 5e-4}

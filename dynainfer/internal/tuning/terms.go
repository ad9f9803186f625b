package tuning

// The prior of an equation, whose weights are relative changes of its parameters.
const (
	ParameterPrecision   = 0.01  // moves an estimate that is known to 30% by under 1% of its error
	DifferencePrecision  = 0.1   // likewise for how environments differ
	LeastDifference      = 0.02  // of weights along a code, so that an unused entry can still grow
	SolverNoise          = 0.005 // of σ: a step's error that adds up to little over a whole series
	MostEquationSubsteps = 16    // an equation fixes the path between samples, and its steps are cheap
)

// The library of terms. Charges are in deviance.
const (
	MostLawVariables = 10    // beyond this even the quadratic terms cost more than the fit
	LibraryColumns   = 900   // for all rates together; the rarest terms make way
	MostLawEnvs      = 10    // the largest are enough to tell a form, and what differs in it
	LawWork          = 6e8   // multiply-adds of one linearisation; further tracks are left out
	LawRidge         = 1e-10 // of a column's square: terms that cancel further would not survive float32

	ProductCharge  = 1.5 // for each factor after the first
	FunctionCharge = 3   // of a sine, a logarithm or the like, which has a handful of rivals
	RareCharge     = 6   // of a form that few laws have
	OwnCharge      = 4   // for each environment with a value of its own: noise passes it once in 400

	NarrowestAngle = 0.5   // radians, below which a sine is a polynomial,
	WidestAngle    = 300   // and beyond which the variable is no angle
	NearestPole    = 1e3   // times the least value; over a wider range 1/x is one spike
	StrayShare     = 0.003 // of the values, which noise may put on the far side of a pole
	LargestPower   = 25    // of e, well within float32
)

// The search for a law.
const (
	MostRateTerms  = 7    // a longer sum is an approximation, and no law
	BeamWidth      = 8    // supports of each size; greedy choice alone ends in approximations
	Shortlist      = 10   // additions to a support that are solved in full
	BeamPatience   = 3    // sizes past the best, since a term can have three columns
	Parsimony      = 15   // divides the evidence for a second proposal, which has only the plain terms
	LawRounds      = 5    // of linearising; inner constants can take three to settle
	LawRecounts    = 2    // rounds in which a law that fits badly may blame the labels
	LongestTangent = 1.2  // of an inner weight: a little more than from one start to the next
	PlainRatio     = 1.3  // of promised squares, within which a plain law may win once it is refitted
	InnerRounds    = 5    // of following inner constants on one linearisation,
	SettledInner   = 0.03 // until a step's square, its error, is a thousandth
	LawEvidence    = 40   // independent values where errors are the model's: a term must gain a fifth
	RivalMargin    = 6    // deviance, or odds of 20 to 1
	MostRivals     = 3    // of one rate; more are no use to a reader

	VisibleFloor    = 0.1   // of the errors' variance, above which rounding is a part of them
	PlainResolution = 0.03  // of a change: about the error of a tangent between two points of a grid
	LawSlack        = 0.6   // times σ; with more error of its own, a model is not the truth
	LawResolution   = 3e-4  // of a change: the rounding of float32, and of data that was simulated
	ExactLaw        = 1e-3  // of a change; with a larger error that is not noise, a law is false
	LawShortfall    = 80    // deviance for each state, or each further environment, that a network can gain on a true law, by fitting noise
	LawOutliers     = 0.003 // of the values, which may lie near enough to the threshold to change sides
	FloorRatio      = 4     // of squares; where a term is missing from clean data, richer models gain far more
	HopefulRatio    = 0.7   // of a rough network's squares, which a proposal must promise

	NegligibleTerm = 0.01 // of the largest in a field's rate; a polynomial's spare terms are below it

	MostIndividuals = 100_000 // trajectories with parameters of their own; each costs a few times its label
	ScatterCharge   = 2       // deviance for each parameter of each trajectory: twice what noise gives
	OverDispersion  = 2.5     // deviations by which trajectories must disagree to widen an interval
	NarrowestMargin = 1e-4    // what the solver and float32 leave of a weight, however clean the data
	WidestMargin    = 20      // the prior's own, where the data says nothing of a weight
	NewDifference   = 2       // margins from a common value, by which a new environment frees it
)

// Refitting takes a proposed law to its optimum. Outliers wait until it is near, since
// many may only have been the network's errors.
var Refitting = Effort{Stage: "polish", Share: 0.05, Steps: 15, Tolerance: 1e-3, Settling: Settling{Noise: true, Outliers: true, Patience: 2, Slack: final.Slack}}

// The start of a stated equation.
const (
	Draws            = 48   // of first values; a fifth of them usually reach the best optimum
	DrawSteps        = 25   // in logarithms, and as many without
	DifferencePoints = 256  // eight for each of the most parameters
	NoisyReach       = 3    // intervals of a difference, which then has a third of the noise
	SameOptimum      = 1e-3 // ratio of squares, less 1, at which two draws have met
	TiedOptimum      = 0.05 // and within which differences are too rough to choose
	BoundMargin      = 0.1  // of the room, which a start keeps from a bound
	TiePrecision     = 25   // keeps weights within a fifth of where they were linearised, unless the data insists
	StatedStarts     = 3    // optima that get a real fit

	ShootingTracks    = 12   // each adds unknown starts, and little to a pooled fit
	ShootingSubsteps  = 8    // since a fast phase is often over between two samples
	ShortestShot      = 8    // intervals, below which a head says too little
	HeadShare         = 0.25 // of a track: about a period of the fastest that 100 samples show well
	ScreeningSteps    = 6    // after which good draws are plainly ahead,
	ShootingFinalists = 8    // and only so many go on
)

// Pooling fits an equation to all environments at once, from a rough start.
var Pooling = Effort{Stage: "soft start", Share: 0.03, Steps: 15, Tolerance: 1e-2, Settling: Settling{Noise: true, Slack: first.Slack, Patience: first.Patience}}

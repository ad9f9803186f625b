// Package tuning is the one table of the numbers that the defaults rest on, each with its
// reason. Unless it says otherwise, a size is in scaled units, where a channel has unit
// variance, and a share of a "change" is one of a value's typical change between knots.
package tuning

// Scaling and knots.
const (
	ScalingValues       = 1 << 17 // enough to fix a mean and a variance to under 1%
	ScalingTrajectories = 8       // so that a few large fields do not set the time step alone
	WildShare           = 0.02    // of the values at each end, which may be gross errors
	WildReach           = 2       // times the range of the rest, beyond which they are clipped
	WildChange          = 3       // a larger change is a spike or a jump, and counts as this
	WildValue           = 1e4     // deviations, which no dynamics reach
	PileRatio           = 5       // times the commonest inner value: more than rounding or a plateau gives
	BelowZero           = 0.005   // of the range, by which noise may cross
	NearZero            = 0.1     // of the range: data that comes this near and never crosses, cannot
	LeastChange         = 0.02    // keeps the unit of time finite where nothing moves
	MostChange          = 2       // beyond this, samples are unrelated and no rate shows

	DenseSamples   = 150  // longer series are thinned, since close samples add only noise to a rate
	ThinnedSamples = 100  // toward this length
	ThinnedChange  = 0.25 // while one step changes a value by less, which one solver step follows
	LongestStep    = 1.6  // typical steps; jitter stays whole, and a missing sample is divided
	LongGapPieces  = 4    // bounds the knots that very uneven sampling costs
	LongestBridge  = 100  // steps, after which the two sides of a gap say nothing of each other
)

// How the data was taken.
const (
	EvenTimes = 1e-3 // of a step, which times that were rounded for a file stay within
	MapChange = 0.6  // samples that are closer than this trace out a flow
	AngleEnds = 0.08 // of a turn, within which values come to its ends, or noise takes them past
	WrapRatio = 4    // wraps for each jump halfway round, which a missing sample may make

	LonePulses  = 0.9  // of an input's nonzero samples; a few doses follow each other
	DoseShare   = 1e-3 // of an interval, in which the dynamics do next to nothing
	LargestJump = 3    // deviations, so that a gain is near 1

	TimingTrajectories = 16  // on which lags are compared,
	TimingIntervals    = 600 // with so many intervals of each
	MostTimedInputs    = 8   // since each has a regression on all the others
	LongestLag         = 100 // samples
	TimingCharge       = 4   // in deviance, for each trajectory

	OffsetShare = 0.25 // of a channel's variance; less between trajectories leaves offsets little to explain
	FirstReturn = 0.3  // of a drift, in typical rates: it is slower than the dynamics
	DriftSteps  = 5    // of its variance, that a drift has gathered by the start
	LeastMotion = 0.01 // share of the variance within trajectories, below which its estimate is too rough
	OffsetError = 1.5  // ratio of errors, by which a code of its own may beat an offset
)

// Delayed states.
const (
	LongestDelay  = 40  // knots
	DelayShare    = 0.5 // of a rate's unexplained squares, that a past may leave
	ShortestDelay = 2   // knots; a shorter one is a derivative
	MemoryStates  = 6   // which follow a past of a cycle and a half
	MemorySteps   = 9   // of the solver in one delay keep those stable, even at half that delay
)

// Stiff dynamics.
const (
	UnevenGaps         = 100 // ratio of long gaps to short; explicit steps can bridge less
	MostImplicitStates = 12  // the derivatives of an implicit step grow with their fourth power
	Lengthenings       = 40  // each by a fifth of a decade, over the eight that float32 can span
	PlainDeparture     = 0.5 // from the start, which noise does not give
	ImplicitCost       = 4   // explicit steps that cost as much as one
)

// The networks that are tried.
const (
	ChangePerSubstep      = 0.5    // over which RK4 stays within about 1e-4
	MostFirstSubsteps     = 4      // noise also counts as change, so more must be earned
	MostSubsteps          = 8      // beyond this the samples no longer fix the path between them
	MostTerms             = 1500   // of a cubic; more than a sample of trajectories can fix
	MostQuadraticTerms    = 10_000 // a quadratic is often the truth, and its prior is sparse
	MostRaisedTerms       = 400    // of a quintic, which goes wrong quickly beyond the data
	HighestDegree         = 5      // higher ones gain less than an MLP
	FirstWidth            = 16     // fits smooth rates of a few variables to about 1e-3
	VariablesPerWidth     = 12     // each further dozen gets as many units again
	Widest                = 64     // the paper's own
	LongestCode           = 6      // few systems differ in more constants
	MostHidden            = 2      // each takes a derivative of the data, and a third is all noise
	MostPeriodicVariables = 64     // a periodogram for each costs more than it finds
	SlowestWave           = 3      // radians over a variable's range; a cubic covers slower ones
	FastestWave           = 150    // about four samples a turn on the densest data
	PeriodogramIntervals  = 800    // enough to tell the peak
)

// The prior, as precisions.
const (
	SharedPrecision = 1    // a typical rate is 1
	HyperPrecision  = 1000 // stiff, or a code would memorise its trajectory's start
	OwnPrecision    = 10   // an environment departs from the shared weights by a part of them
	TypicalRow      = 0.1  // of the hypernetwork, where sparse priors match the Gaussian one
	SmallWeight     = 0.01 // below which sparse priors stop pulling harder
	HyperStart      = 0.02 // near the prior's deviation, so that all environments start alike
	DescentPrior    = 1.5  // first-order training stops short, so its prior is a little stronger
	WarmingPenalty  = 1e3  // on the one code that all share while warming up, which keeps it near zero
)

// Noise and the estimates of the true states.
const (
	VagueVariance    = 4          // ties an unmeasured cell loosely to its last estimate
	GuessVariance    = 0.5        // and a hidden one to the derivative, which fixes its meaning
	LevelVariance    = 1          // an offset may be as large as all that the data does
	HiddenRange      = 5          // nominal, for a derivative in units of a typical rate
	SlopeNoise       = 0.1        // of a step; more noise needs a wider window for that derivative
	LeastVariance    = 1e-10      // below this, float32 rounding would count as evidence
	UnknownNoise     = 0.01       // where series are too short for fourth differences
	LeastFirstNoise  = 1e-4       // levels rise faster than they fall
	NoiseCeiling     = 2          // times the model-free estimate
	UntrainedError   = 0.316      // of a change: a tenth of its variance
	ShortestInterval = 0.05       // of a typical one, for the model's error; zero would be singular
	WidestErrorRatio = 100        // one channel far surer than the rest would leave them no say
	FastestLevelFall = 0.1        // bounds on one fixed-point step of a variance,
	FastestLevelRise = 20         // which overshoots while the model still changes
	SettledLevels    = 0.05       // a log ratio at which the levels count as converged
	LongestMove      = 1          // of an estimate in one step, beyond which no linearisation holds
	SettledMove      = 0.02       // its square, the error of the linearisation, is below any noise
	CleanNoise       = 0.005      // below this, smoothing gains less than it costs
	OtherNoise       = 2          // ratio of variances, well beyond what a few trajectories estimate them to
	RoughError       = 0.03       // of a change; beyond it the model's error shows in a forecast
	LostSlack        = 0.14       // times σ: twice the variance of the slack that the search leaves
	RoughSlack       = 0.3        // times σ: three times the slack that noise alone leaves
	ShapeCells       = 32         // of a track are enough to tell how noise grows with the value
	ShapeCharge      = 12         // in deviance, which chance passes less than once in a thousand times,
	ShapeGain        = 0.03       // and for each value, or a model's own error would pass for a shape
	FewestScales     = 8          // tracks, whose quartiles then mean something
	LeastSpread      = 0.25       // of log variances: sensors within a quarter of each other are alike
	SpreadOverChance = 3          // times what sampling gives, which the quartiles of eight seldom pass
	WidestScale      = 7          // log variance: thirty times noisier or quieter than usual
	CodeNudge        = 1.0 / 128  // errors are nearly linear in a code, so rounding sets this
	WeightNudge      = 1.0 / 2048 // the square root of float32's precision
)

// Shares are those of a variance that may be in proportion to the squared value. Each leaves
// the constant part about a fifth of the one before.
var Shares = [...]float64{0, 0.8, 0.96, 0.992, 0.9985, 0.9997}

// Outliers.
const (
	OutlierScore      = 4.0     // deviations; Gaussian noise passes it once in 16,000 values
	OutlierSize       = 0.05    // smaller ones do no harm, however clean the data
	OutlierKnots      = 6       // in a shorter series, one cannot be told from other dynamics
	FalseAlarms       = 0.01    // share of clean fits that list any; the other findings need their part of 5%
	MostOutliers      = 0.1     // of a series; with more it is unexplained, not spiky
	DismissedVariance = 1e4     // fifty deviations of the data itself
	EstimateDoubt     = 1.15    // an estimate from its neighbours adds about this to a cell's variance
	MostExcess        = 100     // times its square: by then it has no weight at all
	SpikeQuantile     = 0.7     // of a series' changes, which a running median leaves at a peak,
	SpikeChanges      = 1.5     // and the multiple of it that only a spike passes
	SteepestStart     = 10      // ratio of the first change to the second, in a transient
	SpikeShare        = 1.0 / 3 // of its error, by which a true spike leaves its neighbours' line
)

// Levenberg-Marquardt. Damping is relative to the curvature.
const (
	FirstDamping   = 1e-3  // Marquardt's own
	EvenDamping    = 1e-3  // share of the mean curvature, for parameters that have none yet
	DampingFall    = 5     // after a step that helps
	DampingRise    = 6     // after one that does not, doubling each time (Nielsen 1999)
	LeastDamping   = 1e-13 // the rounding of float64 sums
	MostDamping    = 1e3   // the step is then too short to matter
	SingleDamping  = 1e-6  // ten times the rounding of float32 sums
	StillLearning  = 0.02  // of the values, gained in one step
	LongPromise    = 0.5   // of the squares: a step that promises more is far from linear,
	KeptPromise    = 0.1   // and must keep this share of its promise
	CheapStep      = 1.5e8 // multiply-adds; a costlier step must gain more to earn another
	AffordableStep = 1.5e9 // about where SOAP reaches the same error sooner
	PossibleStep   = 1e12  // half a minute, for those who insist

)

// First-order training.
const (
	Clip             = 1    // a gradient is longer only where a rollout runs away
	PiecesPerStep    = 256  // fills the lanes, and keeps SOAP's statistics steady
	CycleGain        = 0.2  // log ratio of errors, below which a doubled cycle is not worth it
	UndecidedRatio   = 0.3  // of a track's squares under its label to those under another
	SittingOutOneIn  = 10   // of the tracks at most, which the network hardly misses
	SettlingSteps    = 6    // on the noise levels after such training
	CodeSteps        = 3    // of Gauss-Newton, for a code alone
	FinalRate        = 1e-3 // the paper's
	Bursts           = 5    // of gentle steps in the final loop; labels have settled by then
	FinalGain        = 1e-3 // of the summed squares, below which the final loop has converged
	FinalShare       = 0.97 // of the remaining progress; labelling takes the rest
	AdaptationEpochs = 2000 // the paper's
)

// The search among networks.
const (
	ShortestValidated = 4    // intervals: a start, a stretch to hold out, and some to spare
	HeldOutOneIn      = 6    // long enough to forecast, and short enough to bridge
	LongestHeldOut    = 10   // beyond this, chaos and not the network sets the error
	UnseenOneIn       = 4    // of the tracks, which large networks do not train on,
	FewestForUnseen   = 12   // if that leaves three to compare by
	UnseenHorizon     = 2    // intervals: one would reward smoothing the noise
	WorstError        = 4    // no better than guessing is as bad as it gets,
	LeastError        = 1e-9 // and rounding as good

	ExactForLabels    = 1e-3 // of a change: no other form could separate closer environments
	GoodForLabels     = 1e-2 // nor a larger network
	ExactForForecasts = 2e-4 // the same for forecasts, whose errors add up over many steps
	GoodForForecasts  = 2e-3

	NetworkGain     = 0.8  // ratio of errors that is more than luck in training
	SubstepGain     = 0.5  // further training alone gains something, so finer steps must gain more
	HiddenGain      = 0.7  // a hidden state makes forecasts need a longer prefix, so it must earn more
	LostError       = 0.05 // of the variance, in forecasts to the end,
	StrayRatio      = 4    // and so many times another network's
	WorstMeanRatio  = 1.5  // a winner on typical stretches must not fail badly on a few
	RunnerUp        = 1.5  // log ratio of errors that sharing the codes may yet reverse
	Hopeless        = 3    // log ratio of errors that no growth makes up
	White           = 0.4  // whiteness above which a richer network would only fit noise
	ParameterCharge = 3    // deviance: between Akaike's 2 and the Bayesian criterion
	LeastExtra      = 10   // parameters, so that a tie never goes to the later candidate
	CubicCharge     = 3    // such terms are the first to go wrong beyond the data
	SolverShare     = 0.03 // of the squares, above which the solver's error is worth a trial
)

// Counting environments.
const (
	Resolution       = 0.003   // of a change: smaller errors count as none, so rates 1% apart still differ
	LeastNoise       = 0.03    // of a change: smaller errors are the model's, however white they look
	LeastEvidence    = 6       // independent values that a trajectory is worth at least
	EvidencePerFrame = 256     // over more points, a bias far below the noise would count as evidence
	CountCharge      = 2       // times the Bayesian criterion's; the model's error makes it optimistic
	MergedShare      = 2.0 / 3 // of the labels stay at each level, so that the quadratics still hold
	CleanDiscount    = 0.3     // below this the errors are the model's
	CostJump         = 3       // from one merge to the next, which marks a true boundary on clean data
	FewLabels        = 8       // from here on, each count gets a level of its own
	Repairs          = 2       // rounds of the paper's loop at each level; a third moves nothing
	DoubtfulGap      = 400     // in the score; a network's own error has bought labels with less
	DoubtfulShare    = 1.5     // of the independent values: more would take a fivefold error
	LoneTracks       = 2       // so few can bend the shared weights to themselves, whatever the gap
	MostAbsorbed     = 4       // lone trajectories; more mean that the model is wrong
	AbsorbTries      = 3       // the cheapest merges; later ones never won

	Resamples   = 200 // which give a share to within 0.03
	StableShare = 0.8 // of them must find the count, or a finding says so

	CodeResolution     = 0.005 // of the codes' whole spread, since the network's error shows in them
	MixtureIterations  = 25    // the score has settled to a few hundredths by then
	DistinctSize       = 3.5   // mean members of groups that are not slices of a continuum,
	DistinctDistance   = 6     // and their distance in deviations; slices lie about four apart
	FewestBands        = 4     // a spread that fewer labels cover is scatter within one environment
	MostBands          = 10    // into which a continuum is cut; more are no use to a reader
	NeighbourAgreement = 0.8   // of the way from chance to always

	RoamingCode  = 3 // of new environments, which may differ in a way of their own
	OffsetsWorth = 4 // parameters in each environment, which offsets must pay for
)

// Budget bounds a sample. Discovery costs about the square of the trajectories, and gains
// little from many values of each.
type Budget struct{ Values, Fewest, Most int }

// Times returns a larger budget.
func (b Budget) Times(n int) Budget { return Budget{n * b.Values, b.Fewest, n * b.Most} }

// Samples of large data.
var (
	SmallStateBudget = Budget{Values: 8_000, Fewest: 64, Most: 200}
	LargeStateBudget = Budget{Values: 600_000, Fewest: 32, Most: 200}
	ClockBudget      = Budget{Values: 100_000, Fewest: 200, Most: 600}
)

// What a sample must have, and what happens after it.
const (
	SampledPerEnv   = 4    // trajectories for each environment that was asked for
	SampledPerLabel = 6    // and for each that is known, however rare
	ShortestCut     = 50   // intervals that are kept of a long field
	SampleAttempts  = 4    // each adds rarer environments
	MissedAtOnce    = 40   // enough to find one, and too few to swamp the sample
	FalselyMissed   = 5e-5 // of the trajectories, which noise alone leaves unexplained
	PolishSample    = 4    // times larger, which halves the error of the weights
)

// Using a model.
const (
	CalibrationTracks = 256   // enough for a quantile at 0.9
	CalibrationRivals = 64    // bounds the cost with a label for each trajectory
	Leeway            = 100   // times the usual mean square, for clean data from a new start
	LeastLeeway       = 1.3   // even where the errors are plain noise
	NegligibleMisfit  = 0.005 // of a change, which is never unexplained

	SmoothingSteps  = 3  // under one environment; Gauss-Newton needs two from a good start
	SmoothingRounds = 3  // of choosing the environment again
	DecisiveMargin  = 20 // in log odds, which no better estimate of the states overturns

	PlainDeviations = 3 // of noise, within which a misfit hides no outlier that could do so
	RaceOneIn       = 3 // of a track's intervals, after which most rivals are decisively behind,
	ShortestRace    = 3 // unless that is fewer than these

	SwitchDeviations    = 1     // of noise: a lower misfit leaves a second environment too little to gain
	ShortestSegment     = 3     // intervals: one fixes its start, and the others tell its environment
	ShortestSwitching   = 8     // which leave each part a few
	ShortestReturning   = 36    // below this, a part in the middle is too short to be found
	ChangePlaces        = 16    // that are tried at first; a change between two costs each only a little
	WidestChangeSpacing = 6     // knots, so that short regimes of long series are not passed over
	LongestRun          = 64    // knots, after which a filter has forgotten its start
	RunsAtOnce          = 256   // tracks times environments, which bounds the memory
	MostRestartGain     = 16    // values that a fresh start fits for nothing
	SwitchEvidence      = 4     // in deviance, on top of naming the place and the environment
	LevelPasses         = 3     // the level and the changes settle each other by then
	ChangeTail          = 0.025 // of the posterior, beyond each end of a change's range
	SuspectedPlaces     = 8     // that are tried before there are environments
	FaintChange         = 0.3   // of the charge, which such a rough place must earn to be refined,
	LikelyChange        = 0.6   // and the best place, once another trajectory has earned it all
	RareShare           = 0.7   // of the commonest environment's trajectories; few change in just the same way
	NeededEnvs          = 3     // rare ones that prove true, after which the rest will too
	SwitchRounds        = 2     // of the whole search
	SwitchPasses        = 3     // of cutting and fitting again; a cleaner model shows more changes
	MostSwitching       = 0.5   // of the trajectories; with more, it is the model that is wrong
	SameChange          = 3     // samples, within which cutting again is not worth a fit
	FewRecordings       = 12    // too few for each regime to fill one
	Window              = 25    // knots, which tell a code and seldom span a change
	FewestWindows       = 4     // of one recording, which leave two regimes a pair each
	ShortWindows        = 3     // of a trajectory that may change; with two, half of its pieces would span the change
	LongestWindow       = 60    // knots, or most would span a change
	MostWindows         = 96    // beyond which windows grow longer instead
	NeededChanges       = 0.2   // ratio of held-out errors; cuts through mere scatter leave about 1
	WindowGain          = 0.7   // ratio of errors; regimes always buy back some of a model's own

	CleanPrefix     = 3    // samples: the paper's longest, whose forecasts start at the first
	PrefixTracks    = 64   // on which the default prefix is chosen,
	PrefixAgreement = 0.95 // and the share of them whose label it must find
	LeastSkill      = 0.97 // of a naive error; a fit gains about this much on its own data from noise
	SkillUnits      = 128  // on which forecasts are compared with the last value

	FarReach       = 10   // training ranges beyond it, for a model that is nearly exact,
	NearReach      = 0.25 // and for a rough one, or after running away
	RangeTolerance = 0.1  // of the range, which new starts often pass

	CalibratedBand   = 0.9  // the usual one, and little in the tail for a hundred trajectories
	MostWidening     = 4.0  // beyond which the bands have the wrong shape, not the wrong size
	PlausibleOdds    = 0.01 // a rarer environment moves no usual band
	MostComponents   = 12   // bounds the cost where the prefix says nothing
	CodeDoubt        = 3    // times a code's own variance, to stand in for the shared weights' too
	QuantileHalvings = 10   // a thousandth of the distance between components
)

// The race of the dynamics against a clock. Leads are log ratios of squared errors.
const (
	PlainNoise    = 0.1  // a network that leaves only so little noise has found a law
	NoLawError    = 0.3  // of the variance; a polynomial that forecasts better is worth the larger networks
	LawLead       = 0.35 // a rough network has seen what it forecasts, and is far the stronger claim
	StartsExplain = 0.5  // of the variance of shapes, which leaves too little for groups
	EasyShare     = 0.1  // of the usual error
	RacedUnits    = 64   // which give a lead to within about 0.1
)

// Smoothings are the rates of a monitor's moving means: for a jump, and for a shift of half a deviation.
var Smoothings = [...]float64{0.25, 0.07}

// Monitoring. Innovations have unit variance.
const (
	PowerSmoothing   = 0.1    // of their squares
	AlarmRows        = 20_000 // of the training data, which show a rate of one in a hundred directly,
	AlarmUnits       = 16     // from at least so many trajectories
	TailRows         = 100    // alarms come in runs, so fewer rows fix no quantile
	LeastTail        = 0.4    // what white noise gives
	AlarmShare       = 0.7    // of the false alarms; changes, and the luck of calibration, get the rest
	LeastBias        = 1e-3   // so that even identical units are followed a little,
	MostBias         = 1e4    // up to differences a hundred times the noise,
	BiasRatio        = 5      // in steps of this
	PlainBias        = 1      // above which units differ by more than the noise,
	UnitSlack        = 0.5    // and their filters, with this τ/σ, forget within three rows
	LearningRows     = 100    // of each unit, after which the prior no longer matters
	FirstSteadiness  = 50     // values, which leave a level a fifth to move
	LeastLevelSpread = 0.01   // of log variances
	MostSquare       = 36     // that one value costs, so that a spike is no change
	PlainFault       = 1e-8   // share of healthy rows that would score as high
	FittingLevel     = 3      // mean square, which the right environment seldom passes
	SureOfChange     = 0.9    // a probability; a closer lead would be reported back and forth

	DeviatingSquare = 9              // three deviations,
	DeviatingShare  = 0.25           // and half those of the worst channel
	RowsAtOnce      = 1024           // fill the lanes many times over
	MostWaiting     = 4 * LongestLag // rows, where they come far closer than in training
)

// Shares of a limit on time.
const (
	HurryAfter = 0.8  // nothing changes before then
	StopAfter  = 0.95 // leaves the rest for labelling
)

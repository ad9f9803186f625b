package tuning

// The clock's size. Its work grows as the cube of the coefficients and of the exemplars.
const (
	ClockChannels     = 16  // more leave too few knots to each
	ClockCoefficients = 96  // over all channels
	ClockLeastKnots   = 4   // one cubic
	ClockKnots        = 24  // more fit the noise of a few dozen trajectories
	ClockValues       = 256 // of one channel in one trajectory; more add little to so few knots
	ClockExemplars    = 150 // curves that a model keeps
	ClockFactors      = 80  // patterns of times that get full effort, since each needs factors of its own
	ClockMembers      = 8   // in a blend; the rest have little weight, and cost as much
	ClockLeastSeries  = 6   // fewer leave nothing to hold out
	ClockPatterns     = 16  // that a worker keeps factors for
)

// The clock's population.
const (
	ClockOverlap     = 0.5  // spans that typically cover this share of the whole have one clock
	ClockSteps       = 10   // of EM; later ones only trade noise against roughness
	ClockFoldSteps   = 3    // from the kernel, which has forgotten the held-out curves
	ClockKernelWorth = 8.0  // trajectories that the kernel counts for
	ClockLeastNoise  = 1e-3 // in deviations, so that exact data stays well conditioned
	ClockMostMemory  = 0.9  // of the noise over a step; slower changes are the spline's
	ClockWild        = 30.0 // deviations at which a value is cut, so that squares stay in range
)

// ClockKnees places knees between the least and the greatest values, on a logarithmic scale.
var ClockKnees = []float64{0, 0.6}

// The clock's forecasts.
const (
	ClockFolds       = 6    // each fit then sees most of the data
	ClockBags        = 24   // resamples that a blend averages, since the best blend of one sample overfits
	ClockPicks       = 6    // members that one resample adds up
	ClockNugget      = 0.01 // small, so that a near twin is followed; the blend tempers it
	ClockShapeNugget = 0.05 // larger, since noise is more of a shape than of a whole curve
	// ClockReach is how far a forecast may leave the values seen, as a share of their range.
	// An exponential would otherwise magnify one bad guess without limit.
	ClockReach = 0.25
)

// The clock's members are all combinations of these, which span ridge regression to nearest neighbours.
var (
	ClockShrinks = []float64{0.002, 0.05, 0.6}
	ClockRidges  = []float64{1, 10, 200}
)

// The clock's environments.
const (
	ClockShapeCodes  = 5          // later components are mostly the curvature of earlier ones
	ClockNoiseCodes  = 3          // strength, memory and one contrast of channels
	ClockShapeFloor  = 0.004      // share of the shapes' variance below which a difference is no environment
	ClockNoiseFloor  = 0.02       // the same for the logarithm of the noise: a seventh, squared
	ClockTails       = 16.0       // degrees of freedom, so that a stray trajectory founds no group
	ClockScaleWorth  = 30.0       // values that hold a group's scatter to the common one
	ClockVague       = 0.02       // precision, relative to the population's, of a code that nothing measures
	ClockMostEnvs    = 12         // that are tried unasked
	ClockPatience    = 2          // counts without gain that end the search
	ClockStarts      = 12         // for each count
	ClockTrialSteps  = 4          // of EM, which tell good starts from bad
	ClockFinalSteps  = 20         // for the best start
	ClockResamples   = 8          // each leaves out a different eighth
	ClockFarCode     = 12.0       // mean square distance of a code from its centre, which the Student distribution all but never passes
	ClockGap         = 0.4        // density between two groups, relative to the thinner, that is no gap
	ClockFalseAlarm  = 1.0 / 2000 // share of ordinary trajectories that may be called unexplained
	ClockSpreadWorth = 1.5        // trajectories' worth of an axis' whole variance in its floor, against overfitting
)

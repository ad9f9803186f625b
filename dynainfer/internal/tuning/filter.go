package tuning

// The filter of a field.
const (
	GrainCells   = 2048 // of each channel of a series, which fix its noise to a tenth
	FewestGrains = 16   // differences, below which the typical noise is the better guess
	MostGrain    = 2    // times the errors' mean square; true noise is at most once
	LeastGrain   = 0.02 // of it, below which no filter gains FirstFilterGain

	FilterRung         = 4        // the errors are flat within this factor of either setting
	LowestRung         = 1.0 / 16 // halves the finest ripple, and moves a gain by a sixteenth
	HighestRung        = 1024     // remembers thirty frames, and smooths over a dozen cells
	FirstFilterGain    = 0.02     // log ratio of errors; a poor model gains less from smoothing clean frames
	FilterGain         = 2e-4     // the same for a further rung, so that a tie moves nothing
	FilterValues       = 100_000  // on which the settings are compared,
	FewestFilterTracks = 4        // from at least so many tracks
	LongMemory         = 64       // the model's error is then an eighth of the noise
	CarriedNoise       = 0.3      // of its variance, which an exact model's forecasts add to it,
	SlightShare        = 0.01     // and of the field's own squared change, which hides no other form

	FillingPenalty = 1e-6 // fills gaps, and leaves measured cells as they are
	GuessWeight    = 0.01 // of the penalty: a hole follows its rim for about three cells

	UnknownVelocity      = 1e4 // times the other variances, at the start
	FirstOrderError      = 0.2 // of a change, in held-out forecasts; a wave leaves several times as much
	WhiteWithoutVelocity = 0.7 // whiteness of errors that leave a velocity nothing to explain
	VelocityGain         = 0.5 // ratio of errors, which a velocity must bring
	VelocityAims         = 3   // each leaves a sixth of the error where a wave turns a radian a frame

	TypicalDifference = 0.05 // the second, of a wave thirty cells long
	NoisyTolerance    = 0.03 // times a stage's, since most of the errors can never be lowered
	WidestShare       = 100  // times the mean weight, which a quiet track may have
	ShortestFiltered  = 4    // intervals in a piece, since the first has only one frame to go by,
	LongestFiltered   = 32   // and about as many as the longest memory
)

// The bands of a field, and other grids.
const (
	FieldMembers = 8   // with the blur, they give a deviation to about a sixth
	LastingShare = 0.7 // of a model's error, from one step to the next
	RestingError = 0.1 // of its variance, which remains where nothing moves

	MostRegriddedSubsteps = 1 << 14 // seconds for each sample of a large grid
	RegridTrajectories    = 8       // that tell a larger grid from a finer one,
	RegridLead            = 0.02    // by this log ratio of errors; noise alone gives less
)

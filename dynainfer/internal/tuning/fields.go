package tuning

// The substeps of a field.
const (
	FirstFieldSubsteps = 2    // a new network is at rest, and gets more as it stiffens
	FirstStiffSubsteps = 64   // where training cannot add any; too few would bend the rates of diffusion
	MostStiffSubsteps  = 512  // where a fit would take hours
	SubstepRise        = 4    // a step that needs more times as many has gone too far
	RunawayStep        = 10   // times the squares before it; a step that is merely too long gives less
	TrainingRoom       = 1.3  // times the fastest rate, which power iteration finds a little short
	FinalRoom          = 2    // since other starts and new environments may be stiffer
	SpuriousGrowth     = 0.1  // of a mode over an interval, at that rate; it is far less at the true one
	PowerSteps         = 10   // bring a Laplacian's rate to within 5%
	ModeNudge          = 0.01 // small beside a state, and large beside its rounding
	DistinctModes      = 1e-3 // squared sine, below which two iterates are one mode

	SparedShare     = 0.05    // of the squares, which the solver's error may make
	StabilityMargin = 5.0 / 8 // a start may be stiffer than what follows, so this share of the substeps must do
)

// Levenberg-Marquardt on a grid.
const (
	MostDifferenced     = 128       // weights of a field's network, since each costs a rollout
	SlopesPerStep       = 8_000_000 // values times weights; ample to fix so few
	FewestDifferenced   = 2         // tracks of an environment, so that it has more than one start
	EvidenceBesidePrior = 32        // independent values in one channel of a frame
	FieldHorizon        = 9         // intervals, over which a clean field's small errors add up and show
	FieldTolerance      = 10        // times a stage's, since a step costs so much more
	InnerSteps          = 40        // on the quadratics, which cost next to nothing,
	InnerTolerance      = 1e-5      // so they are solved nearly in full
	PoorError           = 100       // mean square of a rollout that has run away
	NegligibleError     = 1e-6      // mean square at which a field is fitted
)

// The Fourier neural operator, and first-order training on a grid.
const (
	OperatorWidth         = 12 // a little above the paper's 10, for half its layers
	OperatorWidthPerState = 3  // room for each channel and two gradients
	OperatorModes         = 6  // the paper's under LEADS
	OperatorHead          = 32 // wider heads cost most of the time and gained nothing
	OperatorCode          = 3  // forcing fields have no reason to lie in a plane

	PointsPerStep     = 8192 // keep SOAP's statistics steady,
	FewestFieldPieces = 4    // within what gives each step some variety,
	MostFieldPieces   = 32   // and keeps it short
)

// The search for a field's law.
const (
	MostLawPoints  = 1 << 16 // of a grid; every term takes a plane of memory
	FieldLawTracks = 2       // of each environment, since a frame has values enough
	FieldIntervals = 8       // of each of them,
	FieldRows      = 1024    // and points of each of those
	FieldEvidence  = 200     // independent values, whatever the size: a term must gain 3%
	FieldTermGain  = 2.0     // of the squares, which a refitted term must divide; corrections of a stencil gain less
	NoisyTermGain  = 1.03    // the same where the errors are noise
	FieldLawRounds = 3       // one from the network, one to repair, and one to see that nothing changes
	HopelessField  = 0.3     // of the rates' squares; a law that leaves more is not refitted
)

// FieldResolutions are shares of a field's rate below which a proposal ignores a term.
var FieldResolutions = [...]float64{0.1, 0.02, 0.002}

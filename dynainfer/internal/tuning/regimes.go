package tuning

// Regimes of recordings that follow no law.
const (
	RegimeRidge     = 3      // typical rows, that hold a regime's weights to the pooled ones
	RegimeDrive     = 0.5    // and its covariance, as a share of the pooled one
	LeastDrive      = 1e-6   // a variance, which keeps a channel that repeats another from deciding all
	MostRegimes     = 40     // with more, each is still one window, and segmenting would move nothing
	RegimePasses    = 2      // of the paper's loop at each count
	RandomShare     = 0.1    // of a typical squared change; a law with changes leaves less to linear regimes
	RegimeIntervals = 10_000 // that are trained on
)

package tuning

// Effort says how hard one stage of the recipe trains.
type Effort struct {
	Stage string
	Share float64 // of the fit's remaining progress

	// Under Levenberg-Marquardt:
	Steps     int
	Tolerance float64 // a step that gains less than this share of the values has converged
	Settling  Settling

	// Under first-order training, which skips the stage if Passes is 0:
	Passes int // steps
	Rate   float64
	Length int // of a piece, in intervals
	Cycles int // if positive, the most runs, of Passes steps and then twice as many
}

// Settling says what a step on the estimates of the states may change besides.
type Settling struct {
	Noise, Outliers bool
	// Slack is the least τ as a share of σ. Some slack keeps the problem well conditioned,
	// and lets a rough model be corrected along the way.
	Slack float64
	// Patience is how many steps pass before σ and the outliers are revised, since a rough
	// model would blame the data.
	Patience int
}

var (
	first     = Settling{Noise: true, Outliers: true, Slack: 0.1, Patience: 4}
	searching = Settling{Noise: true, Outliers: true, Slack: 0.1}
	// Outliers stay as they are while merging, or a wrong merge could hide behind them.
	merging = Settling{Noise: true, Slack: 0.1}
	final   = Settling{Noise: true, Outliers: true, Slack: 0.04}
)

// The stages, in order.
var (
	// Warming comes before Levenberg-Marquardt. A polynomial is nearly linear in its weights.
	Warming           = Effort{Stage: "soft start", Share: 0.03, Passes: 450, Rate: 2e-2, Length: 1}
	WarmingPolynomial = Effort{Stage: "soft start", Share: 0.03, Passes: 150, Rate: 2e-2, Length: 1}
	// Lengthening takes its place where times span decades.
	Lengthening = Effort{Stage: "soft start", Share: 0.005, Steps: 12, Tolerance: 1e-2, Settling: Settling{Noise: true, Slack: 0.3, Patience: 12}}
	// Exploring trains a new candidate, and Growing one that starts from a smaller.
	Exploring = Effort{Stage: "soft start", Share: 0.08, Steps: 30, Tolerance: 3e-3, Settling: first, Passes: 600, Rate: 2e-2, Length: 1}
	Growing   = Effort{Stage: "soft start", Share: 0.05, Steps: 15, Tolerance: 3e-3, Settling: searching, Passes: 300, Rate: 1e-2, Length: 1}
	// Releasing gives the winner what was held out.
	Releasing = Effort{Stage: "soft start", Share: 0.1, Steps: 10, Tolerance: 3e-3, Settling: searching, Passes: 1500, Rate: 2e-2, Length: 1}
	// Merging follows each level. A doubtful merge gets longer, so that the shared weights
	// can make room for it.
	Merging   = Effort{Stage: "merge", Share: 0.02, Steps: 4, Tolerance: 3e-3, Settling: merging}
	Absorbing = Effort{Stage: "merge", Share: 0.02, Steps: 20, Tolerance: 3e-3, Settling: merging, Passes: 600, Rate: 1e-2, Length: 1}
	// Widening readies the merged model to be compared with larger ones.
	Widening  = Effort{Stage: "polish", Share: 0.1, Steps: 25, Tolerance: 1e-3, Settling: searching, Passes: 500, Rate: 3e-3, Length: 1}
	Polishing = Effort{Stage: "polish", Share: 0.8, Steps: 60, Tolerance: 5e-4, Settling: final, Passes: 1400, Rate: 2e-2, Length: 1, Cycles: 3}
	Adapting  = Effort{Stage: "adapt", Share: 0.6, Steps: 30, Tolerance: 5e-4, Settling: final, Passes: 1000, Rate: 3e-3, Length: 2}
	// Alternating is the paper's loop on a trained network. Its levels stay fixed, so that its
	// objective does, and Passes is the length of one burst.
	Alternating = Effort{Steps: 30, Tolerance: 5e-4, Passes: 20, Rate: 1e-4}
	// FromScratch is the paper's loop from random labels, where no preset says otherwise.
	FromScratch = Effort{Steps: 200, Tolerance: 5e-4, Settling: merging, Passes: 2000}
)

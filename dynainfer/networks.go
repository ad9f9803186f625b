package dynainfer

import (
	"fmt"

	"github.com/dynainfer-go/dynainfer/nn"
	"github.com/dynainfer-go/dynainfer/ode"
)

const (
	netPoly      = "poly"
	netMLP       = "mlp"
	netWaves     = "waves"
	netReaction  = "reaction"
	netFNO       = "fno"
	netPaperMLP  = "paper-mlp"
	netPaperConv = "paper-conv"
	netPaperFNO  = "paper-fno"
	netCustom    = "custom"
)

const paperHead = 128

var solvers = map[string]*ode.Tableau{"euler": ode.Euler, "midpoint": ode.Midpoint, "rk4": ode.RK4, "rk38": ode.RK38}

// architecture is all that a model is, short of its numbers.
type architecture struct {
	Net      string  `json:"net"`
	States   int     `json:"states"` // channels, the hidden ones last
	Hidden   int     `json:"hidden"`
	Inputs   int     `json:"inputs"` // channels, time last
	Grid     []int   `json:"grid"`
	Width    int     `json:"width"`
	Degree   int     `json:"degree"`
	Modes    int     `json:"modes"`
	Head     int     `json:"head"`
	Gain     float64 `json:"gain"`
	Walls    bool    `json:"walls"`
	Flux     bool    `json:"flux"`   // a reaction network also carries a quadratic of the state
	Forced   bool    `json:"forced"` // an FNO's environments differ in a forcing, and not in the operator
	Solver   string  `json:"solver"`
	Substeps int     `json:"substeps"`
	Model    string  `json:"model"`
	Code     int     `json:"code"`
	// Offsets gives each CoDA environment weights of its own, added to what its
	// code gives. Adaptation needs them beyond the span of the codes.
	Offsets bool `json:"offsets"`

	custom Network
}

// stateSize is the number of values in one state.
func (a *architecture) stateSize() int { return a.States * gridPoints(a.Grid) }

// layer builds one network, which maps states and inputs to the states' rates.
func (a *architecture) layer() nn.Layer {
	in, out := a.States+a.Inputs, a.States
	var l nn.Layer
	switch a.Net {
	case netCustom:
		l = a.custom(in, out, a.Grid)
	case netPoly, netMLP:
		l = a.pointwise()
	case netWaves:
		l = nn.Sum(a.pointwise(), a.waves())
	case netReaction:
		l = nn.Sum(nn.Diffusion("diffusion", in, out, a.Grid, a.Walls), a.pointwise())
		if a.Flux {
			l = nn.Sum(l, nn.Chain(nn.Monomials(in, 2), nn.Common(nn.Dense("flux", nn.MonomialCount(in, 2), out, nn.Linear)),
				nn.Diffusion("transport", out, out, a.Grid, a.Walls)))
		}
	case netFNO:
		l = nn.FNO(nn.FNOConfig{In: in, Out: out, Width: a.Width, Modes: a.Modes, Head: a.Head, Layers: 2, Grid: a.Grid, Act: nn.SiLU})
		if a.Forced {
			l = nn.Sum(nn.Common(l), nn.Forcing("forcing", out, a.Grid))
		}
	case netPaperMLP:
		l = nn.MLP(in, out, a.Width, 4, nn.Swish)
	case netPaperConv:
		return nn.ConvNet(in, out, a.Width, a.Grid, float32(a.Gain))
	case netPaperFNO:
		l = nn.FNO(nn.FNOConfig{In: in, Out: out, Width: a.Width, Modes: a.Modes, Head: a.Head, Grid: a.Grid, Coordinates: true, Act: nn.Swish})
	}
	if a.Gain != 1 {
		l = nn.Scaled(l, float32(a.Gain))
	}
	return l
}

// pointwise starts as the zero field, so that no first rollout diverges.
func (a *architecture) pointwise() nn.Layer {
	in, out := a.States+a.Inputs, a.States
	if a.Degree > 0 {
		return nn.Chain(nn.Monomials(in, a.Degree), nn.Zeroed(nn.Dense("poly", nn.MonomialCount(in, a.Degree), out, nn.Linear)))
	}
	return nn.Sum(nn.Zeroed(nn.Dense("linear", in, out, nn.Linear)), nn.Chain(
		nn.Dense("l0", in, a.Width, nn.SiLU),
		nn.Common(nn.Dense("l1", a.Width, a.Width, nn.SiLU)),
		nn.Zeroed(nn.Dense("l2", a.Width, out, nn.Linear)),
	))
}

// maxWeights limits one network.
const maxWeights = 1 << 25

// check refuses an architecture that cannot be built, before it takes memory.
func (a *architecture) check() error {
	needsGrid := a.Net == netReaction || a.Net == netFNO || a.Net == netPaperConv || a.Net == netPaperFNO
	switch {
	case a.Net == netCustom && a.custom != nil && (a.Hidden == 0 || len(a.Grid) == 0):
		return a.checkCustom()
	case needsGrid && len(a.Grid) == 0:
		return badSetting("net", "%s needs data on a grid", a.Net)
	case a.Net == netWaves && len(a.Grid) > 0:
		return badSetting("net", "%s does not work on a grid", a.Net)
	case a.Hidden > 0 && len(a.Grid) > 0:
		return badSetting("hidden", "fields cannot have hidden states")
	case a.Walls && a.Net != netReaction:
		return badSetting("edges", "only the reaction network has walls")
	case a.Degree > 0 && a.monomials()*float64(a.States) > maxWeights/16:
		return badSetting("degree", "a polynomial of degree %d in %d variables has too many terms", a.Degree, a.States+a.Inputs)
	case a.Width*a.Width*a.Modes*a.Modes > maxWeights/16:
		return badSetting("width", "width %d with %d modes needs more than %d weights", a.Width, a.Modes, maxWeights)
	}
	return nil
}

// checkCustom tries a user's network once, so that a wrong shape is an error.
func (a *architecture) checkCustom() error {
	l, in := a.layer(), a.States+a.Inputs
	names := map[string]bool{}
	for _, p := range l.Params() {
		if names[p.Name] {
			return fmt.Errorf("the custom network has two parameters named %q", p.Name)
		}
		names[p.Name] = true
	}
	op := l.New()
	op.Load(make([]float32, nn.Size(l.Params())))
	y := op.Forward(&nn.Tape{}, nn.Tensor{Data: make([]float32, in*gridPoints(a.Grid)), Rows: 1, Channels: in})
	if len(y.Data) != a.stateSize() {
		return fmt.Errorf("the custom network returns %d values for a state of %d", len(y.Data), a.stateSize())
	}
	return nil
}

// monomials counts in floating point, since the count may overflow.
func (a *architecture) monomials() float64 {
	count := 1.0
	for k := 1; k <= a.Degree; k++ {
		count *= float64(a.States+a.Inputs+k) / float64(k)
	}
	return count
}

func (a *architecture) String() string {
	pointwise := fmt.Sprintf("MLP 2×%d", a.Width)
	if a.Degree > 0 {
		pointwise = fmt.Sprintf("polynomial of degree %d", a.Degree)
	}
	text := map[string]string{
		netCustom:    "custom network",
		netPoly:      pointwise,
		netMLP:       pointwise,
		netWaves:     pointwise + " + sinusoids",
		netReaction:  "diffusion + " + pointwise,
		netFNO:       fmt.Sprintf("FNO of width %d with %d modes", a.Width, a.Modes),
		netPaperMLP:  fmt.Sprintf("the paper's MLP of width %d", a.Width),
		netPaperConv: fmt.Sprintf("the paper's convolutional network of width %d", a.Width),
		netPaperFNO:  fmt.Sprintf("the paper's FNO of width %d with %d modes", a.Width, a.Modes),
	}[a.Net]
	if a.Flux {
		text += " + flux"
	}
	if a.Forced {
		text += " + forcing"
	}
	if a.Walls {
		text += ", walls"
	}
	if a.Hidden > 0 {
		text += ", " + plural(a.Hidden, "hidden state")
	}
	if a.Model != LEADS {
		text += fmt.Sprintf(", codes of length %d", a.Code)
	}
	return text + ", " + plural(a.Substeps, a.Solver+" step") + " a sample"
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

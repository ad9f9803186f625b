package discover

import (
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
)

// The strategies: where the labels come from.
const (
	Infer     = "infer"
	AllInOne  = "all-in-one"
	OnePerEnv = "one-per-env"
	Random    = "random"
	Oracle    = "oracle"
)

// applyStrategy returns the labels that the data's pins or the strategy fix.
func (f *fit) applyStrategy() (*series.Labelling, error) {
	counted := f.Strategy == Infer || f.Strategy == Random
	switch n := len(f.data.Trajectories); {
	case f.Envs == 0 && f.Network.Single && counted:
		return nil, fault.Setting("envs", "the paper's method needs to be told the number of environments")
	case f.Envs > n:
		return nil, fault.Setting("envs", "%d environments need at least as many trajectories, but the data has %d", f.Envs, n)
	}
	l, err := series.Pinned(f.data, series.ByGroup, series.ByPin, nil)
	if err != nil {
		return nil, err
	}
	if f.Strategy != Infer && len(l.Names) > 0 {
		return nil, fault.Setting("assign", "%s sets every label itself, so it cannot keep pins", f.Strategy)
	}
	if most := len(l.Names) + l.Free(); f.Envs > 0 && counted && (f.Envs < len(l.Names) || f.Envs > most) {
		return nil, fault.Setting("envs", "the pins and groups allow %d to %d environments, not %d", max(1, len(l.Names)), most, f.Envs)
	}
	var labels []int // of the units
	envs := 0
	switch f.Strategy {
	case Oracle:
		if !f.data.Labelled() {
			return nil, fault.Setting("assign", "oracle needs a label for every trajectory")
		}
		if l, err = series.Pinned(f.data, series.ByGroup, series.ByLabel, nil); err != nil {
			return nil, err
		}
	case AllInOne:
		envs, labels = 1, make([]int, len(l.Units))
	case OnePerEnv:
		envs, labels = len(l.Units), num.UpTo(len(l.Units))
	case Random:
		if envs = f.Envs; envs > 0 {
			labels = series.RandomLabels(len(l.Units), envs, f.Seed)
		}
	}
	if count := max(envs, len(l.Names)); count > series.MaxEnvs {
		return nil, fault.Setting("assign", "%s gives %d environments; the limit is %d", f.Strategy, count, series.MaxEnvs)
	}
	for u, label := range labels {
		l.Fix(u, label)
	}
	l.Names = series.NumberNames(l.Names, envs)
	return l, nil
}

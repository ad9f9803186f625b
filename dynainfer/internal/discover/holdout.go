package discover

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
)

// Holdout has the fields of dynainfer.Holdout, so that the two convert.
type Holdout struct {
	Trajectories                   int
	MSE, AllInOneMSE, LastValueMSE float64
}

// FitWithHoldout is Fit, and then scores two more fits that leave a share of the units
// out: one like it, and one of the same network with a single environment.
func FitWithHoldout(s *train.Session, data *series.Data, o Options, share float64) (found *Found, h *Holdout, err error) {
	f, err := newFit(s, data, o, nil)
	if err != nil {
		return nil, nil, err
	}
	seen, held, err := f.split(share)
	if err != nil {
		return nil, nil, err
	}
	s.Within(0.45, false, func() {
		f.learn()
		found, err = f.conclude(0)
	})
	if err != nil {
		return nil, nil, err
	}
	like := f.aside(seen, f.Options, nil, 0.7)
	if err := s.Err(); err != nil {
		return nil, nil, err
	}
	o.Strategy, o.Envs = AllInOne, 0
	only := &like.Model.Arch
	if like.Model.Clock != nil {
		o.Clock, only = ClockAlways, nil
	}
	pooled := f.aside(seen.WithoutPins(), o, only, 0.9)
	scores, pooledScores := f.forecastHeld(like, f.Strategy, held), f.forecastHeld(pooled, AllInOne, held)
	return found, &Holdout{len(held.Trajectories), scores.After.Value(), pooledScores.After.Value(), scores.LastValue.Value()}, s.Err()
}

func (f *fit) split(share float64) (seen, held *series.Data, err error) {
	units := f.units()
	count := max(1, int(share*float64(len(units))+0.5))
	if len(units)-count < max(1, f.Envs) {
		return nil, nil, fault.Setting("holdout", "it would leave %d of %d trajectories to train on", max(0, len(units)-count), len(units))
	}
	var parts [2][]int
	for rank, u := range num.Stream(f.Seed, num.ForHoldout).Perm(len(units)) {
		parts[min(rank/count, 1)] = append(parts[min(rank/count, 1)], units[u].Members...)
	}
	slices.Sort(parts[1])
	return f.data.Subset(parts[1]), f.data.Subset(parts[0]).WithoutPins(), nil
}

func (f *fit) forecastHeld(by *Found, strategy string, held *series.Data) predict.Errors {
	if f.Err() != nil {
		return predict.Errors{}
	}
	known, err := ForecastLabels(held, by.Names, strategy, true)
	if f.failed(err) {
		return predict.Errors{}
	}
	q := f.query(by.Model, series.FirstThird)
	q.Data, q.Known = held, known
	scores, err := q.Evaluate(nil)
	f.Fail(err)
	return scores.Errors
}

// ForecastLabels returns what is known of the labels of data that is to be forecast.
// Only under Oracle are its true labels read: they say which trajectories belong
// together and, if named is set, they name the environment. A pin comes first.
func ForecastLabels(data *series.Data, names []string, strategy string, named bool) (*series.Labelling, error) {
	if strategy != Oracle {
		return series.Pinned(data, series.ByGroup, series.ByPin, names)
	}
	group := func(tr *series.Trajectory) string {
		if tr.Pin != "" {
			return ""
		}
		return tr.Label
	}
	return series.Pinned(data, group, func(tr *series.Trajectory) string {
		if tr.Pin == "" && named && slices.Contains(names, tr.Label) {
			return tr.Label
		}
		return tr.Pin
	}, names)
}

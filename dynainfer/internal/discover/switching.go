package discover

import (
	"maps"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// cuts holds, by position in the data, the samples at which trajectories are divided.
type cuts map[int][]int

// division is a fit to data in which each segment of a trajectory is a trajectory. Every stage
// then labels segments without knowing it.
type division struct {
	*fit
	trial   *train.Trial
	cuts    cuts
	origins []int // of each of its trajectories
}

// segment finds the environments, and the changes between them. It cuts the trajectories where
// they change and starts again, since until then they bend the dynamics, raise the noise or keep
// an environment to themselves. A regime that fills no whole trajectory shows first as such an
// environment in between, and is then found from its parts.
func (f *fit) segment() *division {
	whole := f.divide(nil)
	if f.Steady || f.Strategy != Infer || len(f.data.Grid) > 0 {
		return whole
	}
	best := f.refine(whole, tuning.MostSwitching)
	// A few long recordings may all change, so that only windows of them differ.
	if windows := f.windows(); windows != nil && !f.Hurried() && !(&candidate{Trial: best.trial}).within(tuning.GoodForLabels) {
		if other := f.refine(f.divide(windows), 1); other.trial.Envs > 1 && other.error() < tuning.WindowGain*best.error() {
			return other
		}
	}
	return best
}

// divide runs the search and the count on the data, cut as given.
func (f *fit) divide(at cuts) *division {
	d := &division{fit: new(*f), cuts: at, origins: num.UpTo(len(f.data.Trajectories))}
	if len(at) > 0 {
		d.data, d.origins = f.data.Divide(at)
		var err error
		if d.known, err = d.applyStrategy(); f.failed(err) {
			d.data, d.known = f.data, f.known
		}
	}
	d.trial = d.coverData(func(from sample) *train.Trial {
		if d.Stated != nil {
			return d.countStated(from)
		}
		return d.count(d.search(from), from)
	})
	return d
}

// refine divides the data again where a division's model says that it changes, until that stays
// the same. It gives up where more than a share of the trajectories seem to change.
func (f *fit) refine(d *division, most float64) *division {
	for pass := 0; pass < tuning.SwitchPasses && d.trial.Envs > 1 && !f.Hurried(); pass++ {
		sampled := slices.Compact(slices.Sorted(slices.Values(num.Map(d.trial.Pairs(), func(p loss.Pair) int { return d.origins[p.Track.Source] }))))
		q := f.query(f.calibrate(d.trial), series.Whole)
		// The limit is as loose as the changes have made the model.
		q.Model.Calibration.Limit, q.Known = 0, f.known.Only(sampled)
		f.assign(q)
		found := cuts{}
		for source, segments := range q.Segments {
			found[source] = num.Map(segments[1:], func(s predict.Segment) int { return s.From })
		}
		if len(found) == 0 || float64(len(found)) > most*float64(len(sampled)) || found.near(d.cuts) {
			break
		}
		d = f.divide(found)
	}
	return d
}

func (c cuts) near(other cuts) bool {
	return maps.EqualFunc(c, other, func(a, b []int) bool {
		return slices.EqualFunc(a, b, func(x, y int) bool { return max(x-y, y-x) <= tuning.SameChange })
	})
}

// windows cuts the free trajectories evenly, if they are few and long.
func (f *fit) windows() cuts {
	if len(f.data.Trajectories) >= tuning.FewRecordings {
		return nil
	}
	total, at := 0, cuts{}
	for _, tr := range f.data.Trajectories {
		total += len(tr.Times)
	}
	length := max(tuning.Window*f.scaling.Stride, total/tuning.MostWindows)
	for _, u := range f.known.Units {
		samples := f.data.Trajectories[u.Members[0]].MeasuredEnd()
		for k, n := 1, samples/length; k < n && n >= tuning.FewestWindows && len(u.Members) == 1 && !u.Pinned; k++ {
			at[u.Members[0]] = append(at[u.Members[0]], samples*k/n)
		}
	}
	if len(at) == 0 {
		return nil
	}
	return at
}

// error is the mean square of a step's.
func (d *division) error() float64 {
	t := d.trial
	return t.Loss.Noise().MeanSquare(train.Total(t.Score(d.Engine)).Squares, t.Values())
}

// found returns what the division's fit has to tell, by position in the undivided data. A
// trajectory has the code of its longest part.
func (d *division) found(trajectories int) Found {
	out, longest := d.Found, make([]int, trajectories)
	if d.Codes != nil {
		out.Codes = make([][]float64, trajectories)
	}
	if d.Individuals != nil {
		out.Individuals = map[int]Individual{}
	}
	for i, code := range d.Codes {
		if origin, n := d.origins[i], len(d.data.Trajectories[i].Times); code != nil && n > longest[origin] {
			out.Codes[origin], longest[origin] = code, n
			if own, ok := d.Individuals[i]; ok {
				out.Individuals[origin] = own
			}
		}
	}
	return out
}

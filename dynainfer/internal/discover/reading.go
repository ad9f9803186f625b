package discover

import (
	"maps"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/predict"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/train"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// reading is how a model labels some whole trajectories, by their position in the data.
type reading map[int]course

// course has one segment or more, and what they cost in discounted deviance.
type course struct {
	segments []predict.Segment
	cost     float64
}

func (r reading) cuts() cuts {
	at := cuts{}
	for source, c := range r {
		if len(c.segments) > 1 {
			at[source] = num.Map(c.segments[1:], func(s predict.Segment) int { return s.From })
		}
	}
	return at
}

// users lists the trajectories that have a segment in an environment.
func (r reading) users(env int) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(source int) bool {
		return !slices.ContainsFunc(r[source].segments, func(s predict.Segment) bool { return s.Env == env })
	})
}

// read labels the trajectories at some rising positions, with only some of a model's environments.
func (f *fit) read(m *predict.Model, envs, sources []int) reading {
	q, out := f.query(m.Keep(envs), series.Whole), reading{}
	// The limit is as loose as the changes have made the model.
	q.Model.Calibration.Limit, q.Known = 0, f.known.Only(sources)
	assignments, floor := f.assign(q), num.Square(tuning.Resolution*f.scaling.Change)
	for _, u := range q.Known.Units {
		for _, i := range u.Members {
			knots, c := float64(len(f.data.Trajectories[i].Times))/float64(f.scaling.Stride), course{segments: q.Segments[i]}
			if c.segments == nil {
				c.segments = []predict.Segment{{Env: assignments[i].Env}}
			}
			for j := range c.segments {
				c.segments[j].Env = envs[c.segments[j].Env]
			}
			change := predict.ChangeCharge(int(knots), len(envs)) + float64(min(f.scaling.States(), tuning.MostRestartGain))
			c.cost = m.Calibration.Discount*knots*float64(f.scaling.States())*math.Log(assignments[i].Loss+floor) + float64(len(c.segments)-1)*change
			out[i] = c
		}
	}
	return out
}

// readSparingly does without each rare environment whose trajectories the others explain as well,
// with changes on the way. A trajectory that changes gets such an environment, in between its two.
func (f *fit) readSparingly(t *train.Trial, sources []int) (r reading, envs []int) {
	m := f.calibrate(t)
	envs = num.UpTo(t.Envs)
	r = f.read(m, envs, sources)
	sizes := num.Map(envs, func(env int) int { return len(r.users(env)) })
	rare := slices.Clone(envs[min(len(f.known.Names), len(envs)):])
	slices.SortStableFunc(rare, func(a, b int) int { return sizes[a] - sizes[b] })
	for needed := 0; len(rare) > 0 && needed < tuning.NeededEnvs && len(envs) > max(2, f.Envs) && !f.Hurried(); rare = rare[1:] {
		users, others := r.users(rare[0]), slices.DeleteFunc(slices.Clone(envs), func(env int) bool { return env == rare[0] })
		if float64(sizes[rare[0]]) > tuning.RareShare*float64(slices.Max(sizes)) {
			break
		}
		without, size := f.read(m, others, users), float64(max(len(users), 1))
		gain := float64(min(t.Code, 2))*math.Log1p(m.Calibration.Discount*float64(t.Values())) + 2*size*math.Log(float64(slices.Max(sizes))/size)
		for source, c := range without {
			gain += r[source].cost - c.cost
		}
		if gain > 0 {
			maps.Copy(r, without)
			envs = others
		} else {
			needed++
		}
	}
	return r, envs
}

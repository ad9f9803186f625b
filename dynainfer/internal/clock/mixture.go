package clock

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/cluster"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Environment is a Student distribution of codes.
type Environment struct {
	Share   float64          `json:"share"`
	Centres [parts][]float64 `json:"centres"`
	Scales  [parts]float64   `json:"scales"` // multiply the common covariance
	Level   float64          `json:"level"`  // usual mean square misfit
	// Ranges, if set, are those of the data that a later environment came from.
	Ranges [][2]float64 `json:"ranges,omitempty"`
}

// unit is some points that share a label.
type unit struct {
	members []int
	fixed   int // or Absent
}

// mixture is environments fitted to units of points.
type mixture struct {
	spaces [parts]Space
	frozen bool // the spaces' scatter is given
	points []point
	units  []unit
	envs   []Environment
	shares [][]float64 // [unit, environment]
	score  float64     // Schwarz's criterion
}

// spread is the precision of a point about its environment's centre.
type spread struct {
	precision [parts]cluster.Square
	logDet    float64
}

func (m *mixture) spread(d *doubt) *spread {
	out := &spread{}
	for part, s := range m.spaces {
		total := plus(s.Scatter, 1, d.covariance[part])
		for k, floor := range s.Floor {
			total[k*len(s.Floor)+k] += floor
		}
		precision, logDet := invert(total)
		out.precision[part], out.logDet = precision, out.logDet+logDet
	}
	return out
}

// mostAxes bounds a part of a code, so that it fits on the stack.
const mostAxes = 8

// pull is a point's offset from a centre times its precision, and its squared distance.
type pull [parts]struct {
	force    [mostAxes]float64
	distance float64
}

// cost is minus the log-density of a point, up to a constant. It fills pulls, if not nil.
func (e *Environment) cost(p *point, s *spread, pulls *pull) float64 {
	if pulls == nil {
		pulls = &pull{}
	}
	sum := s.logDet
	for part, x := range p.x {
		var offset [mostAxes]float64
		for k, v := range x {
			offset[k] = v - e.Centres[part][k]
		}
		distance := 0.0
		for k := range x {
			force := 0.0
			for l, v := range s.precision[part][k*len(x):][:len(x)] {
				force += v * offset[l]
			}
			pulls[part].force[k], distance = force, distance+force*offset[k]
		}
		pulls[part].distance = distance
		sum += p.axes[part]*math.Log(e.Scales[part]) + (tuning.ClockTails+p.axes[part])*math.Log(1+distance/e.Scales[part]/tuning.ClockTails)
	}
	return sum / 2
}

// start returns a mixture with the moments of some labels, which are by unit.
func (m mixture) start(labels []int, count int) *mixture {
	m.envs = make([]Environment, count)
	sizes, total := make([]float64, count), 0.0
	for u, label := range labels {
		sizes[label], total = sizes[label]+float64(len(m.units[u].members)), total+float64(len(m.units[u].members))
	}
	for part := range parts {
		n := len(m.spaces[part].Axes)
		for e := range m.envs {
			m.envs[e].Share, m.envs[e].Centres[part], m.envs[e].Scales[part] = (sizes[e]+1)/(total+float64(count)), make([]float64, n), 1
		}
		for u, label := range labels {
			for _, i := range m.units[u].members {
				kernels.Axpy64(m.envs[label].Centres[part], 1/sizes[label], m.points[i].code[part])
			}
		}
		if m.frozen {
			continue
		}
		m.spaces[part].Scatter = make([]float64, n*n)
		for u, label := range labels {
			for _, i := range m.units[u].members {
				addOuter(m.spaces[part].Scatter, 1/total, plus(m.points[i].code[part], -1, m.envs[label].Centres[part]))
			}
		}
	}
	return &m
}

func addOuter(s []float64, factor float64, v []float64) {
	for k, a := range v {
		row := s[k*len(v):][:len(v)]
		for l, b := range v {
			row[l] += factor * a * b
		}
	}
}

// moments is what the points say of one part of an environment.
type moments struct {
	force, precision []float64
	distance, axes   float64
}

// refine takes so many steps of expectation-maximisation, or fewer once it gains little,
// and leaves the shares and the score of the result.
func (m *mixture) refine(steps int) {
	for last := math.Inf(1); ; steps-- {
		sums, gradient, total := m.expect()
		if steps == 0 || math.Abs(last-m.score) < 0.05 {
			return
		}
		last = m.score
		m.maximise(sums, gradient, total)
	}
}

// expect returns the moments by environment, the gradient of the scatter, and the number of points.
func (m *mixture) expect() (sums [][parts]moments, gradient [parts][]float64, total float64) {
	count, spreads, parameters := len(m.envs), map[*doubt]*spread{}, 1.0
	sums, m.shares, m.score = make([][parts]moments, count), make([][]float64, len(m.units)), 0
	for part, s := range m.spaces {
		n := len(s.Axes)
		gradient[part], parameters = make([]float64, n*n), parameters+float64(n+1)
		for e := range sums {
			sums[e][part] = moments{force: make([]float64, n), precision: make([]float64, n*n)}
		}
	}
	var pulls []pull
	priors := num.Map(m.envs, func(e Environment) float64 { return math.Log(e.Share) })
	for u, unit := range m.units {
		shares := slices.Clone(priors)
		pulls = num.Resized(pulls, count*len(unit.members))
		for j, i := range unit.members {
			p := &m.points[i]
			if spreads[p.doubt] == nil {
				spreads[p.doubt] = m.spread(p.doubt)
			}
			s := spreads[p.doubt]
			for e := range m.envs {
				if unit.fixed == num.Absent || unit.fixed == e {
					shares[e] -= m.envs[e].cost(p, s, &pulls[j*count+e])
				} else {
					shares[e] = math.Inf(-1)
				}
			}
		}
		top := floats.Max(shares)
		for e := range shares {
			shares[e] = math.Exp(shares[e] - top)
		}
		sum := floats.Sum(shares)
		floats.Scale(1/sum, shares)
		m.shares[u], m.score, total = shares, m.score-2*(top+math.Log(sum)), total+float64(len(unit.members))
		for j, i := range unit.members {
			p := &m.points[i]
			for part, precision := range spreads[p.doubt].precision {
				kernels.Axpy64(gradient[part], -1, precision)
				for e, share := range shares {
					if !(share > 1e-4) {
						continue
					}
					own, sum, scale := &pulls[j*count+e][part], &sums[e][part], m.envs[e].Scales[part]
					weight, force := share*(tuning.ClockTails+p.axes[part])/(tuning.ClockTails+own.distance/scale), own.force[:len(sum.force)]
					kernels.Axpy64(sum.force, weight, force)
					kernels.Axpy64(sum.precision, weight, precision)
					sum.distance, sum.axes = sum.distance+weight*own.distance, sum.axes+share*p.axes[part]
					addOuter(gradient[part], weight/scale, force)
				}
			}
		}
	}
	m.score += float64(count-1) * parameters * math.Log(max(total, 20))
	return sums, gradient, total
}

func (m *mixture) maximise(sums [][parts]moments, gradient [parts][]float64, total float64) {
	for e := range m.envs {
		size := 1.0
		for _, shares := range m.shares {
			size += shares[e]
		}
		m.envs[e].Share = size / float64(len(m.units)+len(m.envs))
	}
	for part := range parts {
		logScale, n := 0.0, len(m.spaces[part].Axes)
		for e := range m.envs {
			env, sum := &m.envs[e], sums[e][part]
			if sum.precision[0] > 0 {
				covariance, _ := invert(sum.precision)
				kernels.Axpy64(env.Centres[part], 1, covariance.Apply(sum.force))
			}
			env.Scales[part] = (sum.distance + tuning.ClockScaleWorth) / (sum.axes + tuning.ClockScaleWorth)
			logScale += env.Share * math.Log(env.Scales[part])
		}
		if m.frozen {
			continue
		}
		// Scales that all fell together would undo the floor.
		for e := range m.envs {
			m.envs[e].Scales[part] /= math.Exp(logScale)
		}
		scatter, half := m.spaces[part].Scatter, square(make([]float64, n*n), n)
		next := slices.Clone(scatter)
		kernels.MulTransAAdd64(half, 1/total, square(gradient[part], n), square(scatter, n))
		kernels.MulTransAAdd64(square(next, n), 1, square(scatter, n), half)
		for j := range next {
			scatter[j] = (next[j] + next[j%n*n+j/n]) / 2
		}
	}
}

// labels returns each unit's likeliest environment. An empty one takes the free unit that suits it best.
func (m *mixture) labels() []int {
	labels, sizes := num.Map(m.shares, floats.MaxIdx), make([]int, len(m.envs))
	for _, label := range labels {
		sizes[label]++
	}
	for e := range sizes {
		best := num.Absent
		for u, label := range labels {
			if sizes[e] == 0 && sizes[label] > 1 && m.units[u].fixed == num.Absent && (best == num.Absent || m.shares[u][e] > m.shares[best][e]) {
				best = u
			}
		}
		if best != num.Absent {
			sizes[labels[best]]--
			labels[best], sizes[e] = e, 1
		}
	}
	return labels
}

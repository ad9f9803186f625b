package series

import (
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// Builder makes series for one goroutine, in its arena.
type Builder struct {
	Scaling *Scaling
	Hidden  int // unmeasured channels, which follow the measured ones
	num.Arena[float32]
	// Neighbours usually have the same times, and then share their knots.
	thinned, full knots
	projector     *Projector
}

// knots is where a series with the given times keeps its states.
type knots struct {
	given, times []float64
	sample       []int32
	dt           []float32
}

// Series returns the first samples of a trajectory.
func (b *Builder) Series(tr *Trajectory, samples int) Series {
	b.thinned.place(b.Scaling, tr, tr.Times[:samples], b.Scaling.MinStep, tuning.LongestBridge)
	s := b.begin(tr, &b.thinned)
	if b.Scaling.Readout != nil {
		b.project(&s, tr)
	} else {
		b.scaleStates(&s, tr)
	}
	b.Scaling.unwrap(&s)
	s.Z, s.Restart = s.X, s.X
	if !s.Complete() {
		s.Z = b.Copy(s.X)
		b.guessJumps(&s, tr)
		interpolate(s.Z, b.thinned.times)
	}
	b.censor(&s, tr)
	return s
}

// Timeline returns a series with nothing measured and no Z, which has a knot at
// every one of the times and bridges every gap. Where tr has inputs, the times
// must begin with its own, and only doses may end before them.
func (b *Builder) Timeline(tr *Trajectory, times []float64) Series {
	b.full.place(b.Scaling, tr, times, 0, math.Inf(1))
	s := b.begin(tr, &b.full)
	num.Fill(s.X, num.Missing)
	s.Restart = s.X
	return s
}

// censor makes the cells at a sensor's limit missing. The limit stays as their first guess.
func (b *Builder) censor(s *Series, tr *Trajectory) {
	for c := 0; c < len(b.Scaling.Sensors) && b.Scaling.Readout == nil; c++ {
		sensor := &b.Scaling.Sensors[c]
		for knot := 0; (sensor.Ceiling != nil || sensor.Floor != nil && sensor.Floor.Censored) && knot < len(s.Sample); knot++ {
			if sample := int(s.Sample[knot]); sample != num.Absent && sensor.Censors(tr.States[sample*b.Scaling.Channels+c]) {
				if s.Complete() {
					s.Z = b.Copy(s.X)
				}
				s.X[knot*s.Size+c] = num.Missing
				s.Observed--
			}
		}
	}
}

func (b *Builder) begin(tr *Trajectory, k *knots) Series {
	size := (b.Scaling.States() + b.Hidden) * b.Scaling.Points
	s := Series{Size: size, Sample: k.sample, DT: k.dt, X: b.Take(len(k.sample) * size), U: b.scaleInputs(tr, k), Timings: b.Scaling.Timings}
	if s.Direct = s.U; b.Scaling.Readout != nil && s.Timings != nil {
		s.Direct = b.Copy(s.U)
	}
	b.retime(s.U, tr, k)
	if o := b.Scaling.Opening; o != nil {
		s.Opened = o.States
	}
	return s
}

// place skips samples closer than shortest. It divides a gap into at most so many
// pieces, and takes the two sides of a longer one as unrelated. A dose gets a very
// short interval of its own.
func (k *knots) place(sc *Scaling, tr *Trajectory, given []float64, shortest, mostPieces float64) {
	if slices.Equal(k.given, given) && !Dosed(sc.Timings) {
		return
	}
	*k = knots{given, append(k.times[:0], given[0]), make([]int32, 1, len(given)), make([]float32, 0, len(given))}
	for i := k.open(sc.Opening); i < len(given); i++ {
		if sc.dosesAt(tr, i-1) {
			brief := tuning.DoseShare * min(given[i]-given[i-1], sc.Step)
			k.sample, k.dt, k.times = append(k.sample, num.Absent), append(k.dt, float32(brief/sc.TimeUnit)), append(k.times, given[i-1]+brief)
		}
		last := k.times[len(k.times)-1]
		gap := given[i] - last
		if gap < shortest && i > 0 && i < len(given)-1 {
			continue
		}
		pieces := max(1, math.Ceil(sc.Steps(max(last-given[0], 0), gap)))
		if pieces > mostPieces {
			pieces, gap = 1, 0
		}
		for j := 1.0; j <= pieces; j++ {
			end, length := sc.piece(max(last-given[0], 0), gap, j, pieces)
			k.sample, k.dt, k.times = append(k.sample, num.Absent), append(k.dt, float32(length/sc.TimeUnit)), append(k.times, last+end)
		}
		k.sample[len(k.sample)-1], k.times[len(k.times)-1] = int32(i), given[i]
	}
}

// largest bounds a scaled value, so that float32 still holds its square.
const largest = 1e18

func (b *Builder) scaleStates(s *Series, tr *Trajectory) {
	sc := b.Scaling
	measured := sc.Channels * sc.Points
	for knot, sample := range s.Sample {
		row := s.Row(s.X, knot)
		if sample == num.Absent {
			num.Fill(row, num.Missing)
			continue
		}
		num.Fill(row[measured:], num.Missing)
		c, left := 0, sc.Points
		for j, v := range tr.States[int(sample)*measured:][:measured] {
			if v = sc.State(v, c); math.Abs(v) > largest {
				v = math.Copysign(largest, v)
			}
			if row[j] = float32(v); !math.IsNaN(v) {
				s.Observed++
			}
			if left--; left == 0 {
				c, left = c+1, sc.Points
			}
		}
	}
}

// scaleInputs interpolates among all samples, also those past the last knot.
func (b *Builder) scaleInputs(tr *Trajectory, k *knots) []float32 {
	sc := b.Scaling
	given, size := sc.Inputs*sc.Points, sc.NetworkInputs()*sc.Points
	if size == 0 {
		return nil
	}
	all := b.Take(len(tr.Inputs))
	for j, v := range tr.Inputs {
		all[j] = sc.Input(v, j%given/sc.Points)
	}
	interpolate(all, tr.Times)
	u := b.Take(len(k.times) * size)
	for knot, sample := range k.sample {
		row := u[knot*size:][:size]
		if sample == num.Absent {
			num.Fill(row, num.Missing)
		} else {
			copy(row[:given], all[min(int(sample), len(tr.Times)-1)*given:]) // covariates go on past the data
		}
		if sc.Time {
			num.Fill(row[given:], sc.Input(k.times[knot], sc.Inputs))
		}
	}
	interpolate(u, k.times)
	return u
}

// interpolate fills the missing cells of [time, column] values: linearly between
// known ones, level beyond them, and with zero in an empty column.
func interpolate(values []float32, times []float64) {
	size := len(values) / len(times)
	for j := range size {
		last, known := num.Absent, float32(0)
		for k := range times {
			v := values[k*size+j]
			if num.IsMissing(v) {
				continue
			}
			for m := last + 1; m < k; m++ {
				values[m*size+j] = v
				if last != num.Absent {
					values[m*size+j] = known + (v-known)*float32((times[m]-times[last])/(times[k]-times[last]))
				}
			}
			last, known = k, v
		}
		for m := last + 1; m < len(times); m++ {
			values[m*size+j] = known
		}
	}
}

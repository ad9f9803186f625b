package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Answered is a batch with a result for each of its trajectories. Those of one
// sequence have the same columns, and one may be empty only if it is alone.
type Answered[T any] struct {
	Batch
	Results []T
}

func single[T any](d *dynainfer.Dataset, l *Layout, results []T) iter.Seq2[Answered[T], error] {
	return func(yield func(Answered[T], error) bool) { yield(Answered[T]{Batch{Data: d, Layout: l}, results}, nil) }
}

// eachAnswered stops at the first error. A sequence with no batch is one, since it has no columns.
func eachAnswered[T any](batches iter.Seq2[Answered[T], error], visit func(b Answered[T], first bool) error) error {
	first := true
	for b, err := range batches {
		if err == nil && len(b.Results) != len(b.Data.Trajectories) {
			err = fmt.Errorf("there are %d results for %d trajectories", len(b.Results), len(b.Data.Trajectories))
		}
		if err == nil {
			err = visit(b, first)
		}
		if err != nil {
			return err
		}
		first = false
	}
	if first {
		return errors.New("there is no batch to write")
	}
	return nil
}

func writeHistory(w io.Writer, history []dynainfer.Step) error {
	t, err := newRowWriter(w, ',', []string{"step", "stage", "envs", "loss", "objective", "moved"})
	if err != nil {
		return err
	}
	return t.write(len(history), oneRow, func(r *rowBuffer, i, _, _ int) {
		s := &history[i]
		r.integer(s.Step)
		r.text(s.Stage)
		r.integer(s.Envs)
		r.statistics(s.Loss, s.Objective)
		r.integer(s.Moved)
		r.endRow()
	})
}

// SaveForecasts writes the forecasts for d as .npz, .csv or .tsv, under the
// names and time format of l, which may be nil. envs is the model's Envs.
func SaveForecasts(path string, d *dynainfer.Dataset, l *Layout, envs []string, forecasts []dynainfer.Forecast) error {
	return SaveForecastBatches(path, envs, single(d, l, forecasts))
}

// WriteForecasts writes what [SaveForecasts] puts in a .csv file.
func WriteForecasts(w io.Writer, d *dynainfer.Dataset, l *Layout, envs []string, forecasts []dynainfer.Forecast) error {
	return WriteForecastBatches(w, envs, single(d, l, forecasts))
}

// SaveForecastBatches is [SaveForecasts] for one batch after another, and keeps
// none of them. It returns an error of the sequence as it is.
func SaveForecastBatches(path string, envs []string, batches iter.Seq2[Answered[dynainfer.Forecast], error]) error {
	if err := CheckOutput(path); err != nil {
		return err
	}
	var ofSequence error
	watched := func(yield func(Answered[dynainfer.Forecast], error) bool) {
		batches(func(b Answered[dynainfer.Forecast], err error) bool {
			ofSequence = err
			return yield(b, err)
		})
	}
	err := Save(path, func(w io.Writer) error {
		if delimiter := delimiterOf(path); delimiter != 0 {
			return writeForecastTable(w, delimiter, envs, watched)
		}
		return writeForecastArrays(w, filepath.Dir(path), envs, watched)
	})
	return cmp.Or(ofSequence, err)
}

// WriteForecastBatches is [WriteForecasts] for one batch after another.
func WriteForecastBatches(w io.Writer, envs []string, batches iter.Seq2[Answered[dynainfer.Forecast], error]) error {
	return writeForecastTable(w, ',', envs, batches)
}

// idColumns returns the name of the id, and the attributes that hold its parts:
// an id of several columns comes back both joined and in its parts.
func idColumns(d *dynainfer.Dataset, l *Layout) (name string, parts []int) {
	if len(l.ID) == 1 {
		return l.ID[0], nil
	}
	for _, name := range l.ID {
		if at := slices.Index(d.Attributes, name); at >= 0 {
			parts = append(parts, at)
		}
	}
	return keyIDs, parts
}

func writeForecastTable(w io.Writer, delimiter byte, envs []string, batches iter.Seq2[Answered[dynainfer.Forecast], error]) error {
	var t *rowWriter
	var bounds []string
	return eachAnswered(batches, func(b Answered[dynainfer.Forecast], first bool) (err error) {
		d, l := b.Data, cmp.Or(b.Layout, &Layout{})
		if len(d.Grid) > 0 {
			return errFieldAsTable
		}
		idName, idParts := idColumns(d, l)
		if first {
			for _, name := range onlyIf(len(b.Results) > 0 && b.Results[0].Lower != nil, d.Channels...) {
				bounds = append(bounds, name+"_lower", name+"_upper")
			}
			if t, err = newRowWriter(w, delimiter, []string{idName}, mapped(idParts, func(at int) string { return d.Attributes[at] }),
				[]string{cmp.Or(l.Time, keyTimes)}, d.Channels, bounds, []string{keyLabels, "probability", "out_of_range"}); err != nil {
				return err
			}
		}
		channels := len(d.Channels)
		return t.write(len(b.Results), func(i int) int { return len(b.Results[i].Times) }, func(r *rowBuffer, i, from, to int) {
			f := &b.Results[i]
			r.before = r.repeatable(r.before, func() {
				r.text(idOf(d, i))
				for _, at := range idParts {
					r.text(d.Trajectories[i].Attributes[at])
				}
			})
			r.after = r.repeatable(r.after, func() {
				r.text(envs[f.Env])
				r.statistics(f.Probability)
				r.flag(f.OutOfRange)
			})
			for k := from; k < to; k++ {
				r.repeat(r.before)
				r.time(l, k, f.Times[k])
				r.numbers(f.States[k*channels:][:channels]...)
				for c := range len(bounds) / 2 {
					r.numbers(f.Lower[k*channels+c], f.Upper[k*channels+c])
				}
				r.repeat(r.after)
				r.endRow()
			}
		})
	})
}

func writeForecastArrays(w io.Writer, dir string, envs []string, batches iter.Seq2[Answered[dynainfer.Forecast], error]) error {
	var (
		s             *stacker
		labels        []string
		probabilities []float64
		outOfRange    []uint8
	)
	defer func() {
		if s != nil {
			s.close()
		}
	}()
	if err := eachAnswered(batches, func(b Answered[dynainfer.Forecast], first bool) (err error) {
		sample := sampleShape(b.Data.Channels, b.Data)
		if first {
			s = newStacker(dir, b.Data)
			err = s.add(keyStates, sample, nil) // even with no forecasts
		}
		for i := 0; i < len(b.Results) && err == nil; i++ {
			f := &b.Results[i]
			if err = cmp.Or(s.begin(idOf(b.Data, i), f.Times), s.add(keyStates, sample, f.States)); f.Lower != nil {
				err = cmp.Or(err, s.add("lower", sample, f.Lower), s.add("upper", sample, f.Upper))
			}
			labels, probabilities, outOfRange = append(labels, envs[f.Env]), append(probabilities, f.Probability), append(outOfRange, 0)
			if f.OutOfRange {
				outOfRange[len(outOfRange)-1] = 1
			}
		}
		return err
	}); err != nil {
		return err
	}
	s.arrays[keyLabels], s.arrays["probability"], s.arrays["out_of_range"] = namesArray(labels), vector(probabilities), vector(outOfRange)
	return s.write(w)
}

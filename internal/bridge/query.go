package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// question is data that is put to a model, and the start of the reply.
type question struct {
	dynainfer.Query
	*reply
	model *dynainfer.Model
	data  *dynainfer.Dataset
}

func (s *server) question(r *request) (*question, error) {
	m, err := s.model(r)
	if err != nil {
		return nil, err
	}
	d, l, err := r.read(m)
	if err != nil {
		return nil, err
	}
	q := &question{dynainfer.Query{Prefix: r.Prefix, Env: r.Env, Band: r.Band, Threads: r.Threads}, r.replyOn(d, l), m, d}
	if r.Until != nil {
		end, err := l.ParseTime(*r.Until)
		if err != nil {
			return nil, &dynainfer.SettingError{Name: "until", Reason: err.Error()}
		}
		q.Until = &end
	}
	return q, nil
}

func (s *server) assign(ctx context.Context, r *request) (*reply, error) {
	q, err := s.question(r)
	if err != nil {
		return nil, err
	}
	found, segments, err := q.model.Segments(ctx, q.data, q.Query)
	if err != nil {
		return nil, err
	}
	q.addAssignments(found)
	q.addSegments(q.data, found, segments)
	return q.reply, nil
}

func (s *server) probabilities(ctx context.Context, r *request) (*reply, error) {
	q, err := s.question(r)
	if err != nil {
		return nil, err
	}
	rows, err := q.model.Probabilities(ctx, q.data, q.Query)
	q.arrays["probabilities"] = dynainfer.Array{Shape: []int{len(rows), len(q.model.Envs())}, Data: slices.Concat(rows...)}
	return q.reply, err
}

// forecast joins the samples of all trajectories.
func (s *server) forecast(ctx context.Context, r *request) (*reply, error) {
	q, err := s.question(r)
	if err != nil {
		return nil, err
	}
	all, err := q.model.Forecast(ctx, q.data, q.Query)
	if err != nil {
		return nil, err
	}
	type forecast = dynainfer.Forecast
	q.addAssignments(each(all, func(f forecast) dynainfer.Assignment { return f.Assignment }))
	q.arrays["out_of_range"] = vector(each(all, func(f forecast) uint8 { return flag(f.OutOfRange) }))
	q.arrays["lengths"] = vector(each(all, func(f forecast) int64 { return int64(len(f.Times)) }))
	times := slices.Concat(each(all, func(f forecast) []float64 { return f.Times })...)
	q.arrays["t"], q.head["channels"] = vector(times), q.data.Channels
	for name, values := range map[string]func(forecast) []float64{
		"x": func(f forecast) []float64 { return f.States }, "lower": func(f forecast) []float64 { return f.Lower }, "upper": func(f forecast) []float64 { return f.Upper },
	} {
		if joined := slices.Concat(each(all, values)...); len(joined) > 0 {
			q.arrays[name] = dynainfer.Array{Shape: append([]int{len(times), len(q.data.Channels)}, q.data.Grid...), Data: joined}
		}
	}
	return q.reply, nil
}

func (s *server) evaluate(ctx context.Context, r *request) (*reply, error) {
	q, err := s.question(r)
	if err != nil {
		return nil, err
	}
	scores, err := q.model.Evaluate(ctx, q.data, q.Query)
	if err != nil {
		return nil, err
	}
	return q.reply, q.addJSON("scores", scores)
}

// rate takes a row of "x" and of "u" for each of "t".
func (s *server) rate(_ context.Context, r *request) (*reply, error) {
	m, err := s.model(r)
	if err != nil {
		return nil, err
	}
	times, states, inputs := valuesOf[float64](r.arrays, "t"), valuesOf[float64](r.arrays, "x"), valuesOf[float64](r.arrays, "u")
	row := func(values []float64, i int) []float64 {
		return values[i*len(values)/len(times):][:len(values)/len(times)]
	}
	rates := make([]float64, 0, len(states))
	for i, time := range times {
		rate, err := m.Rate(r.Env, time, row(states, i), row(inputs, i))
		if err != nil {
			if len(times) > 1 {
				err = fmt.Errorf("state %d: %w", i, err)
			}
			return nil, err
		}
		rates = append(rates, rate...)
	}
	return &reply{map[string]any{}, dynainfer.Arrays{"rates": vector(rates)}}, nil
}

// explain gives what "explain --json" prints, and the equations in its other notations.
func (s *server) explain(_ context.Context, r *request) (*reply, error) {
	m, err := s.model(r)
	if err != nil {
		return nil, err
	}
	x, err := m.Explain()
	if err != nil {
		return nil, err
	}
	a := newReply()
	a.head["notations"] = each(x.Environments, func(e dynainfer.Explained) []map[string]string {
		return each(e.Equations, func(rate dynainfer.Named[dynainfer.Formula]) map[string]string {
			return map[string]string{"state": rate.Name, "text": rate.Value.Text, "latex": rate.Value.LaTeX, "sympy": rate.Value.SymPy}
		})
	})
	return a, a.addJSON("explanation", x)
}

// addJSON adds a value as the command prints it, with null for what is not finite.
func (a *reply) addJSON(name string, value any) error {
	var text bytes.Buffer
	err := trajio.WriteJSON(&text, value)
	a.head[name] = json.RawMessage(text.Bytes())
	return err
}

func (a *reply) addAssignments(all []dynainfer.Assignment) {
	type assignment = dynainfer.Assignment
	a.arrays["env"] = vector(each(all, func(v assignment) int64 { return int64(v.Env) }))
	a.arrays["loss"] = vector(each(all, func(v assignment) float64 { return v.Loss }))
	a.arrays["margin"] = vector(each(all, func(v assignment) float64 { return v.Margin }))
	a.arrays["probability"] = vector(each(all, func(v assignment) float64 { return v.Probability }))
	a.arrays["unexplained"] = vector(each(all, func(v assignment) uint8 { return flag(v.Unexplained) }))
	a.arrays["switches"] = vector(each(all, func(v assignment) uint8 { return flag(v.Switches) }))
}

// segmentTimes names the columns of segments.csv that hold times.
var segmentTimes = []string{"from", "to", "from_earliest", "from_latest"}

// addSegments adds the columns of segments.csv, with positions for names.
func (a *reply) addSegments(d *dynainfer.Dataset, found []dynainfer.Assignment, segments map[int][]dynainfer.Segment) {
	var trajectories, envs []int64
	var probabilities []float64
	var times [4][]float64
	for i, label := range trajio.Labels(found, segments) {
		own := d.Trajectories[i].Times
		for k, s := range label.Parts(len(own)) {
			trajectories, envs, probabilities = append(trajectories, int64(i)), append(envs, int64(s.Env)), append(probabilities, s.Probability)
			row := [4]float64{own[s.From], own[s.To-1], math.NaN(), math.NaN()}
			if k > 0 {
				row[2], row[3] = own[s.Earliest], own[s.Latest]
			}
			for c, time := range row {
				times[c] = append(times[c], time)
			}
		}
	}
	a.arrays["segment/trajectory"], a.arrays["segment/env"], a.arrays["segment/probability"] = vector(trajectories), vector(envs), vector(probabilities)
	for c, name := range segmentTimes {
		a.arrays["segment/"+name] = vector(times[c])
	}
}

func each[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

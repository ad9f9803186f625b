package trajio

import (
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"math"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Label is all that a model says of where a trajectory belongs.
type Label struct {
	dynainfer.Assignment
	Segments []dynainfer.Segment // nil if it never changes environment
	Code     []float64           // its own, if that is known
}

// Labels joins the results of [dynainfer.Model.Segments].
func Labels(assignments []dynainfer.Assignment, segments map[int][]dynainfer.Segment) []Label {
	labels := mapped(assignments, func(a dynainfer.Assignment) Label { return Label{Assignment: a} })
	for i, own := range segments {
		labels[i].Segments = own
	}
	return labels
}

// Parts returns the segments of a trajectory of so many samples, of which there is at least one.
func (l *Label) Parts(samples int) []dynainfer.Segment {
	if l.Segments != nil {
		return l.Segments
	}
	return []dynainfer.Segment{{To: samples, Env: l.Env, Probability: l.Probability}}
}

func fittedLabels(result *dynainfer.Result) []Label {
	labels := Labels(result.Assignments, result.Segments)
	for i, code := range result.Codes {
		labels[i].Code = code
	}
	return labels
}

// LabelOutput says where labels go, in each of their forms. Any writer may be nil.
type LabelOutput struct {
	Labels   io.Writer // gets the columns of labels.csv
	Segments io.Writer // gets those of segments.csv
	JSON     io.Writer // gets both, as a line for each trajectory
}

// WriteAssignments writes the columns of labels.csv: trajectory, env, loss,
// margin, probability, unexplained, switches, then the data's attributes. envs
// is the model's Envs.
func WriteAssignments(w io.Writer, d *dynainfer.Dataset, envs []string, assignments []dynainfer.Assignment) error {
	return LabelOutput{Labels: w}.Write(envs, single(d, nil, Labels(assignments, nil)))
}

// Write writes one batch after another, and keeps none. envs is the model's Envs.
func (o LabelOutput) Write(envs []string, batches iter.Seq2[Answered[Label], error]) error {
	var labels, segments *rowWriter
	var codes []string
	return eachAnswered(batches, func(b Answered[Label], first bool) (err error) {
		b.Layout = cmp.Or(b.Layout, &Layout{})
		if first && o.Labels != nil {
			for i := range b.Results {
				for len(codes) < len(b.Results[i].Code) {
					codes = append(codes, "code_"+strconv.Itoa(len(codes)+1))
				}
			}
			labels, err = newRowWriter(o.Labels, ',', []string{"trajectory", "env", "loss", "margin", "probability", "unexplained", "switches"}, b.Data.Attributes, codes)
		}
		if first && o.Segments != nil && err == nil {
			segments, err = newRowWriter(o.Segments, ',', []string{"trajectory", "from", "to", "env", "probability", "from_earliest", "from_latest"})
		}
		if labels != nil && err == nil {
			err = writeLabels(labels, envs, b, len(codes))
		}
		if segments != nil && err == nil {
			err = writeSegments(segments, envs, b)
		}
		if o.JSON != nil && err == nil {
			err = writeLabelLines(o.JSON, envs, b)
		}
		return err
	})
}

func writeLabels(t *rowWriter, envs []string, b Answered[Label], codeLength int) error {
	return t.write(len(b.Results), oneRow, func(r *rowBuffer, i, _, _ int) {
		l := &b.Results[i]
		r.text(idOf(b.Data, i), envs[l.Env])
		r.statistics(l.Loss, l.Margin, l.Probability)
		r.flag(l.Unexplained)
		r.flag(l.Switches)
		r.text(b.Data.Trajectories[i].Attributes...)
		for c := range codeLength {
			if c < len(l.Code) {
				r.statistics(l.Code[c])
			} else {
				r.text("")
			}
		}
		r.endRow()
	})
}

func writeSegments(t *rowWriter, envs []string, b Answered[Label]) error {
	return t.write(len(b.Results), func(i int) int { return max(len(b.Results[i].Segments), 1) }, func(r *rowBuffer, i, from, to int) {
		times := b.Data.Trajectories[i].Times
		at := func(sample int) { r.time(b.Layout, sample, times[sample]) }
		for k, s := range b.Results[i].Parts(len(times))[from:to] {
			r.text(idOf(b.Data, i))
			at(s.From)
			at(s.To - 1)
			r.text(envs[s.Env])
			if r.statistics(s.Probability); from+k == 0 {
				r.text("", "")
			} else {
				at(s.Earliest)
				at(s.Latest)
			}
			r.endRow()
		}
	})
}

func writeLabelLines(w io.Writer, envs []string, b Answered[Label]) error {
	type segment struct {
		From        any      `json:"from"`
		To          any      `json:"to"`
		Env         string   `json:"env"`
		Probability *float64 `json:"probability"`
		Earliest    any      `json:"from_earliest"`
		Latest      any      `json:"from_latest"`
	}
	type line struct {
		Trajectory  string    `json:"trajectory"`
		Env         string    `json:"env"`
		Loss        *float64  `json:"loss"`
		Margin      *float64  `json:"margin"`
		Probability *float64  `json:"probability"`
		Unexplained bool      `json:"unexplained"`
		Switches    bool      `json:"switches"`
		Segments    []segment `json:"segments"`
	}
	finite := func(v float64) *float64 {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
		return &v
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for i, l := range b.Results {
		times := b.Data.Trajectories[i].Times
		at := func(sample int) any {
			if b.Layout.TimeFormat == "" {
				return times[sample]
			}
			return b.Layout.FormatTime(times[sample])
		}
		segments := mapped(l.Parts(len(times)), func(s dynainfer.Segment) segment {
			return segment{at(s.From), at(s.To - 1), envs[s.Env], finite(s.Probability), at(s.Earliest), at(s.Latest)}
		})
		segments[0].Earliest, segments[0].Latest = nil, nil
		if err := encoder.Encode(line{idOf(b.Data, i), envs[l.Env], finite(l.Loss), finite(l.Margin), finite(l.Probability), l.Unexplained, l.Switches, segments}); err != nil {
			return err
		}
	}
	return nil
}

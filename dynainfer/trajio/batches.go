package trajio

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Sizes of a batch, in float64 values.
const (
	batchValues = 1 << 19
	oneBatch    = math.MaxInt
)

// Batch is a run of whole trajectories.
type Batch struct {
	Data   *dynainfer.Dataset
	Layout *Layout
	// First is the position of Data's first trajectory among the Total in all batches.
	First, Total int
}

var errStopped = errors.New("the caller wants no more batches")

// Batches yields what [ReadFor] returns, or [Read] if m is nil, in order and a
// few megabytes at a time. Every batch has the same channels, attributes and
// layout, and ids that are distinct over all batches. An error ends the sequence.
//
// Large files are read twice, so that a fault anywhere is found before the first
// batch; a large pipe is copied to a temporary file for that. A workbook, a wide
// table, a table whose rows are not grouped by trajectory and an array in
// Fortran order are each held whole. Data with groups comes as one batch.
func Batches(m *dynainfer.Model, o Options, paths ...string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		r, err := newRequest(m, o, paths)
		if err == nil {
			err = r.read(paths, batchValues, func(b Batch) error {
				if !yield(b, nil) {
					return errStopped
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Batch{}, err)
		}
	}
}

// read surveys the files, and then passes on batches of about the given size.
func (r *request) read(paths []string, size int, each func(Batch) error) error {
	s := &survey{request: r, sources: newSources(paths), size: size}
	defer func() {
		for _, src := range s.sources {
			src.discardCopy()
		}
	}()
	if err := s.run(); err != nil {
		return err
	}
	var waiting [][]dynainfer.Trajectory
	first, held := 0, 0
	flush := func() error {
		d := s.shape
		if d.Trajectories = waiting[0]; len(waiting) > 1 {
			d.Trajectories = slices.Concat(waiting...)
		}
		b := Batch{Data: &d, Layout: &s.layout, First: first, Total: s.count}
		waiting, first, held = nil, first+len(d.Trajectories), 0
		return each(b)
	}
	for _, src := range s.sources {
		var stopped error
		err := s.replay(src, func(p *part) error {
			waiting, held = append(waiting, p.Trajectories), held+p.size()
			if 2*held >= size && !s.grouped {
				stopped = flush()
			}
			return stopped
		})
		if err != nil {
			return cmp.Or(stopped, inFile(src.name, err))
		}
	}
	if len(waiting) > 0 {
		return flush()
	}
	return nil
}

// replay passes on a file's parts in their final form, from memory or by reading it again.
func (s *survey) replay(src *source, each func(*part) error) error {
	errChanged, count := errors.New("it changed while it was being read"), 0
	conformed := func(p *part) error {
		if count += len(p.Trajectories); count > src.count || len(p.Channels) != len(s.shape.Channels) || len(p.Inputs) != len(s.shape.Inputs) || !slices.Equal(p.Grid, s.shape.Grid) {
			return errChanged
		}
		if err := s.conform(src, p); err != nil {
			return err
		}
		return each(p)
	}
	for i, p := range src.kept {
		src.kept[i] = nil
		if err := conformed(p); err != nil {
			return err
		}
	}
	if count > 0 {
		return nil
	}
	if err := s.parts(src, conformed); err != nil || count == src.count {
		return err
	}
	return errChanged
}

// conform gives a part the channels, attributes and ids that the survey settled on.
func (s *survey) conform(src *source, p *part) error {
	if p.namedChannels {
		if err := p.selectChannels(s.namedStates, s.shape.Inputs); err != nil {
			return err
		}
	}
	if !slices.Equal(p.Attributes, s.shape.Attributes) || len(src.Attributes) < len(p.Attributes) {
		p.selectAttributes(mapped(s.shape.Attributes, func(name string) int {
			if at := indexOfName(src.Attributes, name); at >= 0 {
				return slices.Index(p.Attributes, src.Attributes[at])
			}
			return -1
		}))
	}
	if p.layout.Label != src.layout.Label {
		p.setFacts(labelRole, "", make([]string, len(p.Trajectories)))
	}
	if s.idsCollide {
		p.setIDs(packed(len(p.Trajectories), func(text []byte, i int) []byte {
			return append(append(append(text, src.stem...), ':'), p.Trajectories[i].ID...)
		}))
	}
	return nil
}

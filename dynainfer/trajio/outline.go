package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// unsettled marks an error that a piece of a table may have though the whole has none.
type unsettled struct{ error }

func (u unsettled) Unwrap() error { return u.error }

var (
	errPiecesDiffer = unsettled{errors.New("its rows are not all written alike")}
	errUnsorted     = errors.New("the ids do not increase")
	errTooMuchData  = fmt.Errorf("the data passes the limit of %d trajectories or %d values", dynainfer.MaxTrajectories, dynainfer.MaxValues)
)

// outline is what holds for all parts of one file.
type outline struct {
	part                   // without trajectories
	first, count, values   int
	memory, fewestChannels int
	firstID                string
	step                   float64 // typical of the first trajectory that has one
	grouped                bool
	filled                 map[string]bool // attributes that have a value
	ids                    idSet
	kept                   []*part // nil if they did not fit
}

// add takes in the next part, and keeps it if all so far fit in room.
func (o *outline) add(p *part, room int) error {
	if o.count == 0 {
		o.start(p)
	} else if err := o.merge(p); err != nil {
		return err
	}
	for i := range p.Trajectories {
		tr := &p.Trajectories[i]
		if fresh, err := o.ids.add(tr.ID); err != nil {
			return err
		} else if !fresh || tr.ID == "" {
			err := fmt.Errorf("the id %.40q of trajectory %d is empty or repeated", tr.ID, o.count+i)
			if p.columns != nil { // the rows of a table may come in any order
				return unsettled{err}
			}
			return err
		}
		if o.step == 0 {
			o.step = typicalStep(tr.Times)
		}
		o.grouped = o.grouped || tr.Group != ""
	}
	for a, name := range p.Attributes {
		o.filled[name] = o.filled[name] || slices.ContainsFunc(p.Trajectories, func(tr dynainfer.Trajectory) bool { return tr.Attributes[a] != "" })
	}
	o.count, o.values, o.memory = o.count+len(p.Trajectories), o.values+p.values(), o.memory+p.size()
	if o.kept = append(o.kept, p); o.memory > room {
		o.kept = nil
	}
	if o.count > dynainfer.MaxTrajectories || o.values > dynainfer.MaxValues {
		return errTooMuchData
	}
	return nil
}

func (o *outline) start(p *part) {
	o.part, o.firstID, o.fewestChannels, o.filled = *p, p.Trajectories[0].ID, len(p.Channels), map[string]bool{}
	o.Trajectories, o.Attributes, o.columns = nil, slices.Clone(p.Attributes), slices.Clone(p.columns)
	o.layout.Epoch = o.layout.Dated() || o.layout.TimeFormat == "" && canBeEpoch(p.Trajectories[0].Times[0])
}

func (o *outline) merge(p *part) error {
	if len(p.columns) != len(o.columns) || p.layout.Wide != o.layout.Wide {
		return errPiecesDiffer
	}
	for c := range p.columns {
		if !o.columns[c].merge(p.columns[c]) {
			return errPiecesDiffer
		}
	}
	o.fewestChannels, o.unmapped = min(o.fewestChannels, len(p.Channels)), o.unmapped+p.unmapped
	// What changes within a trajectory of any part is no attribute and no label.
	if !slices.Equal(o.Attributes, p.Attributes) {
		o.Attributes = slices.DeleteFunc(o.Attributes, func(name string) bool { return !slices.Contains(p.Attributes, name) })
	}
	l := &o.layout
	if p.layout.Label != l.Label {
		l.Label = ""
	}
	if l.Dated() && len(p.layout.TimeFormat) > len(l.TimeFormat) {
		l.TimeFormat, l.Zone = p.layout.TimeFormat, p.layout.Zone
	}
	if unitOf(l.TimeFormat) != unitOf(p.layout.TimeFormat) {
		l.TimeFormat = clockFormat
	}
	if l.Dates = cmp.Or(l.Dates, p.layout.Dates); p.layout.Dates != "" && p.layout.Dates != l.Dates {
		return errPiecesDiffer
	}
	l.addSkipped(p.layout.Skipped...)
	return nil
}

func (o *outline) dropEmptyAttributes() {
	o.Attributes = slices.DeleteFunc(o.Attributes, func(name string) bool { return !o.filled[name] })
}

// skippedColumns says why columns of a table are no states.
func (p *part) skippedColumns() (notes []string) {
	for _, column := range p.columns {
		if column.reason != "" && column.reason != isState && !slices.Contains(p.Channels, column.name) && (column.reason != isEmpty || !column.unnamed) {
			notes = append(notes, column.name+" ("+column.reason+")")
		}
	}
	return notes
}

// typicalStep is the median distance between times, or 0.
func typicalStep(times []float64) float64 {
	const enough = 1000
	var steps []float64
	for k := 1; k < min(len(times), enough); k++ {
		steps = append(steps, times[k]-times[k-1])
	}
	if slices.Sort(steps); len(steps) == 0 {
		return 0
	}
	return steps[len(steps)/2]
}

// idSet finds repeated ids. Those that increase, as text or as numbers, need no
// memory; others need a hash each.
type idSet struct {
	hashes             map[uint64]struct{}
	last               string
	notText, notNumber bool // orders that the ids have broken
}

var idSeed = maphash.MakeSeed()

// add returns errUnsorted if it cannot tell without hashes.
func (s *idSet) add(id string) (fresh bool, err error) {
	if s.hashes != nil {
		before := len(s.hashes)
		s.hashes[maphash.String(idSeed, id)] = struct{}{}
		return len(s.hashes) > before, nil
	}
	s.notText = s.notText || id <= s.last
	s.notNumber = s.notNumber || len(id) < len(s.last) || len(id) == len(s.last) && id <= s.last
	if s.last = id; s.notText && s.notNumber {
		return false, errUnsorted
	}
	return true, nil
}

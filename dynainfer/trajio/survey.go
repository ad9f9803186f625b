package trajio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// survey reads all files once, checks them, and settles what depends on all of
// the data. It keeps the parts that it read while they fit in one batch.
type survey struct {
	*request
	sources []*source
	size    int // of a batch

	shape       dynainfer.Dataset // without trajectories
	namedStates []string          // as the files call them
	layout      Layout
	count       int
	grouped     bool
	idsCollide  bool // some id is in two files
}

func (s *survey) run() error {
	if err := s.outlineAll(); err != nil {
		return err
	}
	states, agreed := s.guessStates()
	if !agreed {
		s.guessed = states
		if err := s.outlineAll(); err != nil {
			return err
		}
	}
	return s.settle()
}

func (s *survey) outlineAll() error {
	s.count, s.grouped, s.idsCollide = 0, false, false
	values, room, seen := 0, s.size, map[uint64]struct{}{}
	for _, src := range s.sources {
		if err := s.outlineFile(src, room); err != nil {
			return inFile(src.name, err)
		}
		if src.kept != nil {
			room -= src.memory
		}
		if s.count, values = s.count+src.count, values+src.values; s.count > dynainfer.MaxTrajectories || values > dynainfer.MaxValues {
			return inFile(src.name, errTooMuchData)
		}
		s.grouped = s.grouped || src.grouped
		if len(s.sources) > 1 && !s.idsCollide {
			before := len(seen)
			for hash := range src.ids.hashes {
				seen[hash] = struct{}{}
			}
			s.idsCollide = len(seen) < before+len(src.ids.hashes)
		}
		src.ids = idSet{}
	}
	return nil
}

// outlineFile reads a file in the least memory that its content allows.
func (s *survey) outlineFile(src *source, room int) error {
	hashed := len(s.sources) > 1
	attempt := func() error {
		src.outline = outline{first: s.count}
		return s.parts(src, func(p *part) error {
			// Data that is held whole gains nothing from a second attempt.
			if src.count == 0 && (hashed || p.named && (s.size == oneBatch || p.columns != nil && !src.inPieces)) {
				src.ids.hashes = make(map[uint64]struct{}, len(p.Trajectories))
			}
			if src.count == 0 && len(s.sources) == 1 {
				return src.add(p, oneBatch) // it is in memory already, and may be all there is
			}
			return src.add(p, room)
		})
	}
	withOrder := func(order string) error {
		src.order = order
		err := attempt()
		if errors.Is(err, errUnsorted) {
			hashed = true
			return attempt()
		}
		return err
	}
	err := withOrder(src.order)
	if errors.As(err, new(openOrder)) && src.inPieces {
		// Another piece may settle whether the day or the month comes first.
		fitting := slices.DeleteFunc(Choices("dates"), func(order string) bool { return withOrder(order) != nil })
		if len(fitting) == 1 {
			return withOrder(fitting[0])
		}
	}
	if errors.As(err, new(unsettled)) && src.inPieces {
		src.whole, src.inPieces = true, false
		return attempt()
	}
	return err
}

// parts reads a file, and adds the ids and facts that come from outside it.
func (s *survey) parts(src *source, each func(*part) error) error {
	position := src.first
	return src.read(s.request, s.size, func(p *part) error {
		n := len(p.Trajectories)
		switch {
		case p.named:
		case p.alone && len(s.sources) > 1:
			p.Trajectories[0].ID = src.stem
		default:
			p.setIDs(packed(n, func(text []byte, i int) []byte { return strconv.AppendInt(text, int64(position+i), 10) }))
		}
		position += n
		for role, wanted := range p.fromFile {
			if wanted {
				p.setFacts(role, FileColumn, slices.Repeat([]string{src.stem}, n))
			}
		}
		if s.idMap != nil {
			if err := s.idMap.join(p, src.stem); err != nil {
				return err
			}
		}
		if len(s.sources) > 1 {
			p.addAttribute(FileColumn, slices.Repeat([]string{src.stem}, n))
		}
		return each(p)
	})
}

// guessStates returns the columns that look like measurements in any table, so
// that a flat channel in one of them is not lost, and whether all chose those.
func (s *survey) guessStates() (states []string, agreed bool) {
	var tables []*source
	for _, src := range s.sources {
		if !src.guessed {
			continue
		}
		for _, column := range src.columns {
			known := func(state string) bool {
				return state == column.name || tables != nil && strings.EqualFold(state, column.name)
			}
			if column.reason == isState && !slices.ContainsFunc(states, known) {
				states = append(states, column.name)
			}
		}
		tables = append(tables, src)
	}
	return states, !slices.ContainsFunc(tables, func(src *source) bool { return src.fewestChannels < len(states) })
}

// settle joins the files' outlines.
func (s *survey) settle() error {
	first := s.sources[max(0, slices.IndexFunc(s.sources, func(src *source) bool { return src.namedChannels }))]
	s.shape = dynainfer.Dataset{Channels: first.Channels, Grid: first.Grid, Inputs: orElse(first.Inputs, nil)}
	s.namedStates, s.layout = first.Channels, first.layout
	l, counted, unmapped := &s.layout, false, 0
	l.Skipped = first.skippedColumns()
	for _, src := range s.sources {
		if err := s.checkFile(src, first); err != nil {
			return inFile(src.name, err)
		}
		src.dropEmptyAttributes()
		for _, name := range src.Attributes {
			if !slices.Contains(s.shape.Attributes, name) && (src == s.sources[0] || indexOfName(s.shape.Attributes, name) < 0) {
				s.shape.Attributes = append(s.shape.Attributes, name)
			}
		}
		l.addSkipped(src.layout.Skipped...)
		counted, unmapped = counted || src.layout.DT != 0, unmapped+src.unmapped
	}
	// Channels without names of their own take the model's.
	if len(first.Channels) == len(s.stored.State) && (!first.namedChannels || s.stored.unnamedState()) {
		s.shape.Channels = s.stored.State
	}
	l.State, l.Input = s.shape.Channels, s.shape.Inputs
	l.Decimal, l.Dates = cmp.Or(s.Decimal, s.stored.Decimal), cmp.Or(l.Dates, s.stored.Dates)
	if l.Time == "" && s.stored.elapsed() {
		l.TimeFormat = s.stored.TimeFormat
	}
	if s.DT != 0 && !counted {
		l.skip("--dt", "the data has its own times")
	}
	switch {
	case unmapped == s.count:
		return inFile(s.Map, fmt.Errorf("its column %.40q has none of the data's ids, such as %.40q; put the ids first", s.idMap.key, first.firstID))
	case unmapped > 0:
		l.skip(fmt.Sprintf("--map for %d of %d trajectories", unmapped, s.count), "it has no row for them")
	}
	return s.checkStems()
}

func (s *survey) checkFile(src, first *source) error {
	switch {
	case src.count == 0:
		return src.Validate()
	case len(src.Channels) == 0:
		return fmt.Errorf("no column looks like a state (left out: %s); name the states with --state", cmp.Or(printable(joinFew(src.skippedColumns())), "none"))
	case !slices.Equal(src.Grid, first.Grid) || len(src.Channels) != len(first.Channels) || len(src.Inputs) != len(first.Inputs):
		shape := func(src *source) string {
			return fmt.Sprintf("%d states, %d inputs and grid %v", len(src.Channels), len(src.Inputs), src.Grid)
		}
		return fmt.Errorf("it has %s, but %s has %s", shape(src), first.name, shape(first))
	}
	// Samples that are only counted have no clock to compare, unless the model looks at it.
	if s.stored.Time != "" && (src.layout.Time != "" || s.fitted.Settings.TimeInput) {
		if err := src.layout.sameClock(&s.stored, src.step/s.fitted.Step, "the model's training data"); err != nil {
			return err
		}
	}
	if err := src.layout.sameClock(&first.layout, src.step/first.step, first.name); err != nil || !src.namedChannels {
		return err
	}
	head := src.part // only to see that the names match
	return head.selectChannels(first.Channels, first.Inputs)
}

// checkStems makes sure that ids of the form file:id are distinct.
func (s *survey) checkStems() error {
	if !s.idsCollide {
		return nil
	}
	stems := slices.Sorted(slices.Values(mapped(s.sources, func(src *source) string { return src.stem + ":" })))
	for i := 1; i < len(stems); i++ {
		if strings.HasPrefix(stems[i], stems[i-1]) {
			return errors.New("the files' trajectories cannot be told apart by id and file name; rename the files")
		}
	}
	return nil
}

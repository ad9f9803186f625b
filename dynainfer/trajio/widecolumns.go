package trajio

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// timeLike matches the names that instruments and people give to the first column of a wide table.
var timeLike = regexp.MustCompile(`(?i)time|elapsed|zeit|temps|^(h|hrs?|hours?|s|secs?|seconds?|mins?|minutes?|days?|weeks?|months?|years?)\b|^$`)

// timeBeforeTrajectories names the column that must be the time, though its name is not a usual one, or is "".
func (t *table) timeBeforeTrajectories() string {
	end := 1
	if isPlate(t.names) {
		end = slices.IndexFunc(t.names, isWell)
	}
	var filled, named []string
	for column, name := range t.names[:end] {
		if t.cell(0, column) == "" {
			continue
		} else if filled = append(filled, t.title(column)); timeLike.MatchString(name) && (name != "" || end == 1) {
			named = append(named, t.title(column))
		}
	}
	if len(named) == 0 && isPlate(t.names) {
		named = filled
	}
	if len(named) != 1 {
		return ""
	}
	return named[0]
}

func (r *request) readWideColumns(t *table) (*part, error) {
	if r.Time == "" && r.step() == 0 && !slices.ContainsFunc(append([]string{r.stored.Time}, timeNames...), t.has) {
		r.Time = t.timeBeforeTrajectories()
	}
	c, err := pickRoles(t, r)
	if err != nil {
		return nil, err
	}
	t.dropTotals(c.id, c.time)
	t.dropSubtotals(c.time)
	t.dropUnread(c)
	s, err := newSheet(t, c, r)
	if err != nil {
		return nil, err
	}
	plate := isPlate(t.names) || countFunc(t.names, isWell) >= manyAlike && !slices.ContainsFunc(t.names[slices.IndexFunc(t.names, isWell):], isNamedOtherwise)
	if s.state == nil {
		if err := s.guessTrajectories(r, plate); err != nil {
			return nil, err
		}
	}
	all, err := s.part(r)
	if err != nil {
		return nil, err
	}
	if !all.named { // a steady temperature says nothing about one well
		all.Attributes, all.Trajectories[0].Attributes = nil, nil
	}
	p, names := *all, all.Channels
	p.Channels, p.Trajectories, p.named = []string{wideState}, nil, true
	if p.layout.ID = []string{keyIDs}; plate && !all.named {
		p.layout.ID = []string{wellName}
	}
	for _, group := range all.Trajectories {
		states := make([]float64, len(group.States))
		for c, name := range names {
			tr := group
			if tr.ID = fromSpreadsheet(name); all.named {
				tr.ID = group.ID + "/" + tr.ID
			}
			tr.States, tr.Attributes = window(states, c, c+1, len(group.Times)), slices.Clip(slices.Clone(group.Attributes))
			for k := range tr.States {
				tr.States[k] = group.States[k*len(names)+c]
			}
			if !allMissing(tr.States) {
				p.Trajectories = append(p.Trajectories, tr)
			}
		}
	}
	if len(p.Trajectories) == 0 {
		return nil, errors.New("no column holds a trajectory; name them with --state")
	}
	return &p, nil
}

func isNamedOtherwise(name string) bool { return name != "" && !isWell(name) }

// dropUnread drops the rows that a plate reader leaves when it is stopped early:
// they have the first time again, or none, and nothing else.
func (t *table) dropUnread(c *roles) {
	for c.time >= 0 && t.rows > 1 {
		last := t.row(t.rows - 1)
		if time := last[c.time]; time != "" && time != t.cell(0, c.time) && strings.Trim(time, "0:") != "" || countFunc(last, isFilled) > 1 {
			return
		}
		t.truncate(t.rows - 1)
	}
}

// guessTrajectories takes a plate's wells, or else the columns of numbers. A blank well is flat.
func (s *sheet) guessTrajectories(r *request, plate bool) error {
	for column, name := range s.names {
		if _, taken := s.taken[column]; taken {
			continue
		}
		reason := isNoWell
		if !plate || isWell(name) || name == "" || r.idMap != nil && r.idMap.has(name) {
			var err error
			if reason, err = s.classify(column, r); err != nil {
				return err
			}
		}
		if reason == isState && (name != "" || !plate) || reason != isNoWell && reason != isEmpty && name != "" && (plate || reason == isConstant && s.id == nil && s.mostlyNumbers(column)) {
			s.state = append(s.state, column)
		} else {
			s.notes[column].reason = strings.Replace(reason, isState, isNoWell, 1)
		}
	}
	return nil
}

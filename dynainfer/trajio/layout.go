package trajio

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// layoutNote is the key of the layout in Model.Notes.
const layoutNote = "layout"

// Layout records how data was read: the columns or arrays that were chosen,
// under the file's own names, and the format of its times.
type Layout struct {
	ID    []string `json:"id,omitempty"`
	Time  string   `json:"time,omitempty"`
	State []string `json:"state"`
	Input []string `json:"input,omitempty"`
	Label string   `json:"label,omitempty"`
	Pin   string   `json:"pin,omitempty"`
	Group string   `json:"group,omitempty"`
	// Subset is set if the states were picked from an array's channels.
	Subset bool `json:"subset,omitempty"`
	// Wide is WideColumns or WideRows for a table with a trajectory in each.
	Wide  string `json:"wide,omitempty"`
	Sheet string `json:"sheet,omitempty"` // of a workbook
	// DT is the step between samples that had no times, or 0.
	DT float64 `json:"dt,omitempty"`

	// TimeFormat is "" for numbers, "h:mm:ss" or "h:mm:ss AM" for a clock,
	// "d days hh:mm:ss" or "# UNIT" for a duration, or a layout of package
	// time. All but numbers become seconds.
	TimeFormat string `json:"time_format,omitempty"`
	Zone       int    `json:"zone,omitempty"`  // of the dates, in seconds east of UTC
	Epoch      bool   `json:"epoch,omitempty"` // the times can be seconds since 1970
	Dates      string `json:"dates,omitempty"`
	Decimal    string `json:"decimal,omitempty"`

	// Skipped lists what was not taken for a state, each with its reason.
	Skipped []string `json:"skipped,omitempty"`
}

// String describes the choice in one or two lines.
func (l *Layout) String() string {
	clock := l.Time
	switch {
	case l.Time == "":
		clock = "steps of " + formatNumber(l.DT, 64)
	case l.Dated():
		clock += " (dates)"
	case l.elapsed():
		clock += " (as seconds)"
	}
	id := joinFew(l.ID)
	if l.Wide != "" {
		id += " (one in each " + strings.TrimSuffix(l.Wide, "s") + ")"
	}
	var parts []string
	for _, role := range [][2]string{
		{"sheet", l.Sheet}, {"trajectory", id}, {"time", clock}, {"state", joinFew(l.State)}, {"input", joinFew(l.Input)},
		{"label", l.Label}, {"pin", l.Pin}, {"group", l.Group},
	} {
		if role[1] != "" {
			parts = append(parts, role[0]+": "+printable(role[1]))
		}
	}
	text := strings.Join(parts, "; ")
	if len(l.Skipped) > 0 {
		text += "\nleft out: " + printable(joinFew(l.Skipped))
	}
	return text
}

func (l *Layout) skip(what, why string) { l.addSkipped(what + " (" + why + ")") }

func (l *Layout) addSkipped(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(l.Skipped, note) {
			l.Skipped = append(slices.Clip(l.Skipped), note)
		}
	}
}

func joinFew(names []string) string {
	const most = 16
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// printable keeps a file's control characters from reaching a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Store saves the layout in the model's notes, for [ReadFor].
func (l *Layout) Store(m *dynainfer.Model) {
	kept := *l
	kept.Skipped = nil
	text, _ := json.Marshal(kept) // only a DT that Read refuses could fail
	if m.Notes == nil {
		m.Notes = map[string]string{}
	}
	m.Notes[layoutNote] = string(text)
}

// StoredLayout returns what [Layout.Store] saved. It is empty for a model whose data did not come from a file.
func StoredLayout(m *dynainfer.Model) (Layout, error) {
	var l Layout
	if text, ok := m.Notes[layoutNote]; ok {
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			return l, fmt.Errorf("the model's record of its columns is damaged: %w", err)
		}
	}
	return l, nil
}

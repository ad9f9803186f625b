package series

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
)

// Unit is a set of trajectories, or of their segments, that share one label.
type Unit struct {
	Members []int
	Pinned  bool
}

// Labelling is what is known of the labels before any trajectory is scored.
type Labelling struct {
	Units []Unit   // of positions in the data
	Fixed []int    // by position: the label of a pinned unit's member, or Absent
	Names []string // of the fixed labels, which come first
}

// Key reads a group or a pin from a trajectory. The empty text is none.
type Key func(*Trajectory) string

// The usual keys.
var (
	ByGroup Key = func(tr *Trajectory) string { return tr.Group }
	ByPin   Key = func(tr *Trajectory) string { return tr.Pin }
	ByLabel Key = func(tr *Trajectory) string { return tr.Label }
	ByNone  Key = func(*Trajectory) string { return "" }
)

// Grouped joins the trajectories of each group into a unit, and fixes no label.
func Grouped(d *Data, group Key) *Labelling {
	n := len(d.Trajectories)
	l := &Labelling{Fixed: num.Filled(n, num.Absent), Units: make([]Unit, 0, n)}
	unitOf, positions := map[string]int{}, num.UpTo(n)
	for i, tr := range d.Trajectories {
		if key := group(tr); key != "" {
			if u, known := unitOf[key]; known {
				l.Units[u].Members = append(l.Units[u].Members, i)
				continue
			}
			unitOf[key] = len(l.Units)
		}
		l.Units = append(l.Units, Unit{Members: positions[i : i+1 : i+1]})
	}
	return l
}

// Pinned is Grouped with the units fixed that have a pin. Pins take their labels
// from names, and add to it.
func Pinned(d *Data, group, pin Key, names []string) (*Labelling, error) {
	l, labelOf := Grouped(d, group), map[string]int{}
	l.Names = slices.Clone(names)
	for label, name := range names {
		labelOf[name] = label
	}
	for u := range l.Units {
		name := ""
		for _, i := range l.Units[u].Members {
			own := pin(d.Trajectories[i])
			if own != "" && name != "" && own != name {
				return nil, fault.New(fault.ErrData, "group %q is pinned to both %q and %q", group(d.Trajectories[i]), name, own)
			}
			name = cmp.Or(name, own)
		}
		if name == "" {
			continue
		}
		if _, known := labelOf[name]; !known {
			labelOf[name], l.Names = len(l.Names), append(l.Names, name)
		}
		l.Fix(u, labelOf[name])
	}
	return l, nil
}

// Fix pins unit u.
func (l *Labelling) Fix(u, label int) {
	l.Units[u].Pinned = true
	for _, i := range l.Units[u].Members {
		l.Fixed[i] = label
	}
}

// Free counts the units that are not pinned.
func (l *Labelling) Free() (n int) {
	for _, u := range l.Units {
		if !u.Pinned {
			n++
		}
	}
	return n
}

// Few returns a view with at most so many of the units, evenly spread.
func (l *Labelling) Few(most int) *Labelling {
	out := *l
	out.Units = num.Map(num.Spread(len(l.Units), most), func(u int) Unit { return l.Units[u] })
	return &out
}

// Only returns a view with the units that begin with one of the chosen, which are in rising order.
func (l *Labelling) Only(chosen []int) *Labelling {
	out := *l
	out.Units = slices.DeleteFunc(slices.Clone(l.Units), func(u Unit) bool {
		_, found := slices.BinarySearch(chosen, u.Members[0])
		return !found
	})
	return &out
}

// RandomLabels deals n labels out evenly, so that no environment starts empty.
func RandomLabels(n, envs int, seed uint64) []int {
	return num.Map(num.Stream(seed, num.ForLabels).Perm(n), func(i int) int { return i % envs })
}

// NumberNames extends names to count, with the lowest numbers not yet in use.
func NumberNames(names []string, count int) []string {
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	names = slices.Clone(names)
	for next := 0; len(names) < count; next++ {
		if name := strconv.Itoa(next); !taken[name] {
			names = append(names, name)
		}
	}
	return names
}

// Restrict returns the units that have some of the chosen members, with those members
// numbered as they are there.
func Restrict(units []Unit, chosen []int) (out []Unit) {
	positions := num.Filled(slices.Max(chosen)+1, num.Absent)
	for at, i := range chosen {
		positions[i] = at
	}
	for _, u := range units {
		own := Unit{Pinned: u.Pinned}
		for _, i := range u.Members {
			if i < len(positions) && positions[i] != num.Absent {
				own.Members = append(own.Members, positions[i])
			}
		}
		if own.Members != nil {
			out = append(out, own)
		}
	}
	return out
}

// Ordered returns a view with the units, and the members of each, in the given order.
func (l *Labelling) Ordered(order []int) *Labelling {
	out, unitOf, placed := *l, make([]int, len(order)), num.Filled(len(l.Units), num.Absent)
	for u, unit := range l.Units {
		for _, i := range unit.Members {
			unitOf[i] = u
		}
	}
	out.Units = make([]Unit, 0, len(l.Units))
	for at, i := range order {
		if u := unitOf[i]; placed[u] == num.Absent {
			placed[u], out.Units = len(out.Units), append(out.Units, Unit{order[at : at+1 : at+1], l.Units[u].Pinned})
		} else {
			out.Units[placed[u]].Members = append(out.Units[placed[u]].Members, i)
		}
	}
	return &out
}

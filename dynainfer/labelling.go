package dynainfer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// labelling is what is known of the labels before any trajectory is scored.
type labelling struct {
	units []unit   // of positions in the data
	fixed []int    // by position: the label of a pinned unit's member, or absent
	names []string // of the fixed labels, which come first
}

// newLabelling joins trajectories of one group into units, and fixes the units
// that have a pin. Pins take their labels from names, and add to it.
func newLabelling(d *Dataset, names []string, group, pin func(*Trajectory) string) (*labelling, error) {
	n := len(d.Trajectories)
	l := &labelling{fixed: filled(n, absent), names: slices.Clone(names)}
	unitOf, positions := map[string]int{}, upTo(n)
	for i := range d.Trajectories {
		key := group(&d.Trajectories[i])
		if u, known := unitOf[key]; known {
			l.units[u].members = append(l.units[u].members, i)
			continue
		}
		if key != "" {
			unitOf[key] = len(l.units)
		}
		l.units = append(l.units, unit{members: positions[i : i+1 : i+1]})
	}
	labelOf := map[string]int{}
	for label, name := range names {
		labelOf[name] = label
	}
	for u := range l.units {
		name := ""
		for _, i := range l.units[u].members {
			own := pin(&d.Trajectories[i])
			if own != "" && name != "" && own != name {
				return nil, fmt.Errorf("group %q is pinned to both %q and %q", group(&d.Trajectories[i]), name, own)
			}
			name = cmp.Or(name, own)
		}
		if name == "" {
			continue
		}
		if _, known := labelOf[name]; !known {
			labelOf[name], l.names = len(l.names), append(l.names, name)
		}
		l.fix(u, labelOf[name])
	}
	return l, nil
}

func (l *labelling) fix(u, label int) {
	l.units[u].pinned = true
	for _, i := range l.units[u].members {
		l.fixed[i] = label
	}
}

func groupOf(tr *Trajectory) string { return tr.Group }
func pinOf(tr *Trajectory) string   { return tr.Pin }
func labelOf(tr *Trajectory) string { return tr.Label }
func nothing(*Trajectory) string    { return "" }

// free counts the units that are not pinned.
func (l *labelling) free() (n int) {
	for _, u := range l.units {
		if !u.pinned {
			n++
		}
	}
	return n
}

// applyStrategy returns the labels that the data's pins or the strategy fix.
func applyStrategy(d *Dataset, s *Settings) (*labelling, error) {
	if s.Envs > len(d.Trajectories) {
		return nil, badSetting("envs", "%d environments need at least as many trajectories, but the data has %d", s.Envs, len(d.Trajectories))
	}
	l, err := newLabelling(d, nil, groupOf, pinOf)
	if err != nil {
		return nil, err
	}
	if s.Strategy != Infer && len(l.names) > 0 {
		return nil, badSetting("assign", "%s sets every label itself, so it cannot keep pins", s.Strategy)
	}
	if most := len(l.names) + l.free(); s.Envs > 0 && (s.Strategy == Infer || s.Strategy == Random) && (s.Envs < len(l.names) || s.Envs > most) {
		return nil, badSetting("envs", "the pins and groups allow %d to %d environments, not %d", max(1, len(l.names)), most, s.Envs)
	}
	envs := 0
	switch s.Strategy {
	case Oracle:
		if !d.Labelled() {
			return nil, badSetting("assign", "oracle needs a label for every trajectory")
		}
		if l, err = newLabelling(d, nil, groupOf, labelOf); err != nil {
			return nil, err
		}
	case AllInOne:
		envs = 1
	case OnePerEnv:
		envs = len(l.units)
	case Random:
		envs = s.Envs
	}
	if count := max(envs, len(l.names)); count > MaxEnvs {
		return nil, badSetting("assign", "%s gives %d environments; the limit is %d", s.Strategy, count, MaxEnvs)
	}
	if envs > 0 {
		labels := upTo(len(l.units))
		if s.Strategy != OnePerEnv {
			labels = randomLabels(len(l.units), envs, s.Seed)
		}
		for u, label := range labels {
			l.fix(u, label)
		}
		l.names = numberNames(nil, envs)
	}
	return l, nil
}

// randomLabels deals n labels out evenly, so that no environment starts empty.
func randomLabels(n, envs int, seed uint64) []int {
	labels := stream(seed, forLabels).Perm(n)
	for i := range labels {
		labels[i] %= envs
	}
	return labels
}

// numberNames extends names to count, with the lowest numbers not yet in use.
func numberNames(names []string, count int) []string {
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

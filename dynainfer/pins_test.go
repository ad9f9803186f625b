package dynainfer_test

import (
	"strconv"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestPinsNeverMoveAndGroupsNeverSplit(t *testing.T) {
	for _, s := range []dynainfer.Settings{linear(dynainfer.Settings{}), linear(dynainfer.Settings{Envs: 4}), shortPreset("")} {
		// Both contradict the dynamics.
		data := spirals{speeds: cleanSpirals.speeds, count: 12}.data()
		all := data.Trajectories
		all[0].Pin, all[3].Pin, all[8].Pin = "warm", "0", "warm"
		all[4].Group, all[6].Group, all[11].Group = "g", "g", "g"
		r := must(dynainfer.Fit(t.Context(), data, s))
		for _, a := range [][]dynainfer.Assignment{r.Assignments, must(r.Model.Assign(t.Context(), data, dynainfer.Query{}))} {
			names := r.Model.Envs()
			if names[a[0].Env] != "warm" || names[a[8].Env] != "warm" || names[a[3].Env] != "0" || a[4].Env != a[6].Env || a[4].Env != a[11].Env {
				t.Errorf("%v under the names %v", a, names)
			}
		}
	}
}

func TestOnePinNamesItsWholeEnvironment(t *testing.T) {
	data := cleanSpirals.data()
	data.Trajectories[5].Pin = "fast"
	r := fitLinear(data, dynainfer.Settings{})
	wantTrueLabels(t, r, 3)
	if name := r.Model.Envs()[r.Assignments[2].Env]; name != "fast" {
		t.Errorf("another fast trajectory is in %q", name)
	}
}

func TestAnOverriddenChoiceHasANegativeMargin(t *testing.T) {
	m, free, pinned := cleanFit().Model, cleanSpirals.unseen(1).data(), cleanSpirals.unseen(1).data()
	pinned.Trajectories[0].Pin = "2"
	for name, a := range map[string]dynainfer.Assignment{
		"a pin":   must(m.Assign(t.Context(), pinned, dynainfer.Query{}))[0],
		"a query": must(m.Assign(t.Context(), free, dynainfer.Query{Env: "2"}))[0],
	} {
		if a.Env != 2 || a.Margin >= 0 || a.Probability > 0.01 {
			t.Errorf("under %s the assignment is %+v", name, a)
		}
	}
}

func TestAGroupPoolsItsEvidence(t *testing.T) {
	data := closeSpirals.unseen(400).data()
	wrong := func() (count int) {
		for i, a := range must(closeFit().Model.Assign(t.Context(), data, dynainfer.Query{Prefix: 3})) {
			if a.Env != i%2 {
				count++
			}
		}
		return count
	}
	alone := wrong()
	for i := range data.Trajectories {
		data.Trajectories[i].Group = data.Trajectories[i].Label + "/" + strconv.Itoa(i/100)
	}
	if together := wrong(); alone < 40 || together > 0 {
		t.Errorf("%d labels are wrong alone, and %d in groups of 50", alone, together)
	}
}

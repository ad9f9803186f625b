package dynainfer_test

import (
	"math"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestDigestSeesEveryPartOfTheData(t *testing.T) {
	type data = dynainfer.Dataset
	digest := func(change func(*data, *dynainfer.Trajectory)) string {
		d := &data{Channels: []string{"x"}, Inputs: []string{"u"}, Attributes: []string{"site"}}
		for _, id := range []string{"a", "b"} {
			d.Trajectories = append(d.Trajectories, dynainfer.Trajectory{
				ID: id, Times: []float64{0, 1}, States: []float64{1, math.NaN()}, Inputs: []float64{3, 4}, Attributes: []string{"north"},
			})
		}
		change(d, &d.Trajectories[1])
		return d.Digest()
	}
	plain := digest(func(*data, *dynainfer.Trajectory) {})
	if digest(func(_ *data, tr *dynainfer.Trajectory) { tr.States[1] = math.Float64frombits(0xfff8 << 48) }) != plain {
		t.Error("the bits of a missing value change the digest")
	}
	seen := map[string]string{plain: "nothing"}
	for part, change := range map[string]func(*data, *dynainfer.Trajectory){
		"channel name":   func(d *data, _ *dynainfer.Trajectory) { d.Channels[0] = "y" },
		"input name":     func(d *data, _ *dynainfer.Trajectory) { d.Inputs[0] = "y" },
		"attribute name": func(d *data, _ *dynainfer.Trajectory) { d.Attributes[0] = "y" },
		"grid":           func(d *data, _ *dynainfer.Trajectory) { d.Grid = []int{4} },
		"id":             func(_ *data, tr *dynainfer.Trajectory) { tr.ID = "y" },
		"label":          func(_ *data, tr *dynainfer.Trajectory) { tr.Label = "y" },
		"pin":            func(_ *data, tr *dynainfer.Trajectory) { tr.Pin = "y" },
		"group":          func(_ *data, tr *dynainfer.Trajectory) { tr.Group = "y" },
		"attribute":      func(_ *data, tr *dynainfer.Trajectory) { tr.Attributes[0] = "y" },
		"time":           func(_ *data, tr *dynainfer.Trajectory) { tr.Times[1] = 2 },
		"state":          func(_ *data, tr *dynainfer.Trajectory) { tr.States[1] = 2 },
		"input":          func(_ *data, tr *dynainfer.Trajectory) { tr.Inputs[1] = 2 },
	} {
		got := digest(change)
		if other, ok := seen[got]; ok {
			t.Errorf("changing the %s gives the digest of changing %s", part, other)
		}
		seen[got] = part
	}
}

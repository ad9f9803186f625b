package discover

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/loss"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/model"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/series"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
)

// reduce gives the scaling a readout where many sensors show a few states. It leaves the channels as they
// are for settings that speak of them, such as a polynomial that is to be read.
func (f *fit) reduce() {
	r, sc := &f.Network, f.scaling
	if sc.Channels <= tuning.FewChannels || len(f.data.Grid) > 0 || sc.Angles != nil || f.Units.Unscaled || f.Units.AsRecorded ||
		f.Stated != nil || f.Terms.Extra != nil || r.Single || r.Custom != nil || r.Degree > 0 || r.Net == model.PolyName ||
		slices.ContainsFunc(r.Doses, func(d model.Dose) bool { return d.State != num.Absent }) {
		return
	}
	b, order := series.Builder{Scaling: sc}, f.data.Order()
	few := num.Spread(len(order), tuning.RangeTrajectories)
	all := num.Map(few, func(at int) series.Series {
		tr := f.data.Trajectories[order[at]]
		return b.Series(tr, min(series.Whole(tr), sc.Stride*num.CeilDiv(tuning.ReadoutRows, len(few))))
	})
	if reduced := sc.Reduced(f.data, all, loss.GuessNoise(all, sc).Measurement); reduced != nil {
		f.scaling = reduced
	}
}

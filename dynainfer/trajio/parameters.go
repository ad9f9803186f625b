package trajio

import (
	"io"
	"maps"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// writeParameters writes each environment's parameters or measures, and then the
// parameters of single trajectories.
func writeParameters(w io.Writer, d *dynainfer.Dataset, result *dynainfer.Result) error {
	x, err := result.Model.Explain()
	if err != nil {
		return err
	}
	t, err := newRowWriter(w, ',', []string{"env", "trajectory", "parameter", "value", "low", "high"})
	if err != nil {
		return err
	}
	type owner struct {
		env, trajectory string
		estimates       dynainfer.Table[dynainfer.Estimate]
	}
	owners := mapped(x.Environments, func(e dynainfer.Explained) owner { return owner{e.Name, "", slices.Concat(e.Parameters, e.Measures)} })
	for _, i := range slices.Sorted(maps.Keys(result.Parameters)) {
		owners = append(owners, owner{x.Environments[result.Assignments[i].Env].Name, idOf(d, i), result.Parameters[i]})
	}
	return t.write(len(owners), oneRow, func(r *rowBuffer, i, _, _ int) {
		for _, e := range owners[i].estimates {
			r.text(owners[i].env, owners[i].trajectory, e.Name)
			r.statistics(e.Value.Value, e.Value.Low, e.Value.High)
			r.endRow()
		}
	})
}

package trajio

import (
	"iter"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Batch is a run of whole trajectories.
type Batch struct {
	Data   *dynainfer.Dataset
	Layout *Layout
}

// Batches yields what [ReadFor] returns, or [Read] if m is nil, in order and a
// part at a time. Every batch has the same channels, attributes and layout, and
// ids that are distinct over all batches. Trajectories that share a group come
// in one batch. An error ends the sequence.
func Batches(m *dynainfer.Model, o Options, paths ...string) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		var b Batch
		var err error
		if m == nil {
			b.Data, b.Layout, err = Read(o, paths...)
		} else {
			b.Data, b.Layout, err = ReadFor(m, o, paths...)
		}
		yield(b, err)
	}
}

package dynainfer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math"
	"slices"
)

// Digest returns a SHA-256 hash, in hexadecimal, of all that the data set holds:
// names, grid, ids, attributes, labels, pins, groups, times and values. It does
// not depend on the machine.
func (d *Dataset) Digest() string {
	h := digester{hash: sha256.New()}
	h.texts(d.Channels...)
	h.texts(d.Inputs...)
	h.texts(d.Attributes...)
	h.count(len(d.Grid))
	for _, side := range d.Grid {
		h.count(side)
	}
	var times []float64
	for i := range d.Trajectories {
		tr := &d.Trajectories[i]
		h.texts(tr.ID, tr.Label, tr.Pin, tr.Group)
		h.texts(tr.Attributes...)
		if slices.Equal(tr.Times, times) {
			h.count(sameTimes)
		} else {
			times = tr.Times
			h.numbers(times)
		}
		h.numbers(tr.States)
		h.numbers(tr.Inputs)
	}
	h.flush()
	return hex.EncodeToString(h.hash.Sum(nil))
}

// sameTimes stands for the times of the trajectory before.
const sameTimes = -1

// digester puts its length before each list, so that no two data sets give the same bytes.
type digester struct {
	hash    hash.Hash
	pending []byte
}

func (h *digester) count(n int) { h.pending = binary.AppendVarint(h.pending, int64(n)) }

func (h *digester) texts(texts ...string) {
	h.count(len(texts))
	for _, text := range texts {
		h.count(len(text))
		h.pending = append(h.pending, text...)
	}
}

func (h *digester) numbers(values []float64) {
	const block = 1 << 14 // bytes, which stay in the first cache
	h.count(len(values))
	for part := range slices.Chunk(values, block/8) {
		pending := h.pending
		for _, v := range part {
			if math.IsNaN(v) { // which has many spellings
				v = math.NaN()
			}
			pending = binary.LittleEndian.AppendUint64(pending, math.Float64bits(v))
		}
		if h.pending = pending; len(pending) >= block {
			h.flush()
		}
	}
}

func (h *digester) flush() {
	h.hash.Write(h.pending)
	h.pending = h.pending[:0]
}

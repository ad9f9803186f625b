package model

import (
	"slices"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// Base is a base model: the map from shared parameters and one environment's own
// to the weights that the environment evaluates. Every kind is a case of
//
//	weights = anchor + shared + Σₖ code[k]·hyper[k] + own
//
// over blocks of the weights, so composing and differentiating are written once.
type Base struct {
	Arch    Architecture
	Layer   nn.Layer // what an environment evaluates; f + g under LEADS
	Single  nn.Layer // one network: f or g
	Weights int
	Code    int // an environment's parameters begin with its code
	Blocks  []Block
	Anchor  []float32 // constant; usually nil

	SharedParams, OwnParams []Placed
	Shared, Own             int // their sizes

	// Derived keeps what evaluators work out from the base, such as programs.
	Derived sync.Map
}

// Placed is an array of the shared or of one environment's parameters.
type Placed struct {
	nn.Param
	At   int
	kind kind
}

// In returns the array from the parameters that it is one of.
func (p Placed) In(part []float32) []float32 { return part[p.At:][:p.Size()] }

type kind int

const (
	sharedKind kind = iota
	hyperKind
	codeKind
	ownKind
)

// Block is a range of the weights, with the offsets of its terms, or Absent.
type Block struct {
	At, N              int
	Shared, Hyper, Own int
	hyperStride        int
}

// BlockSize keeps a block's terms in the first-level cache, and gives a large
// network enough blocks to share among many cores.
const BlockSize = 2048

// Varies reports whether environments differ in the block.
func (k *Block) Varies() bool { return k.Hyper != num.Absent || k.Own != num.Absent }

// HyperAt is the offset of the weights' slopes in one entry of the code.
func (k *Block) HyperAt(entry int) int { return k.Hyper + entry*k.hyperStride }

// HyperRow returns those slopes from values that are laid out as the parameters.
func (k *Block) HyperRow(shared []float32, entry int) []float32 {
	return shared[k.HyperAt(entry):][:k.N]
}

// NewBase needs an architecture that Check accepts.
func NewBase(a Architecture) *Base {
	b := &Base{Arch: a, Single: a.layer()}
	b.Layer = b.Single
	if a.Model == LEADS {
		b.Layer = nn.Sum(b.Single, b.Single)
		for _, p := range b.Single.Params() {
			b.place(p, true, false, false)
		}
		for _, p := range b.Single.Params() {
			b.place(p, false, false, true)
		}
		return b
	}
	b.addCode(a.Code)
	for _, p := range b.Single.Params() {
		b.place(p, true, !p.Common, a.Offsets && !p.Common)
	}
	return b
}

// Around returns a CoDA model of departures from anchor, one environment's weights
// under b. Only the weights that b lets differ can move.
func (b *Base) Around(anchor []float32, code int) *Base {
	out := &Base{Arch: b.Arch, Layer: b.Layer, Single: b.Single, Anchor: anchor}
	out.addCode(code)
	if b.Arch.Model == LEADS {
		for _, p := range b.Single.Params() {
			out.place(p, false, false, false)
		}
	}
	for _, p := range b.Single.Params() {
		free := !p.Common
		p.Role, p.Start = nn.Constant, 0
		out.place(p, free, free, false)
	}
	return out
}

func (b *Base) addCode(length int) {
	b.Code = length
	b.declare(nn.Param{Name: "codes", Shape: []int{length}, Role: nn.Constant}, codeKind)
}

// declare appends an array to the shared or own parameters and returns its offset.
func (b *Base) declare(p nn.Param, of kind) int {
	list, size := &b.SharedParams, &b.Shared
	if of == codeKind || of == ownKind {
		list, size = &b.OwnParams, &b.Own
	}
	p.Name = [...]string{sharedKind: "shared/", hyperKind: "hyper/", codeKind: "", ownKind: "own/"}[of] + p.Name
	*list = append(*list, Placed{p, *size, of})
	*size += p.Size()
	return *size - p.Size()
}

// place appends p to the weights, as the sum of the chosen terms.
func (b *Base) place(p nn.Param, shared, hyper, own bool) {
	whole := Block{At: b.Weights, N: p.Size(), Shared: num.Absent, Hyper: num.Absent, Own: num.Absent, hyperStride: p.Size()}
	if shared {
		whole.Shared = b.declare(p, sharedKind)
	}
	if hyper {
		stacked := p
		stacked.Shape = slices.Concat([]int{b.Code}, p.Shape)
		whole.Hyper = b.declare(stacked, hyperKind)
	}
	if own {
		whole.Own = b.declare(p, ownKind)
	}
	for from := 0; from < whole.N; from += BlockSize {
		part := whole
		part.N = min(BlockSize, whole.N-from)
		for _, offset := range []*int{&part.At, &part.Shared, &part.Hyper, &part.Own} {
			if *offset != num.Absent {
				*offset += from
			}
		}
		b.Blocks = append(b.Blocks, part)
	}
	b.Weights += whole.N
}

// Compose writes one environment's weights.
func (b *Base) Compose(weights, shared, own []float32) {
	for i := range b.Blocks {
		k := &b.Blocks[i]
		w := weights[k.At:][:k.N]
		if k.Shared != num.Absent {
			copy(w, shared[k.Shared:])
		} else {
			clear(w)
		}
		if b.Anchor != nil {
			kernels.Axpy(w, 1, b.Anchor[k.At:][:k.N])
		}
		for c := 0; k.Hyper != num.Absent && c < b.Code; c++ {
			kernels.Axpy(w, own[c], k.HyperRow(shared, c))
		}
		if k.Own != num.Absent {
			kernels.Axpy(w, 1, own[k.Own:][:k.N])
		}
	}
}

// Pull adds one block of the weights' gradient to the parameters' gradients. The
// code's goes to dCode, apart from dOwn, because every block adds to it.
func (b *Base) Pull(k *Block, dWeights, shared, own, dShared, dOwn, dCode []float32) {
	g := dWeights[k.At:][:k.N]
	if k.Shared != num.Absent {
		kernels.Axpy(dShared[k.Shared:][:k.N], 1, g)
	}
	for c := 0; k.Hyper != num.Absent && c < b.Code; c++ {
		kernels.Axpy(k.HyperRow(dShared, c), own[c], g)
		dCode[c] += float32(kernels.Dot(k.HyperRow(shared, c), g))
	}
	if k.Own != num.Absent {
		kernels.Axpy(dOwn[k.Own:][:k.N], 1, g)
	}
}

// Varying counts the weights in which environments differ.
func (b *Base) Varying() (n int) {
	for _, k := range b.Blocks {
		if k.Varies() {
			n += k.N
		}
	}
	return n
}

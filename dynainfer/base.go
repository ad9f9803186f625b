package dynainfer

import (
	"slices"

	"github.com/dynainfer-go/dynainfer/kernels"
	"github.com/dynainfer-go/dynainfer/nn"
)

// base is a base model: the map from shared parameters and one environment's own
// to the weights that the environment evaluates. Every kind is a case of
//
//	weights = anchor + shared + Σₖ code[k]·hyper[k] + own
//
// over blocks of the weights, so composing and differentiating are written once.
type base struct {
	arch    architecture
	layer   nn.Layer // what an environment evaluates; f + g under LEADS
	single  nn.Layer // one network: f or g
	weights int
	code    int // an environment's parameters begin with its code
	blocks  []block
	anchor  []float32 // constant; usually nil

	sharedParams, ownParams []placedParam
	shared, own             int // their sizes
}

// placedParam is an array of the shared or of one environment's parameters.
type placedParam struct {
	nn.Param
	at   int
	kind paramKind
}

type paramKind int

const (
	sharedKind paramKind = iota
	hyperKind
	codeKind
	ownKind
)

// block is a range of the weights, with the offsets of its terms, or absent.
type block struct {
	at, n              int
	shared, hyper, own int
	hyperStride        int
}

const (
	absent = -1
	// blockSize keeps a block's terms in the first-level cache, and gives a large
	// network enough blocks to share among many cores.
	blockSize = 2048
	maxCode   = 16
)

func newBase(a architecture) *base {
	b := &base{arch: a, single: a.layer()}
	b.layer = b.single
	if a.Model == LEADS {
		b.layer = nn.Sum(b.single, b.single)
		for _, p := range b.single.Params() {
			b.place(p, true, false, false)
		}
		for _, p := range b.single.Params() {
			b.place(p, false, false, true)
		}
		return b
	}
	b.addCode(a.Code)
	for _, p := range b.single.Params() {
		b.place(p, true, !p.Common, a.Offsets && !p.Common)
	}
	return b
}

// around returns a CoDA model of departures from anchor, one environment's
// weights under b. Only the weights that b lets differ can move.
func (b *base) around(anchor []float32, code int) *base {
	out := &base{arch: b.arch, layer: b.layer, single: b.single, anchor: anchor}
	out.addCode(code)
	if b.arch.Model == LEADS {
		for _, p := range b.single.Params() {
			out.place(p, false, false, false)
		}
	}
	for _, p := range b.single.Params() {
		free := !p.Common
		p.Role, p.Start = nn.Constant, 0
		out.place(p, free, free, false)
	}
	return out
}

func (b *base) addCode(length int) {
	b.code = length
	b.declare(nn.Param{Name: "codes", Shape: []int{length}, Role: nn.Constant}, codeKind)
}

// declare appends an array to the shared or own parameters and returns its offset.
func (b *base) declare(p nn.Param, kind paramKind) int {
	list, size := &b.sharedParams, &b.shared
	if kind == codeKind || kind == ownKind {
		list, size = &b.ownParams, &b.own
	}
	p.Name = [...]string{sharedKind: "shared/", hyperKind: "hyper/", codeKind: "", ownKind: "own/"}[kind] + p.Name
	*list = append(*list, placedParam{p, *size, kind})
	*size += p.Size()
	return *size - p.Size()
}

// place appends p to the weights, as the sum of the chosen terms.
func (b *base) place(p nn.Param, shared, hyper, own bool) {
	whole := block{at: b.weights, n: p.Size(), shared: absent, hyper: absent, own: absent, hyperStride: p.Size()}
	if shared {
		whole.shared = b.declare(p, sharedKind)
	}
	if hyper {
		stacked := p
		stacked.Shape = slices.Concat([]int{b.code}, p.Shape)
		whole.hyper = b.declare(stacked, hyperKind)
	}
	if own {
		whole.own = b.declare(p, ownKind)
	}
	for from := 0; from < whole.n; from += blockSize {
		part := whole
		part.n = min(blockSize, whole.n-from)
		for _, offset := range []*int{&part.at, &part.shared, &part.hyper, &part.own} {
			if *offset != absent {
				*offset += from
			}
		}
		b.blocks = append(b.blocks, part)
	}
	b.weights += whole.n
}

func (k *block) hyperRow(shared []float32, row int) []float32 {
	return shared[k.hyper+row*k.hyperStride:][:k.n]
}

// compose writes one environment's weights.
func (b *base) compose(weights, shared, own []float32) {
	for i := range b.blocks {
		k := &b.blocks[i]
		w := weights[k.at:][:k.n]
		if k.shared != absent {
			copy(w, shared[k.shared:])
		} else {
			clear(w)
		}
		if b.anchor != nil {
			kernels.Axpy(w, 1, b.anchor[k.at:][:k.n])
		}
		for c := 0; k.hyper != absent && c < b.code; c++ {
			kernels.Axpy(w, own[c], k.hyperRow(shared, c))
		}
		if k.own != absent {
			kernels.Axpy(w, 1, own[k.own:][:k.n])
		}
	}
}

// pull adds one block of the weights' gradient to the parameters' gradients. The
// code's goes to dCode, apart from dOwn, because every block adds to it.
func (b *base) pull(k *block, dWeights, shared, own, dShared, dOwn, dCode []float32) {
	g := dWeights[k.at:][:k.n]
	if k.shared != absent {
		kernels.Axpy(dShared[k.shared:][:k.n], 1, g)
	}
	for c := 0; k.hyper != absent && c < b.code; c++ {
		kernels.Axpy(k.hyperRow(dShared, c), own[c], g)
		dCode[c] += float32(kernels.Dot(k.hyperRow(shared, c), g))
	}
	if k.own != absent {
		kernels.Axpy(dOwn[k.own:][:k.n], 1, g)
	}
}

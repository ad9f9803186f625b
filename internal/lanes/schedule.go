package lanes

import (
	"cmp"
	"slices"
)

const (
	// window is how many steps may be reordered to bring like ones together. A larger
	// one keeps more temporaries alive.
	window = 96
	// leastSpared is how many loads of a register pay for an instruction of their own.
	leastSpared = 5
	// callWords is about the most code for one call of assembly, which cannot be preempted.
	callWords = 1 << 14
)

// scheduler orders the steps, gives them registers and writes their code.
type scheduler struct {
	*lowering
	calls   [][]uint32
	code    []uint32
	readers []int32  // of each step, that are yet to run
	offsets []uint32 // of the result of each step
	free    []uint32 // temporaries, the most recently used last
	queue   []entry
}

// entry is a step in the window. Those of one level do not depend on one another.
type entry struct {
	step  operand
	level int32
	shape uint64 // equal for steps that one instruction can run
	hash  uint64 // of the second factors
}

// schedule returns the code for each call of the kernel.
func schedule(l *lowering) [][]uint32 {
	s := &scheduler{lowering: l, readers: make([]int32, len(l.steps)), offsets: make([]uint32, len(l.steps))}
	s.code = make([]uint32, 0, len(l.operands)+4*len(l.steps))
	for _, o := range l.operands {
		if o >= 0 {
			s.readers[o]++
		}
	}
	for first := 0; first < len(l.steps); first += window {
		s.enqueue(first, min(first+window, len(l.steps)))
		eachRun(s.queue, func(a, b entry) bool { return a.level == b.level && a.shape == b.shape }, s.writeAlike)
	}
	return append(s.calls, s.code)
}

func eachRun(entries []entry, alike func(a, b entry) bool, visit func([]entry)) {
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && alike(entries[0], entries[n]) {
			n++
		}
		visit(entries[:n])
		entries = entries[n:]
	}
}

func (s *scheduler) operandsOf(e entry) []operand {
	return s.operands[s.steps[e.step].from:s.steps[e.step].to]
}

// enqueue sorts the steps of a window by level and shape.
func (s *scheduler) enqueue(first, end int) {
	s.queue = s.queue[:0]
	for i := first; i < end; i++ {
		e := entry{step: operand(i), shape: uint64(s.steps[i].op)}
		for _, count := range s.steps[i].counts {
			e.shape = e.shape*(longestSum+1) + uint64(count)
		}
		for _, o := range s.operandsOf(e) {
			if int(o) >= first {
				e.level = max(e.level, s.queue[int(o)-first].level+1)
			}
		}
		s.queue = append(s.queue, e)
	}
	slices.SortFunc(s.queue, func(a, b entry) int {
		return cmp.Or(int(a.level-b.level), cmp.Compare(a.shape, b.shape), int(a.step-b.step))
	})
}

// writeAlike writes independent steps of one shape.
func (s *scheduler) writeAlike(entries []entry) {
	first := s.steps[entries[0].step]
	if first.op != opSum {
		s.begin(first.op)
		s.code = append(s.code, uint32(len(entries)))
		for i, e := range entries {
			for _, o := range s.operandsOf(e) {
				s.read(o)
			}
			s.writeResults(entries[i : i+1])
		}
		return
	}
	if len(entries) > 1 && len(s.productsOf(entries[0])) > 2 {
		entries = s.writeShared(entries)
		for _, e := range entries {
			pairs := s.productsOf(e)[:2*(first.counts[plusProduct]+first.counts[minusProduct])]
			for i := 0; i < len(pairs); i += 2 {
				pairs[i], pairs[i+1] = pairs[i+1], pairs[i]
			}
		}
		entries = s.writeShared(entries)
	}
	s.writeEvenly(opSums4, entries)
}

// writeEvenly writes sums in as few instructions as it can, of even sizes up to that of widest.
func (s *scheduler) writeEvenly(widest opcode, entries []entry) {
	for left := (len(entries) + 3) / 4; left > 0; left-- {
		n := len(entries) / left
		s.writeSums(widest-opcode(4-n), entries[:n])
		entries = entries[n:]
	}
}

// productsOf returns the pairs of factors of a sum.
func (s *scheduler) productsOf(e entry) []operand {
	return s.operandsOf(e)[s.steps[e.step].counts[addend]:]
}

// writeShared writes the sums that have the same second factors, as the rows
// of a matrix times a vector do, and returns the other sums.
func (s *scheduler) writeShared(entries []entry) []entry {
	for i, e := range entries {
		pairs, hash := s.productsOf(e), uint64(1)
		for k := 1; k < len(pairs); k += 2 {
			hash = mix(hash, uint64(pairs[k]))
		}
		entries[i].hash = hash
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), int(a.step-b.step)) })
	rest := entries[:0]
	eachRun(entries, s.shareFactors, func(run []entry) {
		if spared := (len(run) - 1) * len(s.productsOf(run[0])) / 2; spared >= leastSpared {
			s.writeEvenly(opSharedSums4, run)
		} else {
			rest = append(rest, run...)
		}
	})
	return rest
}

func (s *scheduler) shareFactors(a, b entry) bool {
	x, y := s.productsOf(a), s.productsOf(b)
	for k := 1; k < len(x); k += 2 {
		if x[k] != y[k] {
			return false
		}
	}
	return true
}

func (s *scheduler) writeSums(op opcode, entries []entry) {
	s.begin(op)
	var rows [4][]operand
	for i, e := range entries {
		rows[i] = s.operandsOf(e)
	}
	next := 0
	for class, count := range s.steps[entries[0].step].counts {
		s.code = append(s.code, uint32(count))
		for range count {
			for factor := factors(class) - 1; factor >= 0; factor-- {
				for _, row := range rows[:len(entries)] {
					s.read(row[next+factor])
				}
				if factor == 1 && op.shares() {
					s.code = s.code[:len(s.code)-len(entries)+1]
				}
			}
			next += factors(class)
		}
	}
	s.writeResults(entries)
}

func (s *scheduler) begin(op opcode) {
	if n := len(s.code); n >= callWords {
		s.calls, s.code = append(s.calls, s.code[:n:n]), s.code[n:]
	}
	s.code = append(s.code, uint32(op))
}

// read writes an operand, and frees its register if nothing else will read it.
func (s *scheduler) read(o operand) {
	if o < 0 {
		s.code = append(s.code, uint32(^o))
		return
	}
	s.code = append(s.code, s.offsets[o])
	if s.readers[o]--; s.readers[o] == 0 && s.steps[o].output == unset {
		s.free = append(s.free, s.offsets[o])
	}
}

func (s *scheduler) writeResults(entries []entry) {
	for _, e := range entries {
		switch output, last := s.steps[e.step].output, len(s.free)-1; {
		case output != unset:
			s.offsets[e.step] = uint32(^output)
		case last >= 0:
			s.offsets[e.step], s.free = s.free[last], s.free[:last]
		default:
			s.offsets[e.step] = uint32(s.reserve(Width))
		}
		s.code = append(s.code, s.offsets[e.step])
	}
}

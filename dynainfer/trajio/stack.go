package trajio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// stacker builds an archive from trajectories that come one at a time. The short
// ones are padded with NaN, and the longest is known only at the end, so values
// wait in spools.
type stacker struct {
	dir      string // for the spools
	width    int    // values in a sample of the data
	arrays   dynainfer.Arrays
	stacks   map[string]*stack
	ids      []string
	lengths  []int
	samples  int       // of the longest
	shared   []float64 // the times of all so far; nil once two differ
	encoding []byte
}

// stack is an array with a row for each trajectory.
type stack struct {
	spool
	sample []int // the shape of one
	of     *stacker
}

// newStacker is for trajectories like d's, and names the channels unless they have the default names.
func newStacker(dir string, d *dynainfer.Dataset) *stacker {
	s := &stacker{dir: dir, width: (len(d.Channels) + len(d.Inputs)) * d.Points(), arrays: dynainfer.Arrays{}, stacks: map[string]*stack{}}
	s.name(keyChannels, "x", d.Channels)
	return s
}

func (s *stacker) name(key, prefix string, names []string) {
	if !slices.Equal(names, numbered(prefix, len(names))) {
		s.arrays[key] = vector(names)
	}
}

// begin starts a trajectory, which must then be added to every stack.
func (s *stacker) begin(id string, times []float64) (err error) {
	if len(s.ids) == 0 {
		s.shared = slices.Clone(times)
	} else if s.shared != nil && !slices.Equal(times, s.shared) {
		for range s.ids {
			err = cmp.Or(err, s.add(keyTimes, nil, s.shared))
		}
		s.shared = nil
	}
	if s.shared == nil {
		err = cmp.Or(err, s.add(keyTimes, nil, times))
	}
	s.ids, s.lengths, s.samples = append(s.ids, id), append(s.lengths, len(times)), max(s.samples, len(times))
	if _, err := countValues([]int{len(s.ids), s.samples, s.width}); err != nil {
		return fmt.Errorf("padded to one length, %w; write a table", err)
	}
	return err
}

// add appends a trajectory's values, whose samples have the given shape.
func (s *stacker) add(key string, sample []int, values []float64) error {
	to := s.stacks[key]
	if to == nil {
		to = &stack{spool{dir: s.dir}, sample, s}
		s.stacks[key] = to
	}
	for part := range slices.Chunk(values, writeBuffer/8) {
		encoding := s.encoding[:0]
		for _, v := range part {
			encoding = binary.LittleEndian.AppendUint64(encoding, math.Float64bits(v))
		}
		s.encoding = encoding
		if _, err := to.Write(encoding); err != nil {
			return err
		}
	}
	return nil
}

// write adds the times, and the ids unless they are the defaults.
func (s *stacker) write(w io.Writer) error {
	s.arrays[keyTimes] = vector(s.shared)
	if !slices.Equal(s.ids, numbered("", len(s.ids))) {
		s.arrays[keyIDs] = namesArray(s.ids)
	}
	for key, stack := range s.stacks {
		s.arrays[key] = dynainfer.Array{Shape: append([]int{len(s.ids), s.samples}, stack.sample...), Data: stack}
	}
	return writeArrays(w, s.arrays)
}

func (s *stacker) close() {
	for _, stack := range s.stacks {
		stack.close()
	}
}

// writePadded writes the array's values as little-endian float64.
func (k *stack) writePadded(w io.Writer) error {
	values, err := k.reader()
	if err != nil {
		return err
	}
	size, buffer := 8*int64(product(k.sample)), make([]byte, writeBuffer)
	padding := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.NaN())), 512)
	var waiting int64 // bytes of the trajectories since the last padding
	for i, length := range k.of.lengths {
		waiting += int64(length) * size
		missing := int64(k.of.samples-length) * size
		if missing == 0 && i < len(k.of.lengths)-1 {
			continue
		}
		if n, err := io.CopyBuffer(w, io.LimitReader(values, waiting), buffer); n < waiting {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		for waiting = 0; missing > 0; missing -= int64(len(padding)) {
			if _, err := w.Write(padding[:min(missing, int64(len(padding)))]); err != nil {
				return err
			}
		}
	}
	return nil
}

func vector[T any](data []T) dynainfer.Array {
	return dynainfer.Array{Shape: []int{len(data)}, Data: data}
}

// namesArray holds integers if every name is one, and otherwise text.
func namesArray(names []string) dynainfer.Array {
	integers := make([]int64, len(names))
	for i, name := range names {
		if integers[i], _ = strconv.ParseInt(name, 10, 64); strconv.FormatInt(integers[i], 10) != name {
			return vector(names)
		}
	}
	return vector(integers)
}

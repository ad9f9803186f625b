package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Shard is part Index of Count. The zero value is the whole. It is a flag value.
type Shard struct{ Index, Count int }

// Set reads "I/N".
func (s *Shard) Set(text string) error {
	first, second, _ := strings.Cut(text, "/")
	index, errIndex := strconv.ParseUint(first, 10, 31)
	count, errCount := strconv.ParseUint(second, 10, 31)
	if errIndex != nil || errCount != nil || index >= count {
		return errors.New("it must be I/N, with I from 0 to N-1")
	}
	*s = Shard{int(index), int(count)}
	return nil
}

func (s *Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Type names the value in help.
func (*Shard) Type() string { return "I/N" }

// Deals reports whether item i falls to this shard when items are dealt in turn.
func (s *Shard) Deals(i int) bool { return s.Count == 0 || i%s.Count == s.Index }

// End returns where this shard's stretch of so many items ends.
func (s *Shard) End(total int) int {
	return int((int64(s.Index+1)*int64(total) + int64(s.Count) - 1) / int64(s.Count))
}

// Of returns the trajectories of a batch that fall in this shard's stretch, so
// that the shards' outputs in order make the whole. A group goes with its first
// member. Of the total number of trajectories, so many come before the batch.
func (s *Shard) Of(d *dynainfer.Dataset, before, total int) *dynainfer.Dataset {
	part, leaders := *d, map[string]int{}
	part.Trajectories = nil
	for i, tr := range d.Trajectories {
		if leader, seen := leaders[tr.Group]; seen {
			i = leader
		} else if tr.Group != "" {
			leaders[tr.Group] = i
		}
		if int64(before+i)*int64(s.Count)/int64(total) == int64(s.Index) {
			part.Trajectories = append(part.Trajectories, tr)
		}
	}
	return &part
}

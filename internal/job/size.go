package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Size is the sides of a grid. It is a flag value, and a value in a plan.
type Size []int

// Set reads "64" or "30x50".
func (s *Size) Set(text string) error {
	*s = nil
	for side := range strings.SplitSeq(strings.NewReplacer("×", "x", "X", "x", ",", "x").Replace(text), "x") {
		n, err := strconv.Atoi(strings.TrimSpace(side))
		if err != nil {
			return errors.New("it must be a grid such as 64 or 30x50")
		}
		*s = append(*s, n)
	}
	return nil
}

// UnmarshalText is Set.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

func (s *Size) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*s)), "[]"), " ", "×")
}

// Type names the value in help.
func (*Size) Type() string { return "GRID" }

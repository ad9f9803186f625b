package processor

import "testing"

func TestChooseTier(t *testing.T) {
	for _, c := range []struct {
		name string
		want Tier
		ok   bool
	}{{"", AVX2, true}, {"generic", Generic, true}, {" AVX2", AVX2, true}, {"avx512", AVX2, false}, {"sse", AVX2, false}} {
		if got, err := chooseTier(c.name, []Tier{Generic, AVX2}); got != c.want || (err == nil) != c.ok {
			t.Errorf("%q gives %v, %v", c.name, got, err)
		}
	}
	if Err() != nil {
		t.Error(Err())
	}
}

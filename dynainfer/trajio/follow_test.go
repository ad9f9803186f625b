package trajio

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

func TestLiveRowsAreReadAsATablesAre(t *testing.T) {
	d := decays(4)
	r, err := dynainfer.Fit(t.Context(), d, dynainfer.Settings{Envs: 1, Net: dynainfer.Poly, Degree: 1, Hidden: dynainfer.None, Steps: 1})
	check(t, err)
	(&Layout{Time: "t", Epoch: true}).Store(r.Model)
	for rows, want := range map[string]string{
		";s;m;m\na;0;1;2\n":                            "0 [1 2];",
		"a;0;1.195;2,5\na;1;1.200;3\n":                 "0 [1195 2.5];1 [1200 3];",
		"a;0;1.5;2\na;1.000;1.195;2\n":                 "0 [1.5 2];1 [1.195 2];",
		"a;0;1,5;2\na;1;1.25;2\na;2;1.125;<0.5\n":      "0 [1.5 2];1 [1.25 2];2 [1.125 0.5];",
		"a;0;1.195;2\n":                                "--decimal",
		"a;01/02/2024 08:00;1;2\n":                     "--dates",
		"a;0;1.5;NA\na;1;2.5x;1\na;2;inf;1\na;3;1;1\n": "3 [1 1];",
	} {
		var got strings.Builder
		check(t, Follow(r.Model, Options{}, strings.NewReader("id;t;x;y\n"+rows), func(rows []LiveRow) error {
			for _, row := range rows {
				if row.Err != nil {
					fmt.Fprint(&got, row.Err, ";")
				} else {
					fmt.Fprint(&got, row.Time, row.States, ";")
				}
			}
			return nil
		}))
		if text := got.String(); !strings.Contains(text, want) || want[0] == '0' && text != want {
			t.Errorf("%q gives %s, want %s", rows, text, want)
		}
	}
}

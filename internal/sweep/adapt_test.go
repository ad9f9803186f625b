package sweep

import (
	"math"
	"testing"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/systems"
)

func TestOracleAdaptationIsScoredUnderTheTrueLabels(t *testing.T) {
	p, dir := plan(t, small+adapting), t.TempDir()
	sweep(t, p, dir, 0)
	b, err := systems.Lookup("lv")
	check(t, err)
	test, err := b.Simulate(t.Context(), systems.AdaptTest, systems.Options{PerEnv: 2})
	check(t, err)
	c := p.cells[0]
	model, err := trajio.LoadModel(c.path(dir, "adapt-"+c.scoring))
	check(t, err)
	score := func() float64 {
		scores, err := model.Evaluate(t.Context(), test, dynainfer.Query{Prefix: c.prefix})
		check(t, err)
		return scores.MSE
	}
	inferred := score()
	// The two new environments come last, in the order of their labels in every split.
	envs := model.Envs()
	for i := range test.Trajectories {
		if tr := &test.Trajectories[i]; tr.Label == test.Trajectories[0].Label {
			tr.Pin = envs[len(envs)-2]
		} else {
			tr.Pin = envs[len(envs)-1]
		}
	}
	got, want := number(t, table(t, dir, SeedsFile)[0]["test_mse_adapted"]), score()
	if !(math.Abs(got-want) < math.Abs(inferred-want)/100) {
		t.Errorf("the error is %g; true labels give %g, and inferred ones %g", got, want, inferred)
	}
}

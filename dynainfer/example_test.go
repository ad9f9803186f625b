package dynainfer_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/nn"
)

// coolingCurves returns cups of tea that cool toward 20 °C, at each rate in turn.
func coolingCurves(cups int, rates ...float64) *dynainfer.Dataset {
	minutes := []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	states := make([][][]float64, cups) // [trajectory][time][channel]
	for cup := range states {
		for _, t := range minutes {
			states[cup] = append(states[cup], []float64{20 + (50+3*float64(cup))*math.Exp(-rates[cup%len(rates)]*t)})
		}
	}
	data, err := dynainfer.NewDataset(minutes, states)
	if err != nil {
		log.Fatal(err)
	}
	return data
}

func Example() {
	ctx := context.Background()
	result, err := dynainfer.Fit(ctx, coolingCurves(8, 0.1, 0.2), dynainfer.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("environments:", result.Model.Envs())

	// The first two samples choose the environment.
	until := 15.0
	forecasts, err := result.Model.Forecast(ctx, coolingCurves(1, 0.2), dynainfer.Query{Until: &until})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("environment %d: %.1f °C after 15 minutes\n", forecasts[0].Env, forecasts[0].States[15])

	adapted, err := result.Model.Adapt(ctx, coolingCurves(6, 0.1, 0.4), dynainfer.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("after adapting:", adapted.Model.Envs())
	// Output:
	// environments: [0 1]
	// environment 1: 22.5 °C after 15 minutes
	// after adapting: [0 1 2]
}

// Known physics, here Newton's law of cooling with an unknown rate, plus a learned
// remainder.
func ExampleNetwork() {
	newton := nn.Func(nn.FuncConfig{
		Out:       1,
		Constants: []nn.Param{nn.Scalar("rate", 0.1)},
		Eval:      func(y, x, c []float64) { y[0] = -c[0] * (x[0] - 20) },
	})
	settings := dynainfer.Settings{Unscaled: true, Network: func(in, out int, _ []int) nn.Layer {
		return nn.Sum(newton, nn.Common(nn.Zeroed(nn.Dense("remainder", in, out, nn.Linear))))
	}}
	result, err := dynainfer.Fit(context.Background(), coolingCurves(9, 0.1, 0.2, 0.3), settings)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(result.Model.Envs()), result.TrainMSE < 1e-4)
	// Output: 3 true
}

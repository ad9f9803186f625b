package systems_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dynainfer-go/dynainfer/systems"
)

// A benchmark's fields can be changed: here, two pendulums in unequal groups.
func ExampleBenchmark_Simulate() {
	b, err := systems.Lookup("pendulum")
	if err != nil {
		log.Fatal(err)
	}
	b.Envs = []systems.Env{{Params: []float64{1}, Train: 30}, {Params: []float64{2}, Train: 3}}
	b.Times = systems.EvenTimes(40, 0.1)
	data, err := b.Simulate(context.Background(), systems.Train, systems.Options{Seed: 1, Noise: 0.05})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(data.Trajectories), data.Channels, len(data.Trajectories[0].Times))
	// Output: 33 [angle velocity] 40
}

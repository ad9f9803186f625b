package nn_test

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/dynainfer-go/dynainfer/nn"
)

// Fit a small network to a sine.
func Example() {
	net := nn.MLP(1, 1, 16, 3, nn.SiLU)
	params := net.Params()
	weights, grad := make([]float32, nn.Size(params)), make([]float32, nn.Size(params))
	nn.Initialize(weights, params, rand.New(rand.NewPCG(1, 1)))

	x := nn.Tensor{Data: []float32{-3, -2, -1, 0, 1, 2, 3}, Rows: 7, Channels: 1}
	dy := nn.Tensor{Data: make([]float32, 7), Rows: 7, Channels: 1}
	op, optimizer := net.New(), nn.NewSOAP(params)
	var tape nn.Tape
	const steps = 500
	for step := range steps {
		tape.Reset(true)
		op.Load(weights)
		for i, y := range op.Forward(&tape, x).Data {
			dy.Data[i] = y - float32(math.Sin(float64(x.Data[i])))
		}
		clear(grad)
		op.Backward(&tape, dy, nn.Grad{Data: grad})
		op.Flush(nn.Grad{Data: grad})
		optimizer.Step(weights, grad, float32(0.01*nn.Cosine(step, steps)))
	}

	op.Load(weights)
	fmt.Printf("sin(1) ≈ %.2f\n", op.Forward(&tape, x).Data[4])
	// Output: sin(1) ≈ 0.84
}

// A pendulum of unknown length, plus a network for what the equation leaves out.
func ExampleFunc() {
	known := nn.Func(nn.FuncConfig{
		Out:       2,
		Constants: []nn.Param{nn.Scalar("stiffness", 1)},
		Eval:      func(y, x, c []float64) { y[0], y[1] = x[1], -c[0]*math.Sin(x[0]) },
	})
	for _, p := range nn.Sum(known, nn.Named("rest.", nn.MLP(2, 2, 8, 2, nn.SiLU))).Params() {
		fmt.Println(p.Name, p.Shape)
	}
	// Output:
	// stiffness [1]
	// rest.l0.w [8 2]
	// rest.l0.b [8]
	// rest.l1.w [2 8]
	// rest.l1.b [2]
}

// A Grad with a stride gives each sample's own gradient: a row of the Jacobian.
func ExampleGrad() {
	op := nn.Dense("line", 1, 1, nn.Linear).New()
	op.Load([]float32{2, 1})
	var tape nn.Tape
	tape.Reset(true)
	op.Forward(&tape, nn.Tensor{Data: []float32{3, 5}, Rows: 2, Channels: 1})

	jacobian := nn.Grad{Data: make([]float32, 4), Stride: 2}
	op.Backward(&tape, nn.Tensor{Data: []float32{1, 1}, Rows: 2, Channels: 1}, jacobian)
	op.Flush(jacobian)
	fmt.Println(jacobian.Data[:2], jacobian.Data[2:])
	// Output: [3 1] [5 1]
}

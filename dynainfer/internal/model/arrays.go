package model

import (
	"fmt"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// Array has the fields of dynainfer.Array, so that the two convert.
type Array struct {
	Shape []int
	Data  any
}

// Vector returns an array of one axis.
func Vector[T float32 | int64 | uint8](values []T) Array { return Array{[]int{len(values)}, values} }

// Arrays returns a copy of the parameters by name. Own ones have a first axis for
// the environment.
func (d *Dynamics) Arrays() map[string]Array {
	arrays := map[string]Array{}
	for _, p := range d.SharedParams {
		arrays[p.Name] = Array{slices.Clone(p.Shape), slices.Clone(p.In(d.Params))}
	}
	for _, p := range d.OwnParams {
		var values []float32
		for env := range d.Envs {
			values = append(values, p.In(d.OwnPart(env))...)
		}
		arrays[p.Name] = Array{slices.Concat([]int{d.Envs}, p.Shape), values}
	}
	return arrays
}

// Read undoes Arrays. Memory grows only as arrays turn out to be there.
func Read(b *Base, envs int, named func(string) Array) (*Dynamics, error) {
	read := func(p Placed, leading ...int) ([]float32, error) {
		array, shape := named(p.Name), slices.Concat(leading, p.Shape)
		values, _ := array.Data.([]float32)
		if !slices.Equal(array.Shape, shape) || len(values) != num.Product(shape) {
			return nil, fmt.Errorf("%s is not a float32 array of shape %v", p.Name, shape)
		}
		if !num.Finite(kernels.Sum(values)) {
			return nil, fmt.Errorf("%s has a value that is not finite", p.Name)
		}
		return values, nil
	}
	d := &Dynamics{Base: b, Envs: envs}
	for _, p := range b.SharedParams {
		values, err := read(p)
		if err != nil {
			return nil, err
		}
		d.Params = append(d.Params, values...)
	}
	own := make([][]float32, len(b.OwnParams))
	for i, p := range b.OwnParams {
		var err error
		if own[i], err = read(p, envs); err != nil {
			return nil, err
		}
	}
	for env := range envs {
		for i, p := range b.OwnParams {
			d.Params = append(d.Params, own[i][env*p.Size():][:p.Size()]...)
		}
	}
	return d, nil
}

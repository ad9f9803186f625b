package model

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/num"
	"github.com/dynainfer-go/dynainfer/dynainfer/internal/tuning"
	"github.com/dynainfer-go/dynainfer/internal/dft"
	"github.com/dynainfer-go/dynainfer/kernels"
)

// regridder is a Family that runs on other grids than its own.
type regridder interface {
	// regrid readies a copy of an architecture for cells that are so many times as wide, or says why
	// it cannot. sameDomain says that they then cover what the old ones did.
	regrid(a *Architecture, cell float64, sameDomain bool) error
}

// SpanningCell returns the width of the cells with which a grid covers the model's own domain, or
// 0 if their shapes differ.
func (a *Architecture) SpanningCell(grid []int) float64 {
	if last := len(grid) - 1; last < 0 || len(grid) != len(a.Grid) || a.Grid[0]*grid[last] != a.Grid[last]*grid[0] {
		return 0
	}
	return float64(a.Grid[0]) / float64(grid[0])
}

// Regridded returns the dynamics on a grid whose cells are so many times as wide as their own.
func (d *Dynamics) Regridded(grid []int, cell float64) (*Dynamics, error) {
	const typed = 0.01 // so that 0.333 is a third
	a := d.Arch
	family, can := a.Family().(regridder)
	if len(grid) != len(a.Grid) {
		return nil, errors.New("the two need as many axes")
	}
	if !can {
		return nil, errors.New("its network runs on no other")
	}
	if err := family.regrid(&a, cell, math.Abs(a.SpanningCell(grid)/cell-1) < typed); err != nil {
		return nil, err
	}
	a.Grid = grid
	base := NewBase(a)
	if err := base.CheckSize(d.Envs); err != nil {
		return nil, err
	}
	out := NewDynamics(base, d.Envs)
	carry := func(dst []float32, params []Placed, src []float32, old []Placed) (err error) {
		for i, p := range params {
			switch to, from := p.In(dst), old[i].In(src); {
			case strings.HasSuffix(p.Name, "forcing.field"):
				resample(to, grid, from, d.Arch.Grid)
			case !slices.Equal(p.Shape, old[i].Shape):
				err = errors.New("one of the two is too coarse for the modes of its Fourier layers")
			case p.inStencil() && strings.HasPrefix(path.Ext(p.Name), ".drift"):
				kernels.Scale(to, float32(1/cell), from)
			case p.inStencil():
				kernels.Scale(to, float32(1/(cell*cell)), from)
			default:
				copy(to, from)
			}
		}
		return err
	}
	err := carry(out.SharedPart(), out.SharedParams, d.SharedPart(), d.SharedParams)
	for env := 0; err == nil && env < d.Envs; env++ {
		err = carry(out.OwnPart(env), out.OwnParams, d.OwnPart(env), d.OwnParams)
	}
	return out, err
}

// resample interpolates periodic planes by the Fourier modes that both grids have in full.
func resample(dst []float32, grid []int, src []float32, old []int) {
	modes, planes := max(1, (min(slices.Min(grid), slices.Min(old))-1)/2), len(src)/num.Product(old)
	transform := func(grid []int) *dft.Transform {
		width := grid[len(grid)-1]
		return dft.New(num.Product(grid)/width, width, modes)
	}
	from, to := transform(old), transform(grid)
	spectrum := make([]float32, planes*from.Bands*from.BandSize())
	from.Analyse(spectrum, num.Matrix(src, planes, num.Product(old)), make([]float32, from.Scratch(planes)))
	kernels.Scale(spectrum, float32(math.Sqrt(float64(len(dst))/float64(len(src)))), spectrum)
	to.Synthesise(num.Matrix(dst, planes, num.Product(grid)), spectrum, make([]float32, to.Scratch(planes)))
}

// stepForCell adds the substeps that differences of some order need on finer cells.
func (a *Architecture) stepForCell(cell, order float64) error {
	needed := math.Ceil(float64(a.Substeps) * math.Pow(min(cell, 1), -order))
	if needed > tuning.MostRegriddedSubsteps {
		return fmt.Errorf("cells so fine need %.3g solver steps a sample, and the limit is %d", needed, tuning.MostRegriddedSubsteps)
	}
	a.Substeps = int(needed)
	return nil
}

func (reaction) regrid(a *Architecture, cell float64, _ bool) error {
	switch {
	case cell != 1 && a.Walls:
		return errors.New("its walls were learned for cells of one size")
	case cell != 1 && a.Fourth:
		return errors.New("its higher differences were learned for cells of one size")
	}
	return a.stepForCell(cell, 2)
}

func (equation) regrid(a *Architecture, cell float64, _ bool) error {
	eq, highest := *a.Equation, 0
	uses := func(state int, name string) bool {
		return slices.ContainsFunc(eq.Rates, func(rate formula.Expr) bool { return rate.Uses(a.Difference(state, name)) })
	}
	eq.Values = slices.Clone(eq.Values)
	for k := range a.States * len(Differences) {
		state, name := k/len(Differences), Differences[k%len(Differences)]
		order := len(name) - 1
		if name == "_xxyy" && !uses(state, "_xxxx") { // the corners of a Laplacian on nine points
			order = 2
		}
		if uses(state, name) {
			eq.Values[a.Variables()+k] = formula.Product(formula.Number(math.Pow(cell, -float64(order))), eq.Values[a.Variables()+k])
			highest = max(highest, order)
		}
	}
	a.Equation = &eq
	return a.stepForCell(cell, float64(highest))
}

func (fno) regrid(_ *Architecture, _ float64, sameDomain bool) error {
	if !sameDomain {
		return errors.New("a Fourier operator runs only on its own domain, with all axes refined alike")
	}
	return nil
}

func (paperConv) regrid(_ *Architecture, cell float64, _ bool) error {
	if cell != 1 {
		return errors.New("its convolutions were learned for cells of one size")
	}
	return nil
}

// Package ode solves ordinary differential equations with Runge-Kutta methods of
// fixed step, in float32 or float64, and differentiates the steps. The methods
// are explicit, but for [Rosenbrock], which suits stiff equations.
//
// The equation is a [Field], the method a [Tableau], and a [Stepper] joins them.
// [Stepper.Advance] moves a state from one time to the next, so the caller
// decides what to save. [Stepper.Pull] carries a gradient back through the same
// steps. It gives the gradient of the numbers that were computed, which a
// continuous adjoint equation only approaches. Package nn makes a field of a network.
package ode

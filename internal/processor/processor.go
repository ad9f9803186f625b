// Package processor describes the processor that the program runs on, and picks
// the tier of the kernels.
package processor

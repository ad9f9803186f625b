// Package dynainfer finds the environments behind a set of trajectories and learns
// the dynamics of each, by the method of Liu et al., "Environment Inference for
// Learning Generalizable Dynamical System" (NeurIPS 2025).
//
// Make a [Dataset], call [Fit], and ask the [Model] that it returns to
// [Model.Assign], [Model.Forecast], [Model.Evaluate] or [Model.Adapt]. The zero
// [Settings] chooses the number of environments, the network and the noise from the
// data; [Preset] returns the paper's own settings. Package trajio reads and writes
// data sets and models.
//
// Values are in the caller's units, row-major, and NaN where missing. No function
// changes its arguments, and bad data gives an error.
package dynainfer

// Package clock models measured data that follows the time of day, a gesture or a
// protocol, and has no autonomous law.
//
// # Population
//
// Each channel of trajectory i is a linear mixed-effects model:
//
//	warp(yᵢ(t)) = B(t, u)·cᵢ + rᵢ(t),   cᵢ ~ N(μ, Σ),   rᵢ an Ornstein-Uhlenbeck process
//
// B is a cubic spline with knots at quantiles of the times, level beyond them, and each
// input through four first-order lags. Time is absolute if the spans mostly overlap, and
// otherwise counts from each start. Σ couples the channels, and is shrunk towards a kernel
// with a lasting part and a Matérn drift. Expectation-maximisation fits all of it, once
// without a warp and, for channels that are never negative, once under asinh(y/knee). The
// likelihood, with its Jacobian, chooses the knee and the warp that codes and bands use.
//
// # Forecasts
//
// A member conditions one population on the prefix, with some shrinkage of Σ and some
// inflation of the noise. It may add a kriging of what that linear forecast misses of the
// stored curves, which makes it a method of neighbours. Members are blended by their squared
// error on whole held-out trajectories, forecast from their first third. The same errors, in
// units of the model's deviation, give the bands. Data that was never negative stays so.
//
// # Environments
//
// A trajectory's code is the leading principal components of its curve, less its offset, and
// of the log strength and the correlation of its noise. Codes are a mixture of Student
// distributions with one covariance, a scale for each environment, and each trajectory's own
// error of measurement. Schwarz's criterion chooses the count. A given count has the same
// groups as a found one; if it is more than the criterion bears out, offsets count too.
// Stability repeats the search without each eighth of the data.
//
// # Limits
//
// There are at most 96 coefficients and 24 knots, so fast cycles count as noise. At most 256
// values of a channel in a trajectory are read. The noise is Gaussian, so spikes sway a curve.
// Starts that differ by more than an offset, or a factor under the warp, can look like
// environments. Adapt finds only groups that differ in the codes of the first fit. A model
// holds the smoothed curves of up to about 150 trajectories.
package clock

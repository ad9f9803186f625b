// Package fault defines the kinds of error that callers can tell apart.
package fault

import (
	"errors"
	"fmt"
)

// The kinds. Package dynainfer exports and documents them.
var (
	ErrData     = errors.New("the data is unusable")
	ErrMismatch = errors.New("the data does not suit the model")
	ErrTooLarge = errors.New("a limit is exceeded")
	ErrSetting  = errors.New("a setting is impossible")
	ErrDiverged = errors.New("the model diverges on most trajectories; try more substeps, a lower rate, or the logarithm for data that grows by orders of magnitude")
	ErrNoLaw    = errors.New("the model groups curves by their shape, and has found no law that gives their rates")
	ErrOtherFit = errors.New("the checkpoint is of another fit")
	ErrDamaged  = errors.New("damaged")
)

// New returns an error of a kind, with a message of its own.
func New(kind error, format string, args ...any) error {
	return &kinded{kind, fmt.Sprintf(format, args...)}
}

type kinded struct {
	kind    error
	message string
}

func (e *kinded) Error() string { return e.message }
func (e *kinded) Unwrap() error { return e.kind }

// SettingError reports a setting that is impossible, alone or for the data.
type SettingError struct {
	Name   string // as in JSON
	Reason string
}

func (e *SettingError) Error() string { return e.Name + ": " + e.Reason }
func (e *SettingError) Unwrap() error { return ErrSetting }

// Setting returns a *SettingError.
func Setting(name, format string, args ...any) error {
	return &SettingError{name, fmt.Sprintf(format, args...)}
}

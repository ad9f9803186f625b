package dynainfer

import "github.com/dynainfer-go/dynainfer/dynainfer/internal/fault"

// The kinds of error, for [errors.Is]. The message says what is wrong, and where.
var (
	// ErrData means that a data set is inconsistent, or has values that no model can take.
	ErrData = fault.ErrData
	// ErrMismatch means that data is not of the kind that the model was fitted on.
	ErrMismatch = fault.ErrMismatch
	// ErrTooLarge means that the data or a request is past one of the limits.
	ErrTooLarge = fault.ErrTooLarge
	// ErrSetting is what every [SettingError] is.
	ErrSetting = fault.ErrSetting
	// ErrDiverged means that the fitted model overflows on most of its own data.
	ErrDiverged = fault.ErrDiverged
	// ErrNoLaw means that a model has no rates, since it groups curves by their shape.
	ErrNoLaw = fault.ErrNoLaw
	// ErrOtherFit means that a checkpoint is of other data, settings, kernels or release.
	ErrOtherFit = fault.ErrOtherFit
	// ErrDamaged means that a checkpoint or a model is not as it was written.
	ErrDamaged = fault.ErrDamaged
)

// SettingError reports a setting that is impossible, alone or for the data. Its field
// Name is the setting's name in JSON, and Reason says why.
type SettingError = fault.SettingError

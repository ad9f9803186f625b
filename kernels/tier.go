package kernels

import "github.com/dynainfer-go/dynainfer/internal/processor"

// Tier returns the name of the instruction set in use.
func Tier() string { return processor.Active.String() }

// Err returns an error if DYNAINFER_ISA names a tier that this processor does
// not have. The kernels then run on the best one that it does have.
func Err() error { return processor.Err() }

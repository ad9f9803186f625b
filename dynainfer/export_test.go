package dynainfer

// ReadArraysForTest is set by the external tests, since trajio imports this package.
var ReadArraysForTest func(path string) (Arrays, error)

// CheckpointAtEveryStep makes a checkpoint due at once, until the returned function is called.
func CheckpointAtEveryStep() (undo func()) {
	interval := checkpointInterval
	checkpointInterval = 0
	return func() { checkpointInterval = interval }
}

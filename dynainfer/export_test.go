package dynainfer

// ReadArraysForTest is set by the external tests, since trajio imports this package.
var ReadArraysForTest func(path string) (Arrays, error)

//go:build !unix

package kernels

import "testing"

// guarded returns ordinary memory, since this system has no mprotect.
func guarded(_ testing.TB, n int) (memory []byte, release func()) {
	return make([]byte, n+64), func() {}
}

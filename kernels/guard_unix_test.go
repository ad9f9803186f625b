//go:build unix

package kernels

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// guarded returns at least n bytes that lie between two protected pages.
func guarded(t testing.TB, n int) (memory []byte, release func()) {
	page := os.Getpagesize()
	size := (n/page + 1) * page
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	memory = all[page : page+size]
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return memory, func() { _ = unix.Munmap(all) }
}

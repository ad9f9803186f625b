package main

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	root := os.DirFS("../..")
	var paths []string
	for folder := range families {
		found, err := fs.Glob(root, folder+"/*.*")
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, found...)
	}
	for _, name := range paths {
		have, err := fs.ReadFile(root, name)
		if err != nil {
			t.Fatal(err)
		}
		have = bytes.ReplaceAll(have, []byte("\r\n"), []byte("\n"))
		if want, ok := files[name]; (ok || bytes.HasPrefix(have, []byte(banner))) && !bytes.Equal(have, want) {
			t.Errorf("%s is stale: run make generate", name)
		}
		delete(files, name)
	}
	for name := range files {
		t.Errorf("%s is missing: run make generate", name)
	}
}

func TestAllocationKeepsVariablesThroughLoops(t *testing.T) {
	avx2 := amd64.tiers[0]
	m := newMachine(kernel{signature: "func(n int)", size: single}, avx2)
	outer, sum := m.Const(1), m.Const(0)
	var inner Vec
	m.Repeat(m.Arg("n"), func() {
		inner = outer.Add(outer)
		sum.Accumulate(inner)
	})
	if err := allocate(m.code, avx2); err != nil {
		t.Fatal(err)
	}
	if inner.number == outer.number {
		t.Error("the loop overwrites a variable that its next turn reads")
	}
}

func TestTooManyVariablesIsAnError(t *testing.T) {
	greedy := kernel{"greedy", "func() float32", single, func(m *Machine) { m.Return(total(m.Zeros(m.Registers + 1))) }}
	if _, err := amd64.compile([]kernel{greedy}); err == nil {
		t.Error("no error")
	}
}

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestLibraryBringsFewModules holds the promise to those who vendor the library.
func TestLibraryBringsFewModules(t *testing.T) {
	allowed := []string{"github.com/klauspost/cpuid/v2", "golang.org/x/sys", "gonum.org/v1/gonum"}
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"
	out, err := exec.Command("go", "list", "-C", "../..", "-deps", "-f", format, "./dynainfer", "./nn", "./ode", "./kernels", "./systems").Output()
	modules := strings.Fields(string(out))
	if err != nil || len(modules) == 0 {
		t.Fatalf("go list gave %q: %v", out, err)
	}
	for _, module := range modules {
		if !slices.Contains(allowed, module) {
			t.Errorf("the library imports from %s", module)
		}
	}
}

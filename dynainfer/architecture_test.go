package dynainfer_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers returns the folders of CONTRIBUTING.md's architecture, from the top down.
func layers() (folders []string) {
	_, text, _ := strings.Cut(string(must(os.ReadFile("../CONTRIBUTING.md"))), "## Architecture")
	text, _, _ = strings.Cut(text, "\n## ")
	for _, cell := range regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(text, -1) {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(cell, -1) {
			folders = append(folders, name[1])
		}
	}
	return folders
}

func TestImportsPointDownTheArchitectureTable(t *testing.T) {
	const module = "github.com/dynainfer-go/dynainfer/"
	folders := layers()
	packages := must(exec.Command("go", "list", "-C", "..", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output())
	unseen := slices.Clone(folders)
	for line := range strings.Lines(string(packages)) {
		paths := strings.Fields(line)
		folder := strings.TrimPrefix(paths[0], module)
		unseen = slices.DeleteFunc(unseen, func(name string) bool { return name == folder })
		at := slices.Index(folders, folder)
		if at < 0 {
			t.Errorf("%s is not in the table", folder)
		}
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && !slices.Contains(folders[at+1:], imported) {
				t.Errorf("%s imports %s, which is not below it", folder, imported)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("the table has %v, which are no packages", unseen)
	}
}

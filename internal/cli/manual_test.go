//go:build unix

package cli

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	// A shown line may have "..." for any text, and a number with decimals stands for any close to it.
	shownPart = regexp.MustCompile(`\.\.\.|\s+|-?\d+\.\d+(?:e[-+]\d+)?`)
)

// tolerance is well inside the differences that the pages speak of, and well outside those between CPU tiers.
const tolerance = 0.02

// shows reports whether a line of output is the one that a page shows.
func shows(shown, line string) bool {
	var wanted []string
	shown = strings.TrimSpace(shown)
	pattern, from := "^", 0
	for _, at := range shownPart.FindAllStringIndex(shown, -1) {
		switch pattern += regexp.QuoteMeta(shown[from:at[0]]); shown[at[0]] {
		case '.':
			pattern += ".*"
		case ' ':
			pattern += `\s+`
		default:
			pattern, wanted = pattern+`(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)`, append(wanted, shown[at[0]:at[1]])
		}
		from = at[1]
	}
	got := regexp.MustCompile(pattern + regexp.QuoteMeta(shown[from:]) + "$").FindStringSubmatch(strings.TrimSpace(line))
	for i := 0; got != nil && i < len(wanted); i++ {
		want, _ := strconv.ParseFloat(wanted[i], 64)
		if v, _ := strconv.ParseFloat(got[i+1], 64); math.Abs(v-want) > tolerance*math.Abs(want) {
			return false
		}
	}
	return got != nil
}

func TestAShownLineMustBeClose(t *testing.T) {
	for line, want := range map[string]bool{"K 2  1.21 wide": true, "K 2 1.3 wide": false, "K 3 1.2 wide": false, "K 2 -1.2 wide": false, "aK 2 1.2 b": false} {
		if shows("K  2 1.2 ...", line) != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}

// Each page's sh blocks run in order beside the examples' files. The lines of a text block must
// come, in order, in what the sh block before it printed.
func TestTheManualShowsWhatTheCommandDoes(t *testing.T) {
	self, err := os.Executable()
	bin := t.TempDir()
	if err != nil || os.Symlink(self, filepath.Join(bin, "dynainfer")) != nil {
		t.Fatal("the test cannot act as the command", err)
	}
	for _, page := range []string{"tutorial", "examples/plate", "examples/drug", "examples/fleet", "examples/physics", "command", "equations"} {
		t.Run(page, func(t *testing.T) {
			folder, printed := t.TempDir(), []string(nil)
			if err := os.CopyFS(folder, os.DirFS("../../docs/examples")); err != nil {
				t.Fatal(err)
			}
			for _, block := range fencedBlock.FindAllStringSubmatch(read(t, "../../docs/"+page+".md"), -1) {
				switch block[1] {
				case "sh":
					shell := exec.CommandContext(t.Context(), "sh", "-ec", block[2])
					shell.Dir, shell.Env = folder, append(os.Environ(), asCommand+"=1", "LC_ALL=C", "PATH="+bin+":"+os.Getenv("PATH"))
					out, err := shell.CombinedOutput()
					if printed = strings.Split(string(out), "\n"); err != nil {
						t.Fatalf("%s%v\n%s", block[2], err, out)
					}
				case "text":
					wantShown(t, block[2], printed)
				}
			}
			if printed == nil {
				t.Error("the page has no commands")
			}
		})
	}
}

func wantShown(t *testing.T, block string, printed []string) {
	t.Helper()
	rest := printed
	for shown := range strings.Lines(block) {
		if strings.TrimSpace(shown) == "" {
			continue
		}
		for len(rest) > 0 && !shows(shown, rest[0]) {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			t.Errorf("the page shows\n%sbut the output is\n%s", shown, strings.Join(printed, "\n"))
			return
		}
		rest = rest[1:]
	}
}

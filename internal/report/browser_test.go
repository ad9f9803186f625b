package report

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// inspector loads the reports in frames, since their own policy allows no
// script. A frame's style decides which theme its page prefers.
const inspector = `<!DOCTYPE html><meta charset="utf-8">
<iframe src="ode.html" width="1200" style="color-scheme:light"></iframe>
<iframe src="ode.html" width="400" style="color-scheme:dark"></iframe>
<iframe src="field.html" width="1200" style="color-scheme:dark"></iframe>
<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
	const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
	page.querySelector("details").open = true;
	const brightness = (selector, property) => +frame.contentWindow.getComputedStyle(page.querySelector(selector))[property].match(/\d+/g)[1];
	return {
		Text: page.body.innerText,
		Page: brightness("body", "backgroundColor"),
		Labels: brightness("svg text", "fill"),
		Grid: brightness("svg path[style*=currentColor]", "stroke"),
		Drawn: all("svg").filter(chart => chart.getBBox().width > 100).length,
		Pictures: all("svg").length,
		Injected: all("#injected, script").length,
		Overflow: page.documentElement.scrollWidth - frame.clientWidth,
	};
}));
</script>`

func TestInChromium(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	dir, field := t.TempDir(), decays(4, 2, 1, 4, 6)
	for name, page := range map[string]string{
		"inspector.html": inspector, "ode.html": render(t, fullReport(t)),
		"field.html": render(t, describe(t, field, nil, roughFit(t, field, dynainfer.Settings{Strategy: dynainfer.Oracle}))),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	// Not t.TempDir, whose removal fails if a helper process is still writing.
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile)
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + profile, "--allow-file-access-from-files", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, browser, append(flags, filepath.Join(dir, "inspector.html"))...).Output()
	if err != nil {
		t.Fatal(err)
	}
	_, answer, _ := strings.Cut(string(dom), "<pre>")
	answer, _, _ = strings.Cut(answer, "</pre>")
	var frames []struct {
		Text                                                    string
		Page, Labels, Grid, Drawn, Pictures, Injected, Overflow int
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(answer)), &frames); err != nil || len(frames) != 3 {
		t.Fatalf("the browser answered %q: %v", answer, err)
	}
	for i, f := range frames {
		for _, id := range []string{hostile, "=1+1", "Žofie"} {
			if i < 2 && !strings.Contains(f.Text, id) {
				t.Errorf("frame %d does not show %s", i, id)
			}
		}
		f.Text = ""
		light := f.Page > 200 && f.Labels < 120 && f.Grid < 120
		dark := f.Page < 50 && f.Labels > 140 && f.Grid > 140
		if i == 0 && !light || i > 0 && !dark || f.Pictures < 6 || f.Drawn != f.Pictures || f.Injected > 0 || f.Overflow > 0 {
			t.Errorf("frame %d: %+v", i, f)
		}
	}
}

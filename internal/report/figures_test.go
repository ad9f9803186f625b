package report

import (
	"bytes"
	"compress/zlib"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// textsIn returns the texts of an SVG file, which must be well formed.
func textsIn(file []byte) (texts []string, err error) {
	decoder := xml.NewDecoder(bytes.NewReader(file))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts, nil
		} else if err != nil {
			return nil, err
		} else if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
}

func TestEachChartIsSavedInBothForms(t *testing.T) {
	dir, field := t.TempDir(), decays(4, 2, 1, 4, 6)
	for _, r := range []*Report{describe(t, field, nil, roughFit(t, field, dynainfer.Settings{Strategy: dynainfer.Oracle})), fullReport(t)} {
		if err := r.SaveFigures(trajio.Guard{}, dir); err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, name := range drawingNames(r) {
			want = append(want, name+".pdf", name+".svg")
			if _, err := textsIn(must(os.ReadFile(filepath.Join(dir, name+".svg")))); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		// So names are distinct, and all match the pattern that is claimed before a fit.
		if got := must(figuresIn(dir)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the folder has %v, not %v", got, want)
		}
	}

	if texts := must(textsIn(must(os.ReadFile(filepath.Join(dir, "curves-1.svg"))))); !slices.Contains(texts, "Žofie µ 酵母 🙂)") || !slices.Contains(texts, hostile) {
		t.Errorf("the SVG has the texts %q", texts)
	}
	_, stream, _ := bytes.Cut(must(os.ReadFile(filepath.Join(dir, "curves-1.pdf"))), []byte("stream\n"))
	page := string(must(io.ReadAll(must(zlib.NewReader(bytes.NewReader(stream))))))
	for _, text := range []string{"Žofie µ ?? ?", "environment"} {
		if !strings.Contains(page, must(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(text))) {
			t.Errorf("the PDF lacks %q", text)
		}
	}
	if !strings.Contains(page, "0.231 0.490 0.847 RG") { // the first colour, however faint the line
		t.Errorf("the PDF has other colours: %.2000s", page)
	}
}

package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// progress shows a fit's progress: as a bar on a terminal, and elsewhere as
// plain lines that grow rarer as the fit goes on.
type progress struct {
	w     io.Writer
	bar   *progressbar.ProgressBar // nil off a terminal
	width int                      // of the terminal
	limit time.Duration

	start, next time.Time
	first       float64 // the fraction at the start, which a resumed fit did not have to do
	begun       bool
}

const barWidth = 12

func newProgress(w io.Writer, limit time.Duration) *progress {
	p := &progress{w: w, limit: limit, start: time.Now()}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		if p.width, _, _ = term.GetSize(int(file.Fd())); p.width <= 0 {
			p.width = 80
		}
		p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(barWidth),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	return p
}

func (p *progress) update(at dynainfer.Progress) {
	now := time.Now()
	if !p.begun {
		p.first, p.begun = at.Fraction, true
	}
	if now.Before(p.next) {
		return
	}
	elapsed, percent := now.Sub(p.start), min(int(100*at.Fraction), 99)
	text := fmt.Sprintf("%s: %s, loss %.2e", at.Stage, count(at.Envs, "env", "envs"), at.Loss)
	if left, ok := p.timeLeft(elapsed, at.Fraction); ok {
		text += fmt.Sprintf(", about %s left", left)
	}
	if p.bar == nil {
		fmt.Fprintf(p.w, "%3d%% %s\n", percent, text)
		p.next = now.Add(min(max(2*time.Second, elapsed/5), time.Minute))
		return
	}
	room := max(0, p.width-barWidth-12) // a line that wraps cannot be redrawn
	p.bar.Describe(fmt.Sprintf("%.*s", room, text))
	_ = p.bar.Set(percent)
	p.next = now.Add(100 * time.Millisecond)
}

// timeLeft extrapolates the pace so far, once there is enough of it.
func (p *progress) timeLeft(elapsed time.Duration, fraction float64) (time.Duration, bool) {
	if fraction <= p.first || elapsed < time.Second/2 {
		return 0, false
	}
	const year = 365 * 24 * 3600
	left := time.Duration(min(elapsed.Seconds()*(1-fraction)/(fraction-p.first), year) * float64(time.Second))
	if p.limit > 0 {
		left = min(left, p.limit-elapsed)
	}
	return max(left.Round(time.Second), time.Second), true
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

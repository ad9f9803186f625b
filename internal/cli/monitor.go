package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func (a *app) monitor() *cobra.Command {
	command := &cobra.Command{
		Use:   "monitor RUN DATA",
		Short: "Watch rows as they arrive, and raise an alarm when a trajectory changes",
		Long: `Read a table with a sample in each row, from a file or from standard input (-), and print a line
of JSON for each row as it arrives. Rows of many trajectories may be interleaved. The line has
the present environment, and an alarm if that has changed or none explains the recent rows.`,
		Example: "  tail -n +1 -f log.csv | dynainfer monitor run - --false-alarms 1e-4",
		Args:    arguments("RUN", "DATA"),
	}
	rate := command.Flags().Float64("false-alarms", dynainfer.DefaultFalseAlarms, "allow an alarm on this `RATE` of healthy rows")
	columns := a.columnFlags(command)
	for _, name := range []string{"label", "pin", "group", "map", "wide", "sheet"} {
		command.Flags().Lookup(name).Hidden = true
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		if o := columns; o.Pin+o.Group+o.Map+o.Wide+o.Sheet != "" {
			return usagef("monitor reads a plain table with a sample in each row, so it takes no --pin, --group, --map, --wide or --sheet")
		}
		if *rate == 0 {
			return usagef("--false-alarms: no monitor can promise none")
		}
		model, err := trajio.LoadModel(args[0])
		if err != nil {
			return err
		}
		monitor, err := model.Monitor(*rate)
		if errors.Is(err, dynainfer.ErrNoLaw) {
			return fmt.Errorf("%w; fit again with --net poly or --net mlp", err)
		} else if err != nil {
			return err
		}
		input := a.stdin
		if args[1] != "-" {
			file, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			input = file
		}
		w := &watcher{monitor: monitor, out: a.stdout, envs: jsonTexts(model.Envs()), channels: jsonTexts(model.Info().Channels)}
		if err := trajio.Follow(model, *columns, input, w.answer); err != nil {
			return fmt.Errorf("%s: %w", title(args[1:]), err)
		}
		fmt.Fprintf(a.stderr, "Read %s: %d with an alarm, and %d skipped.\n", count(w.rows, "row", "rows"), w.alarms, w.skipped)
		if w.rows > 0 && w.skipped == w.rows {
			return fmt.Errorf("%s: no row could be used: %w", title(args[1:]), w.lastFault)
		}
		return nil
	}
	return command
}

// watcher writes the line for each row.
type watcher struct {
	monitor               *dynainfer.Monitor
	out                   io.Writer
	envs, channels        [][]byte // as JSON
	rows, alarms, skipped int
	lastFault             error

	readable []dynainfer.Row
	status   []dynainfer.Status
	text     []byte
}

func (w *watcher) answer(rows []trajio.LiveRow) error {
	w.readable, w.text = w.readable[:0], w.text[:0]
	for i := range rows {
		if rows[i].Err == nil {
			w.readable = append(w.readable, rows[i].Row)
		}
	}
	w.status = w.monitor.Observe(w.status[:0], w.readable...)
	status := w.status
	for i := range rows {
		s := dynainfer.Status{Err: rows[i].Err}
		if s.Err == nil {
			s, status = status[0], status[1:]
		}
		w.line(&rows[i], &s)
	}
	_, err := w.out.Write(w.text)
	return err
}

func (w *watcher) line(row *trajio.LiveRow, s *dynainfer.Status) {
	text := strconv.AppendInt(append(w.text, `{"line":`...), int64(row.Line), 10)
	text = appendJSONText(append(text, `,"trajectory":`...), row.ID)
	if w.rows++; s.Err != nil {
		w.text = append(appendJSONText(append(text, `,"error":`...), s.Err.Error()), "}\n"...)
		w.skipped, w.lastFault = w.skipped+1, s.Err
		return
	}
	if text = append(text, `,"time":`...); row.When != "" && row.When[0] != '"' && json.Valid([]byte(row.When)) {
		text = append(text, row.When...)
	} else {
		text = appendJSONText(text, row.When)
	}
	text = append(append(text, `,"env":`...), w.envs[s.Env]...)
	text = strconv.AppendFloat(append(text, `,"probability":`...), s.Probability, 'g', 4, 64)
	alarm := "null"
	switch {
	case s.Changed:
		alarm = `"change"`
	case s.Unexplained:
		alarm = `"unexplained"`
	}
	if text = append(append(append(text, `,"alarm":`...), alarm...), `,"channels":[`...); s.Changed || s.Unexplained {
		w.alarms++
	}
	for i, c := range s.Deviating {
		text = append(append(text, ","[:min(i, 1)]...), w.channels[c]...)
	}
	text = append(text, "]}\n"...)
	w.text = text
}

func jsonTexts(names []string) (quoted [][]byte) {
	for _, name := range names {
		quoted = append(quoted, appendJSONText(nil, name))
	}
	return quoted
}

// appendJSONText spares the encoder the many ids that need no escapes.
func appendJSONText(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always has a form
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

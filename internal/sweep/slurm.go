package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
)

// Submission is a sweep that Slurm has queued.
type Submission struct {
	Tasks         int
	Array, Gather string // job numbers
	Logs          string // the folder of scripts and logs
}

// Submit queues a job array of at most maxTasks shards, and a job that gathers
// the table when they have ended. Both get the extra options of sbatch.
func (p *Plan) Submit(ctx context.Context, dir string, maxTasks int, extra []string) (*Submission, error) {
	program, errProgram := os.Executable()
	plan, errPlan := filepath.Abs(p.path)
	dir, errDir := filepath.Abs(dir)
	_, errSlurm := exec.LookPath("sbatch")
	if err := errors.Join(errProgram, errPlan, errDir, errSlurm); err != nil {
		return nil, err
	}
	s := &Submission{Tasks: min(maxTasks, len(p.cells)), Logs: filepath.Join(dir, "slurm")}
	submit := func(name, arguments string, defaults []string, fixed string) (string, error) {
		script := filepath.Join(s.Logs, name+".sh")
		if err := trajio.Save(script, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "#!/bin/sh\nexec %s %s\n", job.ShellLine(program, "sweep", plan, "--out", dir), arguments)
			return err
		}); err != nil {
			return "", err
		}
		common := []string{"--job-name=dynainfer-" + name, "--chdir=" + s.Logs, "--requeue", "--open-mode=append"}
		return sbatch(ctx, slices.Concat(common, defaults, extra, []string{"--parsable", fixed, script}))
	}
	var err error
	shard := fmt.Sprintf(`--shard "$SLURM_ARRAY_TASK_ID/%d" --threads "${SLURM_CPUS_ON_NODE:-1}"`, s.Tasks)
	if s.Array, err = submit("task", shard, s.logTo("task-%A-%a.log"), fmt.Sprintf("--array=0-%d", s.Tasks-1)); err != nil {
		return nil, err
	}
	if s.Gather, err = submit("gather", "--gather", s.logTo("gather-%j.log"), "--dependency=afterany:"+s.Array); err != nil {
		return nil, fmt.Errorf("job %s is queued, but the job that gathers its table is not: %w", s.Array, err)
	}
	return s, nil
}

// logTo returns the option for a log whose name is a pattern of sbatch.
func (s *Submission) logTo(pattern string) []string {
	if strings.Contains(s.Logs, `\`) { // which would turn the pattern off
		return []string{"--output=" + os.DevNull}
	}
	return []string{"--output=" + filepath.Join(strings.ReplaceAll(s.Logs, "%", "%%"), pattern)}
}

var jobNumber = regexp.MustCompile(`(?m)^(\d+)(;.*)?$`)

func sbatch(ctx context.Context, arguments []string) (string, error) {
	out, err := exec.CommandContext(ctx, "sbatch", arguments...).CombinedOutput()
	if match := jobNumber.FindSubmatch(out); err == nil && match != nil {
		return string(match[1]), nil
	}
	return "", fmt.Errorf("sbatch gave no job: %s", strings.Join(strings.Fields(string(out)), " "))
}

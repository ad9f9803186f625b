package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// Queue says how Slurm is to run a sweep.
type Queue struct {
	Tasks   int      // the most shards
	Running int      // the most that run at once; 0 for no limit
	Options []string // of sbatch, for both jobs
}

const taskScript, gatherScript = "task.sh", "gather.sh"

// Submit queues a job array of shards, and a job that gathers the table when they have ended.
func (p *Plan) Submit(ctx context.Context, dir string, q Queue) (*Submission, error) {
	plan, errPlan := filepath.Abs(p.path)
	dir, errDir := filepath.Abs(dir)
	_, errSlurm := exec.LookPath("sbatch")
	s := &Submission{Tasks: min(q.Tasks, len(p.cells)), Logs: filepath.Join(dir, "slurm")}
	if err := cmp.Or(errPlan, errDir, errSlurm, p.Guard.Claim(dir, tableFiles...), p.Guard.Claim(s.Logs, taskScript, gatherScript)); err != nil {
		return nil, err
	}
	program, err := keepProgram(s.Logs)
	if err != nil {
		return nil, err
	}
	words := []string{program, "sweep", plan, "--out", dir}
	if p.Guard.Force {
		words = append(words, "--force")
	}
	submit := func(name, arguments string, defaults []string, fixed string) (string, error) {
		script := filepath.Join(s.Logs, name)
		if err := p.Guard.Save(script, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "#!/bin/sh\nexec %s %s\n", job.ShellLine(words...), arguments)
			return err
		}); err != nil {
			return "", err
		}
		common := []string{"--job-name=dynainfer-" + strings.TrimSuffix(name, ".sh"), "--chdir=" + s.Logs, "--requeue", "--open-mode=append"}
		return sbatch(ctx, slices.Concat(common, defaults, q.Options, []string{"--parsable", fixed, script}))
	}
	array := fmt.Sprintf("--array=0-%d", s.Tasks-1)
	if q.Running > 0 {
		array += fmt.Sprintf("%%%d", q.Running)
	}
	shard := fmt.Sprintf(`--shard "$SLURM_ARRAY_TASK_ID/%d" --threads "${SLURM_CPUS_ON_NODE:-1}"`, s.Tasks)
	if s.Array, err = submit(taskScript, shard, s.logTo("task-%A-%a.log"), array); err != nil {
		return nil, err
	}
	if s.Gather, err = submit(gatherScript, "--gather", s.logTo("gather-%j.log"), "--dependency=afterany:"+s.Array); err != nil {
		return nil, fmt.Errorf("job %s is queued, but the job that gathers its table is not: %w", s.Array, err)
	}
	return s, nil
}

// keepProgram returns a copy of this program for the jobs, since go run deletes
// the original and a build replaces it. The copy is named after its content, so
// that jobs which are already queued keep theirs.
func keepProgram(dir string) (string, error) {
	original, err := os.Executable()
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(content)
	kept := filepath.Join(dir, fmt.Sprintf("dynainfer-%x", digest[:6]))
	if _, err := os.Stat(kept); err != nil {
		if err := trajio.Save(kept, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		}); err != nil {
			return "", err
		}
	}
	_ = os.Chmod(kept, 0o755) // LookPath tells whether it can run
	if _, err := exec.LookPath(kept); err != nil {
		return original, os.Remove(kept) // the file system is mounted noexec
	}
	return kept, nil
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
	command := exec.CommandContext(ctx, "sbatch", arguments...)
	// This variable would make an array of the gathering job too.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SBATCH_ARRAY_INX=") })
	out, err := command.CombinedOutput()
	if match := jobNumber.FindSubmatch(out); err == nil && match != nil {
		return string(match[1]), nil
	}
	return "", fmt.Errorf("sbatch gave no job: %s", strings.Join(strings.Fields(string(out)), " "))
}

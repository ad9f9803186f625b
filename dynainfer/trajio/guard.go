package trajio

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Reasons why a [Guard] refuses a path. Force overrides all but the first.
var (
	ErrInput   = errors.New("writing there would replace an input")
	ErrRunFile = errors.New("it is one of a run's files")
	ErrNotOurs = errors.New("the file exists, and dynainfer has no record of writing it as it is")
)

// ledgerFile lists the digest and name of each file that was written in its
// folder under a name that the user did not choose. It is only ever appended
// to, so that processes can share a folder without a lock.
const ledgerFile = ".dynainfer-written"

// Inputs are the files that a job reads.
type Inputs struct {
	Paths []string  // a run folder stands for its model
	Stdin io.Reader // what the path "-" stands for; nil is os.Stdin
}

// Guard holds the one rule on what may be replaced. An input never is, by any
// path or link to it. Without Force, neither is a run's file, nor a file under
// a name of our choosing that we did not write.
type Guard struct {
	Inputs Inputs
	Force  bool
}

// Check applies the rule to a path that the user named.
func (g Guard) Check(path string) error {
	target := followed(path)
	if info, err := os.Stat(target); err == nil && g.Inputs.include(info) {
		return inFile(path, ErrInput)
	}
	if !g.Force && isRunFile(target) {
		return inFile(path, ErrRunFile)
	}
	return nil
}

// CheckStream applies the rule to output that is already open, and may be a file.
func (g Guard) CheckStream(w io.Writer) error {
	if info, err := statStream(w); err == nil && g.Inputs.include(info) {
		return ErrInput
	}
	return nil
}

// Claim applies the rule to names of our choosing in a folder.
func (g Guard) Claim(dir string, names ...string) error {
	var refusal error
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && g.Inputs.include(info) {
			return inFile(path, ErrInput)
		}
		switch info, err := os.Lstat(path); {
		case err != nil: // absent, or beyond reach, which writing will report
		case info.IsDir():
			return fmt.Errorf("%s: it is a folder", path)
		case refusal == nil && !g.Force && (!info.Mode().IsRegular() || !recorded(dir, name) && exists(path)):
			refusal = inFile(path, ErrNotOurs)
		}
	}
	return refusal
}

// Save is [Save] for a name of our choosing: it claims the name, and records the
// file as ours. It replaces a link, and not what the link points to.
func (g Guard) Save(path string, write func(io.Writer) error) error {
	file, line, err := stageRecorded(path, temporaryPrefix, write)
	if err != nil {
		return err
	}
	defer file.discard()
	dir := filepath.Dir(path)
	if err := g.Claim(dir, filepath.Base(path)); err != nil {
		return err
	}
	if err := record(dir, line); err != nil {
		return err
	}
	return file.commit()
}

// Remove removes files under names of our choosing, if it can claim them all.
func (g Guard) Remove(dir string, names ...string) error {
	if err := g.Claim(dir, names...); err != nil {
		return err
	}
	return remove(dir, names...)
}

func (in Inputs) include(file fs.FileInfo) bool {
	return file.Mode().IsRegular() && slices.ContainsFunc(in.Paths, func(path string) bool {
		info, err := os.Stat(path)
		if path == "-" {
			info, err = statStream(cmp.Or[io.Reader](in.Stdin, os.Stdin))
		} else if err == nil && info.IsDir() {
			info, err = os.Stat(filepath.Join(path, ModelFile))
		}
		return err == nil && os.SameFile(info, file)
	})
}

func statStream(stream any) (fs.FileInfo, error) {
	if file, ok := stream.(*os.File); ok {
		return file.Stat()
	}
	return nil, errors.ErrUnsupported
}

// isRunFile ignores letter case, as some file systems do.
func isRunFile(path string) bool {
	dir, name := filepath.Split(path)
	return slices.Contains(append(ResultFiles(), CheckpointFile), strings.ToLower(name)) &&
		(exists(dir+ModelFile) || exists(dir+CheckpointFile))
}

func ledgerLine(digest []byte, name string) string { return fmt.Sprintf("%x  %s\n", digest, name) }

// stageRecorded also returns the file's line for the ledger.
func stageRecorded(path, prefix string, write func(io.Writer) error) (stagedFile, string, error) {
	digest := sha256.New()
	file, err := stage(path, prefix, digest, write)
	return file, ledgerLine(digest.Sum(nil), filepath.Base(path)), err
}

// record comes before the files take their names, so that a crash leaves none of ours unlisted.
func record(dir, lines string) error {
	path := filepath.Join(dir, ledgerFile)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return inFile(path, err)
	}
	_, err = f.WriteString(lines)
	return inFile(path, cmp.Or(err, f.Sync(), f.Close()))
}

// recorded opens the file first: a process that replaces it meanwhile has listed the new one by then.
func recorded(dir, name string) bool {
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return false
	}
	defer f.Close()
	ledger, err := os.ReadFile(filepath.Join(dir, ledgerFile))
	if err != nil {
		return false
	}
	digest := sha256.New()
	_, err = io.Copy(digest, f)
	return err == nil && strings.Contains(string(ledger), ledgerLine(digest.Sum(nil), name))
}

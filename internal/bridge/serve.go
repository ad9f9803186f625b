// Package bridge answers the Python package over a pair of pipes. Each request is a
// frame, and so is its reply, which frames of progress may come before.
//
// Python holds all state, and models here are only a cache. So it stops any work by
// closing the pipe, and a new process can take over after a fork or a crash.
package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// request has the fields of all operations.
type request struct {
	Op      string
	Model   string // its key; the arrays "model/..." come too if the cache lacks it
	Data    source
	Threads int

	Settings map[string]string // as the command's flags
	Title    string

	Prefix int
	Until  *string
	Env    string
	Band   float64

	Path  string
	Force bool

	arrays dynainfer.Arrays
}

type reply struct {
	head   map[string]any
	arrays dynainfer.Arrays
}

func newReply() *reply { return &reply{map[string]any{}, dynainfer.Arrays{}} }

var operations = map[string]func(*server, context.Context, *request) (*reply, error){
	"fit": (*server).learn, "files": (*server).files, "save": (*server).save, "load": (*server).load,
	"assign": (*server).assign, "probabilities": (*server).probabilities, "forecast": (*server).forecast,
	"evaluate": (*server).evaluate, "rate": (*server).rate, "explain": (*server).explain,
}

type server struct {
	out     *bufio.Writer
	message func(error) string
	recent  []cachedModel // the last used comes last
	saving  sync.Mutex    // held while files are written
}

type cachedModel struct {
	key string
	*dynainfer.Model
}

const (
	pipeBytes    = 1 << 16
	cachedModels = 32
)

// Serve answers requests until in ends. Then it returns without waiting for any work
// but the writing of files. message words an error for the user.
func Serve(ctx context.Context, in io.Reader, out io.Writer, message func(error) string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{out: bufio.NewWriterSize(out, pipeBytes), message: message}
	requests := make(chan *request, 1)
	defer close(requests)
	go func() {
		for r := range requests {
			s.answer(ctx, r)
		}
	}()
	for buffered := bufio.NewReaderSize(in, pipeBytes); ; {
		r, arrays, err := readFrame[request](buffered)
		if err == nil {
			r.arrays = arrays
			requests <- &r
			continue
		}
		cancel()
		s.saving.Lock()
		defer s.saving.Unlock()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // Python may be interrupted as it writes
			return nil
		}
		return fmt.Errorf("standard input is not a request of the Python package: %w", err)
	}
}

func (s *server) answer(ctx context.Context, r *request) {
	var answer *reply
	err := fmt.Errorf("there is no operation %q", r.Op)
	if operation := operations[r.Op]; operation != nil {
		answer, err = operation(s, ctx, r)
	}
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = writeFrame(s.out, answer.head, answer.arrays)
	}
	if err != nil { // if the pipe is broken, the other one ends too
		_ = writeFrame(s.out, map[string]string{"error": s.message(err), "kind": kindOf(err)}, nil)
	}
}

var errNotCached = errors.New("the request lacks its model")

// kindOf chooses Python's exception.
func kindOf(err error) string {
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	_, unreadable := errors.AsType[readError](err)
	switch {
	case is(errNotCached):
		return "model"
	case is(dynainfer.ErrSetting):
		return "setting"
	case is(fs.ErrNotExist):
		return "missing"
	case is(trajio.ErrFinished, trajio.ErrUnfinished, trajio.ErrNotOurs, trajio.ErrRunFile, trajio.ErrInput):
		return "exists"
	case unreadable || is(dynainfer.ErrData, dynainfer.ErrMismatch, dynainfer.ErrTooLarge):
		return "data"
	}
	return "failure"
}

// model returns the one that the request names.
func (s *server) model(r *request) (*dynainfer.Model, error) {
	at := slices.IndexFunc(s.recent, func(c cachedModel) bool { return c.key == r.Model })
	if at < 0 {
		arrays := under(r.arrays, "model/")
		if len(arrays) == 0 {
			return nil, errNotCached
		}
		m, err := dynainfer.FromArrays(arrays, nil)
		if err != nil {
			return nil, err
		}
		s.recent = append(slices.Delete(s.recent, 0, max(0, len(s.recent)+1-cachedModels)), cachedModel{r.Model, m})
		return m, nil
	}
	found := s.recent[at]
	s.recent = append(slices.Delete(s.recent, at, at+1), found)
	return found.Model, nil
}

// addModel adds the model itself, and what Python needs to know of it.
func (a *reply) addModel(m *dynainfer.Model) {
	for name, array := range m.Arrays() {
		a.arrays["model/"+name] = array
	}
	info := m.Info()
	a.head["model"] = map[string]any{
		"envs": m.Envs(), "channels": info.Channels, "inputs": append([]string{}, info.Inputs...), "grid": append([]int{}, info.Grid...),
		"doses": len(info.Settings.DoseInputs()), "hidden": info.Hidden, "step": info.Step, "times": m.Notes[timesNote],
	}
}

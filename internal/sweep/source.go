package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/job"
	"github.com/dynainfer-go/dynainfer/systems"
)

// source is a [[data]] table: a system to simulate, or files.
type source struct {
	Name string `toml:"name"`
	design
	simulated
	columns

	Train      words `toml:"train"`
	Test       words `toml:"test"`
	AdaptTrain words `toml:"adapt_train"`
	AdaptTest  words `toml:"adapt_test"`

	trainDigest, scoredDigest string

	lock   sync.Mutex
	loaded map[string]loaded
}

// simulated holds the flags of simulate.
type simulated struct {
	System string   `toml:"system"`
	Seed   uint64   `toml:"seed"`
	Noise  float64  `toml:"noise"`
	PerEnv int      `toml:"per-env"`
	Size   job.Size `toml:"size"`
}

// columns holds the flags that say how to read a file.
type columns struct {
	ID      words   `toml:"id"`
	Time    string  `toml:"time"`
	State   words   `toml:"state"`
	Input   words   `toml:"input"`
	Label   string  `toml:"label"`
	Pin     string  `toml:"pin"`
	Group   string  `toml:"group"`
	DT      float64 `toml:"dt"`
	Dates   string  `toml:"dates"`
	Decimal string  `toml:"decimal"`

	Map      string `toml:"map" json:"-"` // its content is in the digest, not its path
	Wide     string `toml:"wide" json:",omitempty"`
	Sheet    string `toml:"sheet" json:",omitempty"`
	Encoding string `toml:"encoding" json:",omitempty"`
}

// words is a list of strings, or one string for a list of one.
type words []string

func (w *words) UnmarshalText(text []byte) error {
	*w = words{string(text)}
	return nil
}

type loaded struct {
	data   *dynainfer.Dataset
	layout *trajio.Layout
}

func (s *source) files(split string) words {
	return map[string]words{systems.Train: s.Train, systems.Test: s.Test, systems.AdaptTrain: s.AdaptTrain, systems.AdaptTest: s.AdaptTest}[split]
}

// prepare checks the table, places its files relative to the plan's folder and
// takes their digests.
func (s *source) prepare(folder string) error {
	s.Name, s.loaded = cmp.Or(s.Name, s.System), map[string]loaded{}
	switch hasFiles := len(s.Train)+len(s.Test)+len(s.AdaptTrain)+len(s.AdaptTest) > 0; {
	case math.IsNaN(s.Noise+s.DT) || math.IsInf(s.Noise+s.DT, 0):
		return errors.New("noise and dt must be finite")
	case s.System != "" && (hasFiles || s.Map != "" || job.Digest(s.columns) != job.Digest(columns{})):
		return errors.New("a system takes no files or columns")
	case s.System != "":
		if _, err := systems.Lookup(s.System); err != nil {
			return err
		}
	case len(s.Train) == 0 || len(s.Test) == 0:
		return errors.New("give a system, or the files train and test")
	case job.Digest(s.simulated) != job.Digest(simulated{}):
		return errors.New("seed, noise, per-env and size are for a system, not for files")
	}
	if s.Map != "" && !filepath.IsAbs(s.Map) {
		s.Map = filepath.Join(folder, s.Map)
	}
	var digests []string
	for _, split := range systems.Splits() {
		digest, paths := sha256.New(), s.files(split)
		if s.Map != "" {
			if err := hashFile(digest, s.Map); err != nil {
				return err
			}
		}
		for i, path := range paths {
			if !filepath.IsAbs(path) {
				paths[i] = filepath.Join(folder, path)
			}
			if err := hashFile(digest, paths[i]); err != nil {
				return err
			}
			s.Name = cmp.Or(s.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
		}
		digests = append(digests, fmt.Sprintf("%x", digest.Sum(nil)))
	}
	s.trainDigest, s.scoredDigest = job.Digest(s.simulated, s.columns, digests[0]), job.Digest(digests[1:])
	return nil
}

func hashFile(digest io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprint(digest, filepath.Base(path)) // which may be the label
	_, err = io.Copy(digest, file)
	return err
}

// load returns a split, which all cells share. Files after the training set are
// read with the columns of the fitted model.
func (s *source) load(ctx context.Context, split string, model *dynainfer.Model, threads int) (l loaded, err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if l, ok := s.loaded[split]; ok {
		return l, nil
	}
	options := trajio.Options{
		ID: s.ID, Time: s.Time, State: s.State, Input: s.Input, Label: s.Label, DT: s.DT, Dates: s.Dates, Decimal: s.Decimal,
		Map: s.Map, Wide: s.Wide, Sheet: s.Sheet, Encoding: s.Encoding,
	}
	switch {
	case s.System != "":
		var b *systems.Benchmark
		if b, err = systems.Lookup(s.System); err == nil {
			l.data, err = b.Simulate(ctx, split, systems.Options{Seed: s.Seed, Noise: s.Noise, PerEnv: s.PerEnv, Size: s.Size, Threads: threads})
		}
	case model == nil:
		options.Pin, options.Group = s.Pin, s.Group
		l.data, l.layout, err = trajio.Read(options, s.files(split)...)
	default:
		l.data, l.layout, err = trajio.ReadFor(model, options, s.files(split)...)
	}
	if err == nil {
		s.loaded[split] = l
	}
	return l, err
}

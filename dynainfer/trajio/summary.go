package trajio

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// mostListed bounds the suspect values, and each finding's ids, in a summary.
const mostListed = 1000

// Summary is the content of summary.json. Trajectories, channels and times
// appear as they do in the user's files.
type Summary struct {
	Envs         int                     `json:"envs"`
	TrainMSE     float64                 `json:"train_mse"`
	Seconds      float64                 `json:"seconds"`
	ARI          *float64                `json:"ari,omitempty"`
	Stopped      string                  `json:"stopped"`
	Trajectories int                     `json:"trajectories"`
	Changes      int                     `json:"changes"`             // of environment, within trajectories
	Stability    *float64                `json:"stability,omitempty"` // the share of Counts that is for Envs
	Counts       []Count                 `json:"counts,omitempty"`    // by falling share
	Network      string                  `json:"network"`
	Weights      int                     `json:"weights"`
	Prefix       int                     `json:"prefix"`
	Noise        []float64               `json:"noise,omitempty"`
	Findings     []Finding               `json:"findings"`
	Holdout      *dynainfer.Holdout      `json:"holdout,omitempty"`
	Environments []Environment           `json:"environments"`
	Attributes   []dynainfer.Association `json:"attributes,omitempty"`
	Evidence     []dynainfer.Evidence    `json:"evidence,omitempty"`
	Trials       []dynainfer.Trial       `json:"trials,omitempty"`
	SuspectCount int                     `json:"suspect_count"`
	Suspects     []Suspect               `json:"suspects,omitempty"` // the first 1,000
	Columns      *Layout                 `json:"columns,omitempty"`
	Settings     dynainfer.Settings      `json:"settings"`
}

// Environment describes one environment of a [Summary].
type Environment struct {
	Name         string    `json:"name"`
	Trajectories int       `json:"trajectories"` // that have a segment in it
	Segments     int       `json:"segments"`     // of which a trajectory that never changes has one
	Loss         float64   `json:"loss"`         // median over its trajectories
	Code         []float64 `json:"code,omitempty"`
	Examples     []string  `json:"examples"` // the first few ids
}

// Count is a number of environments, and the share of resampled data sets that prefer it.
type Count struct {
	Envs  int     `json:"envs"`
	Share float64 `json:"share"`
}

// Finding is a [dynainfer.Finding] with ids in place of positions.
type Finding struct {
	Kind         string   `json:"kind"`
	Text         string   `json:"text"`
	Trajectories []string `json:"trajectories,omitempty"` // the first 1,000
}

// Suspect is a [dynainfer.Suspect] with names in place of positions.
type Suspect struct {
	Trajectory string  `json:"trajectory"`
	Time       string  `json:"time"`
	Channel    string  `json:"channel"`
	Value      float64 `json:"value"`
	Expected   float64 `json:"expected"`
}

// Summarise describes the result of a fit to d. l may be nil.
func Summarise(d *dynainfer.Dataset, l *Layout, result *dynainfer.Result) *Summary {
	info, names := result.Model.Info(), result.Model.Envs()
	s := &Summary{
		Envs: len(names), TrainMSE: result.TrainMSE, Seconds: result.Seconds, ARI: result.ARI, Stopped: string(result.Stopped),
		Trajectories: len(d.Trajectories), Network: info.Network, Weights: info.Weights, Prefix: info.Prefix, Noise: info.Noise,
		Findings: mapped(result.Findings, func(f dynainfer.Finding) Finding {
			return Finding{f.Kind, f.Text, mapped(firstListed(f.Trajectories), func(i int) string { return idOf(d, i) })}
		}),
		Holdout: result.Holdout, Evidence: result.Evidence, Trials: result.Trials,
		Environments: describeEnvironments(d, names, info.Codes, result), Attributes: result.Associations(d),
		SuspectCount: len(result.Suspects),
		Suspects: mapped(firstListed(result.Suspects), func(s dynainfer.Suspect) Suspect {
			time := l.FormatTime(d.Trajectories[s.Trajectory].Times[s.Sample])
			return Suspect{idOf(d, s.Trajectory), time, d.Channels[s.Channel], s.Value, s.Expected}
		}),
		Columns: l, Settings: info.Settings,
	}
	for _, segments := range result.Segments {
		s.Changes += len(segments) - 1
	}
	for _, envs := range slices.Sorted(maps.Keys(result.Counts)) {
		s.Counts, s.Stability = append(s.Counts, Count{envs, result.Counts[envs]}), new(result.Counts[s.Envs])
	}
	slices.SortStableFunc(s.Counts, func(a, b Count) int { return cmp.Compare(b.Share, a.Share) })
	return s
}

func firstListed[T any](list []T) []T { return list[:min(len(list), mostListed)] }

func describeEnvironments(d *dynainfer.Dataset, names []string, codes [][]float64, result *dynainfer.Result) []Environment {
	const examples = 5
	envs := mapped(names, func(name string) Environment { return Environment{Name: name, Loss: math.NaN(), Examples: []string{}} })
	losses, latest := make([][]float64, len(envs)), slices.Repeat([]int{-1}, len(envs))
	for i, a := range result.Assignments {
		label := Label{Assignment: a, Segments: result.Segments[i]}
		for _, s := range label.Parts(len(d.Trajectories[i].Times)) {
			env := &envs[s.Env]
			if env.Segments++; latest[s.Env] == i {
				continue
			}
			if losses[s.Env], latest[s.Env] = append(losses[s.Env], a.Loss), i; len(env.Examples) < examples {
				env.Examples = append(env.Examples, idOf(d, i))
			}
		}
	}
	for e, own := range losses {
		if envs[e].Trajectories = len(own); len(own) > 0 {
			slices.Sort(own)
			envs[e].Loss = (own[(len(own)-1)/2] + own[len(own)/2]) / 2
		}
		if e < len(codes) {
			envs[e].Code = codes[e]
		}
	}
	return envs
}

// ReadSummary reads the summary of a finished run. A number that was not finite is 0.
func ReadSummary(dir string) (*Summary, error) {
	path, s := filepath.Join(dir, SummaryFile), &Summary{}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, s)
	}
	if err != nil {
		return nil, inFile(path, err)
	}
	return s, nil
}

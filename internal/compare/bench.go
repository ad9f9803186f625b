package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// output runs a command with more in its environment, and returns what it prints.
func output(env []string, name string, args ...string) (string, error) {
	log.Println(strings.Join(slices.Concat(env, []string{name}, args), " "))
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", name, err, text)
	}
	return string(text), nil
}

// benchmarks holds the fastest run of each Go benchmark, as a value for each unit.
type benchmarks struct {
	names   []string
	results map[string]map[string]float64
}

func runBenchmarks(env []string, args ...string) (benchmarks, error) {
	text, err := output(env, "go", append([]string{"test", "-p=1", "-run=^$"}, args...)...)
	return parseBenchmarks(text), err
}

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*ns/op.*)`)

func parseBenchmarks(text string) benchmarks {
	b := benchmarks{results: map[string]map[string]float64{}}
	for line := range strings.Lines(text) {
		match := resultLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name, fields, result := match[1], strings.Fields(match[2]), map[string]float64{}
		for i := 1; i < len(fields); i += 2 {
			result[fields[i]], _ = strconv.ParseFloat(fields[i-1], 64)
		}
		best, seen := b.results[name]
		if !seen {
			b.names = append(b.names, name)
		}
		if !seen || result["ns/op"] < best["ns/op"] {
			b.results[name] = result
		}
	}
	return b
}

// pivot returns a row for each benchmark whose main unit this is, with a column for
// each last part of their names.
func (b benchmarks) pivot(unit string) (header []string, rows [][]string) {
	var labels, columns []string
	for _, name := range b.names {
		label, main := path.Dir(name), "ns/op"
		for _, other := range []string{"GFLOP/s", "ns/point"} {
			if _, ok := b.results[name][other]; ok {
				main = other
			}
		}
		if main == unit && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
		if main == unit && !slices.Contains(columns, path.Base(name)) {
			columns = append(columns, path.Base(name))
		}
	}
	for _, label := range labels {
		short := label
		for _, group := range []string{"Product/", "Vector/", "Winograd/"} {
			short = strings.TrimPrefix(short, group)
		}
		row := []string{strings.ReplaceAll(short, "/", " ")}
		for _, column := range columns {
			cell := ""
			if result, ok := b.results[label+"/"+column]; ok {
				cell = figure(result[unit])
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return append([]string{"Benchmark"}, columns...), rows
}

func writeKernelTables(out io.Writer) error {
	b, err := runBenchmarks(nil, "-cpu=1", "-count=3", "-benchtime=20ms",
		"-bench=Peak|Product|Vector|Winograd|Laplacian|MixModes|AddGram|Cholesky|ConvNet", "./kernels", "./internal/linalg", "./nn")
	if err != nil {
		return err
	}
	for _, table := range [][3]string{
		{"Products", "GFLOP/s", "GFLOP/s; shapes are rows × depth × columns"},
		{"Other kernels", "ns/op", "Nanoseconds a call"},
		{"The convolutional network across grids", "ns/point", "Nanoseconds a grid point, at width 64"},
	} {
		header, rows := b.pivot(table[1])
		writeTable(out, table[0], table[2]+". "+machine(1)+".", header, rows)
	}
	return nil
}

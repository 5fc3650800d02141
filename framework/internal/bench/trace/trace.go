// Package trace reads or generates a GPU cluster and its tasks, and replays
// them against a scheduling policy on a simulated clock.
package trace

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Size is an amount of whole GPUs, thousandths of a core and MiB.
type Size struct{ GPUs, CPUs, Mem int }

// Plus returns s with other added that many times.
func (s Size) Plus(times int, other Size) Size {
	return Size{s.GPUs + times*other.GPUs, s.CPUs + times*other.CPUs, s.Mem + times*other.Mem}
}

// Node is an agent.
type Node struct {
	Size
	Model string
}

// Shape is what a task asks for.
type Shape struct {
	Size
	// Models are those that will do, separated by |. Empty means any.
	Models string
}

// Fits reports whether the task can run in what is free of a node.
func (s Shape) Fits(free Node) bool {
	if free.GPUs < s.GPUs || free.CPUs < s.CPUs || free.Mem < s.Mem {
		return false
	}
	if s.Models == "" {
		return true
	}
	for model := range strings.SplitSeq(s.Models, "|") {
		if model == free.Model {
			return true
		}
	}
	return false
}

// Trace is a cluster with the tasks that were submitted to it.
type Trace struct {
	Nodes []Node
	// Lists are mixes of tasks, by name.
	Lists map[string][]Shape
	// RunTimes are in seconds.
	RunTimes []float64
}

// Workload is a cluster, and what is drawn from for the tasks that arrive there.
type Workload struct {
	Name  string
	Nodes []Node
	// Lists follow one another, each for an equal part of a replay.
	Lists    [][]Shape
	RunTimes []float64
}

const maxRunTime = 24 * 60 * 60

// Read reads a folder laid out as Alibaba's cluster-trace-gpu-v2023, with every list that it has. A share of a GPU counts as a whole one.
func Read(dir string) (*Trace, error) {
	t := &Trace{Lists: map[string][]Shape{}}
	err := readRows(filepath.Join(dir, "openb_node_list_gpu_node.csv"), func(row *row) {
		t.Nodes = append(t.Nodes, Node{row.size("gpu"), row.text("model")})
	})
	files, dirErr := os.ReadDir(dir)
	err = cmp.Or(dirErr, err)
	for _, file := range files {
		name, isList := strings.CutPrefix(file.Name(), "openb_pod_list_")
		name, isCSV := strings.CutSuffix(name, ".csv")
		if !isList || !isCSV {
			continue
		}
		err = errors.Join(err, readRows(filepath.Join(dir, file.Name()), func(row *row) {
			t.Lists[name] = append(t.Lists[name], Shape{row.size("num_gpu"), row.text("gpu_spec")})
			if name == "default" && row.text("scheduled_time") != "" {
				t.RunTimes = append(t.RunTimes, float64(min(row.number("deletion_time")-row.number("scheduled_time"), maxRunTime)))
			}
		}))
	}
	if err == nil && len(t.RunTimes) == 0 {
		err = fmt.Errorf("no task in %s has a scheduled_time", filepath.Join(dir, "openb_pod_list_default.csv"))
	}
	return t, err
}

type row struct {
	titles, cells []string
	err           error
}

func (r *row) text(title string) string {
	if i := slices.Index(r.titles, title); i >= 0 {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

func (r *row) number(title string) int {
	n, err := strconv.Atoi(r.text(title))
	if err != nil || n < 0 {
		r.err = fmt.Errorf("%s is %q: write a whole number", title, r.text(title))
	}
	return n
}

func (r *row) size(gpuTitle string) Size {
	return Size{r.number(gpuTitle), r.number("cpu_milli"), r.number("memory_mib")}
}

func readRows(path string, each func(*row)) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	records, err := csv.NewReader(transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop))).ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(records) < 2 {
		return fmt.Errorf("%s has no rows", path)
	}
	for i, cells := range records[1:] {
		r := &row{titles: records[0], cells: cells}
		if each(r); r.err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+2, r.err)
		}
	}
	return nil
}

func random(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](rng *rand.Rand, items []T) T { return items[rng.IntN(len(items))] }

func shuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// Package order sorts things that depend on each other.
package order

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Sort returns the numbers below len(needs), each after those that it needs and
// otherwise in order. If there is no such order it returns a cycle, whose last number repeats its first.
func Sort(needs [][]int) (sorted, cycle []int) {
	const open, done = 1, 2
	state := make([]int, len(needs))
	var trail []int
	var visit func(i int) bool
	visit = func(i int) bool {
		switch state[i] {
		case open:
			cycle = slices.Concat(trail[slices.Index(trail, i):], []int{i})
			return false
		case done:
			return true
		}
		state[i], trail = open, append(trail, i)
		for _, needed := range needs[i] {
			if !visit(needed) {
				return false
			}
		}
		state[i], trail, sorted = done, trail[:len(trail)-1], append(sorted, i)
		return true
	}
	for i := range needs {
		if !visit(i) {
			return nil, cycle
		}
	}
	return sorted, nil
}

// CycleFix is the advice for a Cycle.
const CycleFix = "remove one of these dependencies"

// Needs returns, for Sort, the indexes of the jobs that each waits for.
func Needs(jobs []job.Spec) [][]int {
	index := map[string]int{}
	for i := range jobs {
		index[jobs[i].ID] = i
	}
	needs := make([][]int, len(jobs))
	for i := range jobs {
		for _, id := range jobs[i].Dependencies {
			if needed, ok := index[id]; ok && jobs[i].Pinned[id] == "" { // a run that is named exists already
				needs[i] = append(needs[i], needed)
			}
		}
	}
	return needs
}

// Cycle looks for jobs that wait for each other. It returns the index of one and a message that names them, or "".
func Cycle(jobs []job.Spec) (first int, message string) {
	_, cycle := Sort(Needs(jobs))
	if cycle == nil {
		return 0, ""
	}
	return cycle[0], "the dependencies form a cycle, so no job in it could start: " + Describe(cycle, func(i int) string { return jobs[i].ID })
}

// Describe returns a cycle as text, without the middle of a long one.
func Describe(cycle []int, name func(int) string) string {
	const mostShown = 20
	names := make([]string, len(cycle))
	for i, n := range cycle {
		names[i] = name(n)
	}
	if len(names) > mostShown {
		names = slices.Replace(names, mostShown-2, len(names)-1, "…")
	}
	return strings.Join(names, " -> ")
}

// NotSubmitted refuses a job whose dependency is unknown, in the same words for a submission and for its dry run. It takes the ids of the jobs that came with it.
func NotSubmitted(jobID, dependency string, submitted []string) error {
	var beside []string
	for _, id := range submitted {
		if id != jobID && path.Dir(id) == path.Dir(dependency) {
			beside = append(beside, path.Base(id))
		}
	}
	fix := "submit that first, or both together"
	if meant := doc.Closest(path.Base(dependency), beside); meant != "" {
		fix = fmt.Sprintf("did you mean %q? Otherwise %s", meant, fix)
	}
	return refusal.UnknownDependency.Because("job %s depends on %s, which has not been submitted; %s", jobID, dependency, fix)
}

package order

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// CycleFix is the advice for a Cycle.
const CycleFix = "remove one of these dependencies"

// Cycle looks for jobs that wait for each other. It returns the index of one and a message that names them, or "".
func Cycle(jobs []job.Spec) (first int, message string) {
	index := map[string]int{}
	for i := range jobs {
		index[jobs[i].ID] = i
	}
	needs := make([][]int, len(jobs))
	for i := range jobs {
		for _, id := range jobs[i].Dependencies {
			if needed, ok := index[id]; ok {
				needs[i] = append(needs[i], needed)
			}
		}
	}
	_, cycle := Sort(needs)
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

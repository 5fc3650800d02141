package jobfile

import (
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
)

// orderFiles puts each file after those that it depends on, since a server takes one file at a time.
func orderFiles(files []File) ([]File, []spec.Problem) {
	var jobs []job.Spec
	var problems []spec.Problem
	fileOf := map[string]int{}
	for i, file := range files {
		for _, job := range file.Jobs {
			if other, taken := fileOf[job.ID]; taken {
				problems = append(problems, spec.Problem{
					File: file.Name, Field: "id", Message: fmt.Sprintf("%s is also a job in %s", job.ID, files[other].Name),
					Fix: "give each job its own id",
				})
			}
			fileOf[job.ID], jobs = i, append(jobs, job)
		}
	}
	if problems != nil {
		return nil, problems
	}
	if first, message := order.Cycle(jobs); message != "" {
		return nil, []spec.Problem{{File: files[fileOf[jobs[first].ID]].Name, Field: "dependencies", Message: message, Fix: order.CycleFix}}
	}

	needs := make([][]int, len(files))
	for _, job := range jobs {
		for _, id := range job.Dependencies {
			if other, ok := fileOf[id]; ok && other != fileOf[job.ID] && job.Pinned[id] == "" {
				needs[fileOf[job.ID]] = append(needs[fileOf[job.ID]], other)
			}
		}
	}
	sorted, cycle := order.Sort(needs)
	if cycle != nil {
		return nil, []spec.Problem{{
			File: files[cycle[0]].Name, Field: "dependencies", Fix: "put their jobs in one file",
			Message: "these files depend on each other, so none can be sent first: " + order.Describe(cycle, func(i int) string { return files[i].Name }),
		}}
	}
	ordered := make([]File, len(files))
	for i, n := range sorted {
		ordered[i] = files[n]
	}
	return ordered, nil
}

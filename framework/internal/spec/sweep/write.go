package sweep

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Write adds the keys that give these sets, in their order, to a job's tfmesos: a grid and an array if they will do, and otherwise a list.
func Write(sets [][]job.Param, extension *doc.Node) {
	plan := asGrid(sets)
	array := slices.Index(plan.Names(), job.ArrayIndex)
	if plan == nil || array >= 0 && (array < len(plan)-1 || !equal(plan[array], Array(len(plan[array])))) {
		list := make([]*doc.Node, len(sets))
		for i, set := range sets {
			list[i] = doc.NewObject()
			for _, param := range set {
				list[i].Put(param.Name, param.Value)
			}
		}
		extension.Put("sweep", list)
		return
	}

	grid, count := doc.NewObject(), 0
	if array >= 0 {
		plan, count = plan[:array], len(plan[array])
	}
	for _, factor := range plan {
		values := make([]string, len(factor))
		for i, set := range factor {
			values[i] = set[0].Value
		}
		grid.Put(factor[0][0].Name, values)
	}
	extension.PutAny("sweep", grid).PutAny("array", count)
}

// asGrid returns the plan with a factor for each parameter that multiplies out to the sets, or nil if there is none.
func asGrid(sets [][]job.Param) Plan {
	plan, seen, count := make(Plan, len(sets[0])), map[job.Param]bool{}, 1
	for _, set := range sets {
		if !slices.EqualFunc(set, sets[0], func(a, b job.Param) bool { return a.Name == b.Name }) {
			return nil
		}
		for i, param := range set {
			if !seen[param] {
				seen[param], plan[i] = true, append(plan[i], []job.Param{param})
			}
		}
	}
	for _, factor := range plan {
		count = min(count*len(factor), len(sets)+1)
	}
	if count != len(sets) || !equal(plan.Sets(), sets) {
		return nil
	}
	return plan
}

func equal(a, b [][]job.Param) bool { return slices.EqualFunc(a, b, slices.Equal) }

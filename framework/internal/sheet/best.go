package sheet

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Best reads min:NAME or max:NAME. It returns what gives an experiment's best value, and whether the largest is the best.
// Value is nil for any other column.
func Best(column string) (value func(client.Experiment) any, largest bool) {
	kind, name, found := strings.Cut(column, ":")
	if !found || kind != "min" && kind != "max" {
		return nil, false
	}
	return func(e client.Experiment) any {
		switch r, ok := e.MetricRanges[name]; {
		case !ok:
			return e.Metrics[name] // which has never been a number
		case kind == "min":
			return r.Min
		default:
			return r.Max
		}
	}, kind == "max"
}

// WithBest returns a sweep in which a column such as min:loss is one more metric, so that a table shows what it is ranked by.
func WithBest(job client.Job, column string) client.Job {
	value, _ := Best(column)
	if value == nil || slices.Contains(MetricNames(job), column) {
		return job
	}
	job.Experiments = slices.Clone(job.Experiments)
	for i, e := range job.Experiments {
		if best := value(e); best != nil {
			job.Experiments[i].Metrics = map[string]any{column: best}
			maps.Copy(job.Experiments[i].Metrics, e.Metrics)
		}
	}
	return job
}

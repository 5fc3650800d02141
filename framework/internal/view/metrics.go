package view

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Loggers returns the tasks' attempts that have logged metrics, in the order in which they last did.
func Loggers(tasks ...*job.Task) (attempts []*job.Attempt) {
	for _, task := range tasks {
		for _, a := range task.Attempts {
			if len(a.Logged) > 0 {
				attempts = append(attempts, a)
			}
		}
	}
	slices.SortStableFunc(attempts, func(a, b *job.Attempt) int { return a.LoggedAt.Compare(b.LoggedAt) })
	return attempts
}

// reported returns what the tasks have logged and final, which came from a metrics.json. Of two metrics with one name, the later counts.
func reported(final []job.Metric, tasks ...*job.Task) []job.Metric {
	superseded := !slices.ContainsFunc(tasks, func(task *job.Task) bool { return task.Last() != nil && len(task.Last().Metrics) > 0 })
	var before, after []job.Metric
	for _, a := range Loggers(tasks...) {
		if superseded && slices.ContainsFunc(tasks, func(task *job.Task) bool { return task.Last() == a }) {
			after = append(after, a.Logged...)
		} else {
			before = append(before, a.Logged...)
		}
	}
	return slices.Concat(before, final, after)
}

func latest(metrics []job.Metric) map[string]any {
	values := map[string]any{}
	for _, metric := range metrics {
		if values[metric.Name] = metric.Text; metric.Number != nil {
			values[metric.Name] = *metric.Number
		}
	}
	return values
}

func ranges(metrics []job.Metric) (all map[string]client.Range) {
	for _, metric := range metrics {
		for _, number := range []*float64{metric.Number, metric.Min, metric.Max} {
			if number == nil {
				continue
			}
			if all == nil {
				all = map[string]client.Range{}
			}
			if r, seen := all[metric.Name]; seen {
				all[metric.Name] = client.Range{Min: min(r.Min, *number), Max: max(r.Max, *number)}
			} else {
				all[metric.Name] = client.Range{Min: *number, Max: *number}
			}
		}
	}
	return all
}

func metricsOf(run *job.Run) []job.Metric { return reported(run.Metrics(), run.Tasks...) }

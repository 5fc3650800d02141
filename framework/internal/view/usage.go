package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Usage adds up for how long attempts held GPUs between two times, of which the second is not in the
// future. It narrows the period to that of which the records are whole. A zero from means since the first launch.
func (r *Records) Usage(from, to time.Time) client.Usage {
	r.mu.RLock()
	runs, pruned := slices.Collect(maps.Values(r.runs)), r.history.PrunedUntil
	r.mu.RUnlock()

	usage := client.Usage{To: to, Gaps: []string{}}
	if pruned.After(from) {
		if !from.IsZero() || pruned.After(to) {
			usage.Gaps = append(usage.Gaps, fmt.Sprintf("jobs that had ended by %s have been pruned, so no earlier time is counted", pruned.Format(time.RFC3339)))
		}
		from = earlier(pruned, to)
	}
	first, clipped := to, map[string]bool{}
	users, jobs := gpuTime{}, gpuTime{}
	for _, run := range runs {
		for _, task := range run.Tasks {
			gpus := run.Spec.Role(task.Role).GPUs
			for i, a := range task.Attempts {
				if gpus > 0 && i == 0 && a.Number > 1 && a.LaunchedAt.After(from) && run.SubmittedAt.Before(to) {
					clipped[run.Spec.ID] = true
				}
				if milliseconds := int64(gpus) * overlap(a, from, to).Milliseconds(); milliseconds > 0 {
					users[client.GPUHours{Owner: run.Spec.Owner, Simulated: a.Simulated}] += milliseconds
					jobs[client.GPUHours{Owner: run.Spec.Owner, Job: run.Spec.ID, Simulated: a.Simulated}] += milliseconds
					first = earlier(first, a.LaunchedAt)
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(clipped)) {
		usage.Gaps = append(usage.Gaps, fmt.Sprintf("job %s has restarted so often that only its latest attempts are kept", id))
	}
	usage.From, usage.Users, usage.Jobs = cmp.Or(from, first), users.rows(), jobs.rows()
	return usage
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func overlap(a *job.Attempt, from, to time.Time) time.Duration {
	if a.State.Ended() {
		to = earlier(a.EndedAt, to)
	}
	return min(to.Sub(from), to.Sub(a.LaunchedAt))
}

// gpuTime counts milliseconds, since a large cluster would overflow a Duration within days.
type gpuTime map[client.GPUHours]int64

func (t gpuTime) rows() []client.GPUHours {
	rows := []client.GPUHours{}
	for row, milliseconds := range t {
		row.Hours = float64(milliseconds) / float64(time.Hour.Milliseconds())
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b client.GPUHours) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Job, b.Job))
	})
	return rows
}

package view

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Nothing in this file costs more in a larger sweep.

// part returns a sweep as if it had only those runs.
func (j *Job) part(id string, runs ...*job.Run) *Job {
	part := newJob(id, runs...)
	part.whole, part.seq = cmp.Or(j.whole, j), j.seq
	return part
}

// Experiment returns a sweep as if it had only the experiment with that index.
func (j *Job) Experiment(index int) (*Job, error) {
	switch first := j.Runs[0].Experiment; {
	case j.Spec().Sweep == nil:
		return nil, refusal.NotFound.Because("job %s is no sweep, so it has no experiment %d", j.Spec().ID, index)
	case index < first || index-first >= len(j.Runs):
		return nil, refusal.NotFound.Because("job %s has no such experiment; give one from %d to %d", j.Spec().ID, first, first+len(j.Runs)-1)
	default:
		return j.part(j.ID, j.Runs[index-first]), nil
	}
}

// Explained returns those of some runs whose reasons the job shows, and the one whose reason is part of its own.
func (j *Job) Explained(runs []*job.Run) (explained []*job.Run) {
	for _, run := range runs {
		if run.Result == nil && hasOwnReason(run) {
			explained = append(explained, run)
		}
	}
	if next := j.nextExperiment(); next != nil {
		explained = append(explained, next)
	}
	return explained
}

// ShowPart is Show, with only some of a sweep's experiments and their tasks. Runs may be in any order, and repeat.
func (j *Job) ShowPart(runs []*job.Run, reasons Reasons, inFull bool) client.Job {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b *job.Run) int { return cmp.Compare(a.Experiment, b.Experiment) })
	shown, row := j.part(j.ID, slices.Compact(runs)...).Show(reasons, inFull), j.Row(reasons)
	shown.State, shown.Starting, shown.Reason, shown.SubmittedAt, shown.EndedAt = row.State, row.Starting, row.Reason, row.SubmittedAt, row.EndedAt
	shown.Priority, shown.TimeoutSeconds, shown.Deferred = row.Priority, j.totals().settings.TimeoutSeconds, row.Deferred
	shown.Upload, shown.Inputs, shown.Origin = j.origin(inFull)
	return shown
}

// varying returns a whole sweep's varyingParams, which only its first reader works out.
func (j *Job) varying() map[string]bool {
	if j.varied.Load() == nil {
		j.varied.Store(varyingParams(j.Runs))
	}
	return j.varied.Load().(map[string]bool)
}

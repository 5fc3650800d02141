package lifecycle

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Submit queues new runs: all of them, or none. With a deployment's id, they may replace live services.
func (l *Lifecycle) Submit(records []*job.Run, deploymentID string) error {
	after, err := l.check(records, deploymentID != "", true)
	if err != nil {
		return err
	}
	var runs []*state.Run
	changed := map[*state.Submission]bool{}
	for _, record := range records { // the folders of those that read a sweep change with it
		if sub := l.state.Submission(record.Submission); sub != nil && !changed[sub] {
			changed[sub] = true
			for _, reader := range sub.Readers(numbers(sub.Runs)...) {
				runs = append(runs, reader.Run)
			}
		}
	}
	for i, record := range records {
		r := l.state.Submit(l.driver.Now, record, after[i])
		if runs = append(runs, r); len(r.Waiting) > 0 {
			l.queues.Join(r)
		}
		if r.Service != nil && deploymentID != "" {
			r.Edit().Service.Deployment.ID = deploymentID
		}
	}
	for _, r := range runs {
		l.followDependencies(r)
	}
	return nil
}

func numbers(experiments []*job.Run) []int {
	all := make([]int, len(experiments))
	for i, run := range experiments {
		all[i] = run.Experiment
	}
	return all
}

// Check refuses runs whose ids or dependencies Submit would, and otherwise returns each run's inputs. The experiments that share a spec share one list.
func (l *Lifecycle) Check(records []*job.Run, mayReplace bool) (after [][]job.Input, err error) {
	return l.check(records, mayReplace, false)
}

func (l *Lifecycle) check(records []*job.Run, mayReplace, willReplace bool) (after [][]job.Input, err error) {
	b := binder{state: l.state, willReplace: willReplace, incoming: map[string]*job.Submission{}}
	jobs := split(records, func(r *job.Run) string { return r.Spec.ID })
	for _, runs := range jobs {
		first := runs[0]
		coming := &job.Submission{ID: cmp.Or(first.Submission, first.ID), Runs: runs}
		if sub := l.state.Submission(coming.ID); sub != nil {
			coming, err = sub.With(runs), l.checkExperiments(sub, runs)
		} else if coming.ID != first.ID {
			err = refusal.NotFound.Because("job %s has just been pruned; submit it again", first.Spec.ID)
		} else {
			err = l.checkID(first.Spec.ID, mayReplace)
		}
		if b.incoming[first.Spec.ID] = coming; err != nil {
			return nil, err
		}
	}
	for _, runs := range jobs {
		parts := split(runs, func(r *job.Run) string { return r.SpecOf })
		inputs, err := b.bind(parts)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			after = append(after, slices.Repeat(inputs[i:i+1], len(part))...)
		}
	}
	return after, nil
}

// split cuts the list wherever the key changes.
func split(records []*job.Run, key func(*job.Run) string) (parts [][]*job.Run) {
	for start, end := 0, 1; end <= len(records); end++ {
		if end == len(records) || key(records[end]) != key(records[start]) {
			parts, start = append(parts, records[start:end]), end
		}
	}
	return parts
}

// checkID refuses a new submission whose job id is taken.
func (l *Lifecycle) checkID(id string, mayReplace bool) error {
	switch old := l.state.Latest(id); {
	case l.state.Service(id) != nil && mayReplace:
	case l.state.Service(id) != nil:
		return refusal.Conflict.Because("job %s is still %s; to update this service use submit --replace, or else kill it or give this one another id", id, old.State())
	case old != nil && old.Live > 0:
		return refusal.Conflict.Because("job %s is still %s; wait for it, kill it, or give this one another id", id, old.State())
	}
	return nil
}

// checkExperiments refuses to retry or add experiments if another request has done so first, or if that would change a job's input as it reads it.
func (l *Lifecycle) checkExperiments(sub *state.Submission, runs []*job.Run) error {
	id, next := sub.Spec().ID, len(sub.Runs)
	var retried []int
	for _, run := range runs {
		switch isLatest := l.state.Latest(id) == sub; {
		case isLatest && run.Experiment == next:
			next++
		case isLatest && run.Experiment < len(sub.Runs) && sub.Runs[run.Experiment].Retriable() && slices.Equal(run.Params, sub.Runs[run.Experiment].Params):
			retried = append(retried, run.Experiment)
		default:
			return refusal.Conflict.Because("job %s has just been submitted or retried; see tfmesos status", id)
		}
	}
	begun := map[*state.Submission]bool{}
	for _, r := range sub.Readers(retried...) {
		if _, known := begun[r.Of]; !known {
			begun[r.Of] = slices.ContainsFunc(r.Of.Runs, func(run *job.Run) bool { return !run.StartedAt.IsZero() || l.state.Run(run.ID).Active })
		}
		if r.Spec.AfterAny && r.Service == nil && begun[r.Of] {
			return refusal.Conflict.Because("job %s is reading what the failed experiments of %s have left; wait for it or kill it, and then retry them", r.Spec.ID, id)
		}
	}
	for _, r := range sub.Readers(0) {
		// A task with a copy of its own has that once it has started.
		reading := func(task *job.Task) bool {
			return task.Launched() && (!r.CopyOutputs || task.Last().StartedAt.IsZero())
		}
		if next > len(sub.Runs) && r.Whole && r.Service == nil && slices.ContainsFunc(r.Tasks, reading) {
			return refusal.Conflict.Because("job %s is reading the folder of %s, which must not change under it; wait for it or kill it, and then extend the sweep", r.Spec.ID, id)
		}
	}
	return nil
}

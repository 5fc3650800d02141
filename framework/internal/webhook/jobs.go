package webhook

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// This file finds the events of jobs, by comparing the runs that a commit changes with those that are stored.

// jobEvents takes the changed runs. Stored must not have them yet.
func jobEvents(stored *view.Records, changed []*job.Run, now time.Time) (events []event) {
	for _, runs := range bySubmission(changed) {
		moved := func(run *job.Run) bool { return hasStarted(stored, run) || hasEnded(stored, run) }
		if slices.ContainsFunc(runs, moved) {
			whole := submissionOf(stored, runs)
			if isFirstStart(stored, whole, runs) {
				events = append(events, event{"job.started", now, describeStart(whole)})
			}
			if whole.Ended() && !wasSuperseded(whole.Runs[0]) {
				events = append(events, event{"job." + string(whole.State()), now, describeEnd(whole)})
			}
		}
		if failed := failedRollout(stored, runs[0], changed); failed != nil {
			events = append(events, event{"rollout.failed", now, describeRollout(runs[0], failed)})
		}
	}
	return events
}

func submissionID(run *job.Run) string { return cmp.Or(run.Submission, run.ID) }

// bySubmission keeps the order in which the submissions first changed.
func bySubmission(runs []*job.Run) (groups [][]*job.Run) {
	index := map[string]int{}
	for _, run := range runs {
		i, known := index[submissionID(run)]
		if !known {
			i, index[submissionID(run)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	return groups
}

// submissionOf returns a submission as it is with these runs of it.
func submissionOf(stored *view.Records, runs []*job.Run) *job.Submission {
	before := &job.Submission{ID: submissionID(runs[0])}
	if j, err := stored.Job(runs[0].Spec.ID, before.ID); stored.Run(before.ID) != nil && err == nil {
		before = &j.Submission
	}
	return before.With(slices.SortedFunc(slices.Values(runs), func(a, b *job.Run) int { return cmp.Compare(a.Seq, b.Seq) }))
}

func hasStarted(stored *view.Records, run *job.Run) bool {
	before := stored.Run(run.ID)
	return !run.StartedAt.IsZero() && (before == nil || before.StartedAt.IsZero())
}

func hasEnded(stored *view.Records, run *job.Run) bool {
	before := stored.Run(run.ID)
	return run.Result != nil && (before == nil || before.Result == nil)
}

// isFirstStart counts a sweep's start once, and once more each time that it is retried or extended after its end.
func isFirstStart(stored *view.Records, whole *job.Submission, changed []*job.Run) bool {
	i := slices.IndexFunc(changed, func(run *job.Run) bool { return hasStarted(stored, run) })
	if i < 0 {
		return false
	}
	liveSince := changed[i].SubmittedAt
	for _, run := range whole.Runs {
		if run.Result == nil && run.SubmittedAt.Before(liveSince) {
			liveSince = run.SubmittedAt
		}
	}
	return !slices.ContainsFunc(whole.Runs, func(run *job.Run) bool {
		return !run.StartedAt.IsZero() && (run.Result == nil || !run.Result.At.Before(liveSince)) && !hasStarted(stored, run)
	})
}

// wasSuperseded reports whether a run that has ended is a definition of a service which goes on with another.
func wasSuperseded(run *job.Run) bool {
	return run.Service != nil && !run.KillRequested && (run.Service.Abandoned || run.Service.ReplacedBy != "" && run.Result.State == job.Killed)
}

// failedRollout returns the definition that has just failed: the run itself, or one from which its service has gone back to it.
func failedRollout(stored *view.Records, run *job.Run, changed []*job.Run) *job.Run {
	if run.Service == nil {
		return nil
	}
	was := &job.Service{}
	if before := stored.Run(run.ID); before != nil && before.Service != nil {
		was = before.Service
	}
	switch is := run.Service; {
	case is.FailedReplacement != "" && is.FailedReplacement != was.FailedReplacement:
		if i := slices.IndexFunc(changed, func(other *job.Run) bool { return other.ID == is.FailedRun }); i >= 0 {
			return changed[i]
		}
	case is.TimedOut && !was.TimedOut && !is.Abandoned:
		return run
	}
	return nil
}

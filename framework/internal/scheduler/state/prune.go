package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// recentFor is how long a result outlasts Retention.Runs, so that whoever waits for it gets it.
const recentFor = time.Hour

// finished is a submission with no live run. Its runs include those of experiments that were retried.
type finished struct {
	*Submission
	runs    []*Run
	endedAt time.Time
}

// Prune forgets the submissions that the policy no longer keeps, each whole and
// the first to have ended first, and returns their runs. It walks every run, so it is for
// calling now and then. To keep a commit small, it stops once it has pruned limit runs. The runs of the attempts inUse stay.
func (s *State) Prune(now time.Time, keep job.Retention, limit int, inUse []*Attempt) []*job.Run {
	candidates, count := s.finished()
	needed, perJob := s.needed(inUse), map[string]int{}
	for _, sub := range s.submissions {
		perJob[sub.Spec().ID]++
	}

	var pruned []*job.Run
	for _, f := range candidates {
		age, jobID := now.Sub(f.endedAt), f.Spec().ID
		if due := keep.For > 0 && age >= keep.For || keep.Runs > 0 && count > keep.Runs && age >= recentFor; !due || len(pruned) >= limit {
			break
		}
		// Without a job's latest submission, an earlier one would pass for it.
		if needed[f.Submission] || s.latest[jobID] == f.Submission && perJob[jobID] > 1 {
			continue
		}
		if perJob[jobID]--; perJob[jobID] == 0 {
			delete(s.latest, jobID)
		}
		delete(s.submissions, f.ID)
		for _, r := range f.runs {
			s.dropRun(r)
			pruned, count = append(pruned, r.Run), count-1
		}
		if f.endedAt.After(s.history.PrunedUntil) {
			s.history.PrunedUntil, s.changes.History = f.endedAt, &s.history
		}
	}
	s.changes.Pruned = append(s.changes.Pruned, pruned...)
	return pruned
}

// finished returns the submissions that have ended, the first to do so first, and counts their runs.
func (s *State) finished() (list []*finished, runs int) {
	bySubmission := map[*Submission]*finished{}
	for _, r := range s.runs {
		if r.Of.Live > 0 {
			continue
		}
		f := bySubmission[r.Of]
		if f == nil {
			f = &finished{Submission: r.Of}
			bySubmission[r.Of], list = f, append(list, f)
		}
		if f.runs, runs = append(f.runs, r), runs+1; r.Result.At.After(f.endedAt) {
			f.endedAt = r.Result.At
		}
	}
	for _, f := range list {
		slices.SortFunc(f.runs, BySeq)
	}
	slices.SortFunc(list, func(a, b *finished) int { return cmp.Or(a.endedAt.Compare(b.endedAt), cmp.Compare(a.seq, b.seq)) })
	return list, runs
}

// needed returns the submissions that live work refers to, and the inputs that were read by what can be retried or rolled back to.
func (s *State) needed(inUse []*Attempt) map[*Submission]bool {
	needed, seen := map[*Submission]bool{}, map[*job.Input]bool{}
	keepInputs := func(r *Run) {
		if r != nil && len(r.After) > 0 && !seen[&r.After[0]] { // experiments share the list
			seen[&r.After[0]] = true
			for _, in := range r.After {
				needed[s.submissions[in.Run]], needed[s.Dependency(in.Run)] = true, true
			}
		}
	}
	for _, r := range s.runs {
		if r.Of.Live > 0 || !r.StartedAt.IsZero() && r.Of.Failed() && s.latest[r.Spec.ID] == r.Of {
			keepInputs(r)
		}
		if r.Of.Live > 0 && r.Service != nil {
			needed[s.submissions[r.Service.Replaces]], needed[s.submissions[r.Service.FailedRun]] = true, true
			for _, version := range r.Service.Versions {
				needed[s.submissions[version.Run]] = true
				keepInputs(s.runs[version.Run])
			}
		}
	}
	for _, a := range append(s.OpenAttempts(), inUse...) { // an open one may be running, and claims its GPUs
		needed[a.Run.Of] = true
	}
	return needed
}

func (s *State) dropRun(r *Run) {
	delete(s.runs, r.ID)
	for _, task := range r.Tasks {
		for _, a := range task.Attempts {
			s.dropAttempt(a)
		}
	}
}

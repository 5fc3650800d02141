package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// A sweep ends only once its folder lists its experiments, and a run that reads a subset starts only once that has a folder.
// Nothing of this is stored: a scheduler that restarts asks for the lists again.

// experimentList is a job.ExperimentsFile that has been asked for.
type experimentList struct {
	request msg.List
	written bool
	// problem says why the last try has failed.
	problem string
	waiting map[*Run]bool
}

func runIDs(runs []*job.Run) []string {
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	return ids
}

// await asks for a list, unless that has been done, and notes that the run waits for it.
func (r *Run) await(of *Submission, name, dir string, runs func() []*job.Run) *experimentList {
	if of.lists = orEmpty(of.lists); of.lists[name] == nil {
		request := msg.List{Sweep: of.ID, Name: name, Dir: dir, Runs: runIDs(runs())}
		of.lists[name], r.state.changes.Lists = &experimentList{request: request, waiting: map[*Run]bool{}}, append(r.state.changes.Lists, request)
	}
	if l := of.lists[name]; !l.written {
		l.waiting[r] = true
	}
	return of.lists[name]
}

// finalList names the list of a sweep that ends with the runs that it has now.
func (sub *Submission) finalList() string { return fmt.Sprint("until ", sub.lastSeq) }

// Listing reports whether a sweep waits only for the first try at writing its list.
func (sub *Submission) Listing() bool {
	l := sub.lists[sub.finalList()]
	return l != nil && !l.written && l.problem == ""
}

// AwaitFinalList reports whether a run that is about to end is its sweep's last, and must wait for the list.
// One that does not succeed anyway goes on if the list cannot be written.
func (r *Run) AwaitFinalList(result job.State) bool {
	if r.Spec.Sweep == nil || r.Of.Live > 1 {
		return false
	}
	l := r.await(r.Of, r.Of.finalList(), r.Of.OutputDir(), func() []*job.Run { return r.Of.Runs })
	return !l.written && (l.problem == "" || result == job.Succeeded && !r.KillRequested)
}

// AwaitInputLists asks for the folder of each subset that the run reads, once it has no dependency to wait for.
func (r *Run) AwaitInputLists() {
	if r.Result != nil || r.Terminating() || r.WaitsFor() != nil {
		return
	}
	for _, part := range r.inputs.resolve(r.state) {
		if r.lacksList(part) {
			r.await(part.of, part.listName(), part.dir(), func() []*job.Run { return part.of.Select(part.experiments).Runs })
		}
	}
}

// lacksList reports whether the run cannot read a subset, which may be nil, until that has been listed.
// A sweep's own list is in doubt only if an experiment has failed or was killed, since it may have ended without one.
func (r *Run) lacksList(part *subset) bool {
	if part == nil || part.alone || part.isWhole() && (r.Active || part.live > 0 || part.failed+part.killedLate == 0) {
		return false
	}
	l := part.of.lists[part.listName()]
	return l == nil || !l.written
}

func (part *subset) listName() string {
	if part.isWhole() {
		return part.of.finalList()
	}
	return part.name()
}

// WaitsForList returns the sweep whose experiments must be listed before the run can start or end, if there is one, and why that has failed so far.
func (r *Run) WaitsForList() (sweep *Submission, problem string) {
	if l := r.Of.lists[r.Of.finalList()]; l != nil && l.waiting[r] {
		return r.Of, l.problem
	}
	for _, part := range r.inputs.resolve(r.state) {
		if r.lacksList(part) {
			if l := part.of.lists[part.listName()]; l != nil {
				problem = l.problem
			}
			return part.of, problem
		}
	}
	return nil, ""
}

// Listed records that a list has been written, or else why it has not. It returns the live runs that have waited for it.
func (s *State) Listed(request msg.List, problem string) (waiting []*Run) {
	sub := s.submissions[request.Sweep]
	if sub == nil || sub.lists[request.Name] == nil || sub.lists[request.Name].written {
		return nil // an earlier scheduler has asked for it
	}
	l := sub.lists[request.Name]
	maps.DeleteFunc(l.waiting, func(r *Run, _ bool) bool { return r.Result != nil })
	waiting = slices.SortedFunc(maps.Keys(l.waiting), BySeq)
	if l.problem = problem; problem == "" {
		*l = experimentList{written: true}
	} else if len(waiting) == 0 {
		delete(sub.lists, request.Name)
	} else {
		s.failedLists = append(s.failedLists, l)
	}
	return waiting
}

// RetryLists asks again for those that could not be written.
func (s *State) RetryLists() {
	for _, l := range s.failedLists {
		if !l.written {
			s.changes.Lists = append(s.changes.Lists, l.request)
		}
	}
	s.failedLists = nil
}

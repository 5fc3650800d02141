package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Submission is a job.Submission with its runs counted.
type Submission struct {
	job.Submission
	// Live runs have no result yet, and active ones among them have been launched.
	Live, active int
	// deferred counts the live runs that are.
	deferred int
	// seq is that of its first run, and lastSeq that of its newest.
	seq, lastSeq uint64
	subsets      *subsets
	lists        map[string]*experimentList // by name
	lastInputs   *inputs
	ended        job.State // what State has returned since its last run ended, if anything
}

// State looks at the runs of a submission that has ended only once, since each run that depends on it asks.
func (sub *Submission) State() job.State {
	if sub.Live > 0 {
		return sub.Submission.State()
	}
	if sub.ended == "" {
		sub.ended = sub.Submission.State()
	}
	return sub.ended
}

// Run is a job.Run with what follows from its tasks.
type Run struct {
	*job.Run
	Of      *Submission
	Account *sharing.Account
	// Waiting lists the queued tasks by Seq, and Unended counts those that wait or run.
	Waiting []*job.Task
	Unended int
	// Active is set from its first launch.
	Active bool
	// LostOn counts its lost attempts by agent id.
	LostOn map[string]int

	state  *State
	inputs *inputs
}

// Run returns the one with that id, or nil.
func (s *State) Run(id string) *Run { return s.runs[id] }

// LiveRuns returns those with no result, by Seq. It walks every run.
func (s *State) LiveRuns() []*Run {
	live := slices.DeleteFunc(slices.Collect(maps.Values(s.runs)), func(r *Run) bool { return r.Result != nil })
	slices.SortFunc(live, BySeq)
	return live
}

// LiveRunsOf returns those of a job's latest submission, by Experiment, and then any earlier definitions of a service.
func (s *State) LiveRunsOf(jobID string) (live []*Run) {
	if v := s.services[jobID]; v != nil {
		return append([]*Run{v.Current}, v.Old...)
	}
	for _, record := range s.latest[jobID].Runs {
		if record.Result == nil {
			live = append(live, s.runs[record.ID])
		}
	}
	return live
}

// TimedRuns returns the active runs that have a timeout, by Seq.
func (s *State) TimedRuns() []*Run { return slices.Clone(s.timed) }

// Submission returns the one with that id, or nil.
func (s *State) Submission(id string) *Submission { return s.submissions[id] }

// Latest returns a job's latest submission, or nil.
func (s *State) Latest(jobID string) *Submission { return s.latest[jobID] }

// Submit adds a new run, with those inputs. One with the id of a live service becomes its next definition.
// What is added to a deferred job is deferred too.
func (s *State) Submit(now time.Time, record *job.Run, after []job.Input) *Run {
	record.Seq, record.SubmittedAt, record.After, record.Tasks = s.lastSeq+1, now, after, record.Spec.NewTasks()
	if v := s.services[record.Spec.ID]; v != nil {
		v.handOver(now, record)
	} else if sub := s.submissions[record.Submission]; sub != nil {
		record.Deferred = sub.deferred > 0
	}
	r := s.add(record)
	r.Edit()
	return r
}

func (s *State) add(record *job.Run) *Run {
	record.Submission = cmp.Or(record.Submission, record.ID)
	sub := s.submissions[record.Submission]
	if sub == nil {
		sub = &Submission{Submission: job.Submission{ID: record.Submission}, seq: record.Seq}
		if latest := s.latest[record.Spec.ID]; latest == nil || !latest.Runs[0].Outlasts(record) {
			s.latest[record.Spec.ID] = sub
		}
		s.submissions[sub.ID] = sub
	}
	sub.ended, sub.lastSeq = "", record.Seq
	s.outcomes++
	if record.Experiment < len(sub.Runs) {
		sub.countInSubsets(sub.Runs[record.Experiment], -1)
		sub.Runs[record.Experiment] = record
		sub.countInSubsets(record, 1)
	} else {
		sub.Runs = append(sub.Runs, record)
	}

	r := &Run{Run: record, Of: sub, Account: s.accounts.Of(record.Spec.Owner), state: s}
	if s.lastSeq, s.runs[r.ID] = max(s.lastSeq, r.Seq), r; r.Service != nil {
		s.lastSeq = max(s.lastSeq, r.Service.ResumedAfter) // that run may have been pruned
	}
	for i := range r.Spec.Roles { // that of ended runs too, so that a restart forgets none
		s.Demand.Observe(&r.Spec.Roles[i])
	}
	if s.addInputs(r); r.Result == nil {
		sub.Live++
		r.Account.LiveRuns++
		if r.Deferred {
			sub.deferred++
		}
		if r.Spec.IsService() {
			s.addService(r)
		}
	}
	for _, task := range r.Tasks {
		r.count(task, 1)
		if task.Launches > 0 && r.Result == nil {
			r.activate()
		}
		for _, record := range task.Attempts {
			r.index(task, record).replay()
		}
	}
	return r
}

// SetTaskState is the one place where a task changes state.
func (r *Run) SetTaskState(task *job.Task, state job.TaskState) {
	r.count(task, -1)
	r.EditTask(task).State = state
	r.count(task, 1)
}

// count enters a task in the counts and in Waiting, or with a sign of -1 takes it out.
func (r *Run) count(task *job.Task, sign int) {
	if !task.State.Ended() {
		r.Unended, r.state.LiveTasks = r.Unended+sign, r.state.LiveTasks+sign
	}
	if task.State == job.TaskQueued && sign > 0 {
		r.Waiting = sorted.Insert(r.Waiting, task, taskOrder)
	} else if task.State == job.TaskQueued {
		r.Waiting = sorted.Remove(r.Waiting, task, taskOrder)
	}
}

// activate gives a run one of its sweep's places, until it ends.
func (r *Run) activate() {
	if s := r.state; !r.Active {
		r.Active = true
		r.Of.active++
		s.dropDependant(r)
		if r.Spec.TimeLimit() > 0 {
			s.timed = sorted.Insert(s.timed, r, BySeq)
		}
	}
}

// SetDeferred defers a live run, or ends that. A service's rollout timeout counts anew afterwards.
func (r *Run) SetDeferred(deferred bool) {
	if deferred == r.Deferred {
		return
	}
	if r.Edit().Deferred = deferred; !deferred {
		r.Of.deferred--
		return
	}
	if r.Of.deferred++; r.Service != nil && !r.Service.TimedOut {
		r.Service.ResetTimeout()
	}
}

// SetSettings changes the priority and the timeout of a live run, with all that is counted by them.
func (r *Run) SetSettings(to job.Settings) {
	s := r.state
	count := func(sign int) {
		for _, task := range r.Tasks {
			for _, record := range task.Attempts {
				a := s.attempts[record.ID]
				if a.charge(sign); a.entry != nil && r.Spec.Preemptible { // a service with a timeout is not permanent
					addCount(s.preemptible, r.Spec.Priority, sign)
				}
			}
		}
	}
	count(-1)
	r.Edit().SetSettings(to)
	count(1)
	if s.timed = sorted.Remove(s.timed, r, BySeq); r.Active && r.Spec.TimeLimit() > 0 {
		s.timed = sorted.Insert(s.timed, r, BySeq)
	}
}

// Finish gives a run its result.
func (r *Run) Finish(result *job.Result) {
	s := r.state
	r.SetDeferred(false)
	r.Account.LiveRuns--
	r.Of.countInSubsets(r.Run, -1)
	r.Edit().Result, r.Waiting = result, nil
	r.Of.countInSubsets(r.Run, 1)
	s.timed = sorted.Remove(s.timed, r, BySeq)
	if r.Active {
		r.Of.active--
	} else {
		s.dropDependant(r)
	}
	r.dropInputs()
	if r.Of.Live--; r.Of.Live == 0 || slices.ContainsFunc(r.Of.subsetsWith(r.Experiment), func(part *subset) bool { return part.live == 0 }) {
		s.outcomes++
	}
	if r.Service != nil {
		s.dropService(r)
	}
}

// InputIsCopied reports whether the outputs of that dependency are on the server alone.
func (r *Run) InputIsCopied(i int) bool {
	return r.state.submissions[r.After[i].Run].Runs[0].CopyOutputs
}

// SweepIsFull reports whether maxParallel keeps an experiment from starting once so many more have.
func (r *Run) SweepIsFull(more int) bool {
	sweep := r.Spec.Sweep
	return sweep != nil && sweep.MaxParallel > 0 && !r.Active && r.Of.active+more >= sweep.MaxParallel
}

// Blocked reports whether the run waits for something other than offers.
func (r *Run) Blocked() bool { return r.LacksFiles() || r.SweepIsFull(0) }

// LacksFiles reports whether the run waits for a dependency or its folder, or for its copy of an earlier run's output folder.
func (r *Run) LacksFiles() bool {
	return r.WaitsFor() != nil || r.Resume.Pending() || slices.ContainsFunc(r.inputs.resolve(r.state), r.lacksList)
}

// OnlyHelpersWait reports whether the run is a gang that goes on while some of its helpers wait to run again.
func (r *Run) OnlyHelpersWait() bool {
	return r.Spec.Gang && len(r.Waiting) > 0 && r.Unended > len(r.Waiting)
}

// RolesAtOnce returns a gang's roles, each with as many instances as must be launched together: all, or the helpers that wait.
func (r *Run) RolesAtOnce() (roles []job.Role) {
	if len(r.Waiting) == 0 || len(r.Waiting) == len(r.Tasks) {
		return r.Spec.Roles
	}
	for _, task := range r.Waiting {
		if len(roles) == 0 || roles[len(roles)-1].Name != task.Role {
			roles = append(roles, *r.Spec.Role(task.Role))
			roles[len(roles)-1].Instances = 0
		}
		roles[len(roles)-1].Instances++
	}
	return roles
}

// GPUsAtOnce returns how many GPUs the run needs to launch anything.
func (r *Run) GPUsAtOnce() int {
	if !r.OnlyHelpersWait() {
		return r.Spec.GPUsAtOnce()
	}
	return (&job.Spec{Gang: true, Roles: r.RolesAtOnce()}).GPUsAtOnce()
}

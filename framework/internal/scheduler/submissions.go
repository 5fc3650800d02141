package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// submission is a job.Submission with its runs counted.
type submission struct {
	job.Submission
	seq uint64
	// live runs have no result yet, and active ones among them have been launched.
	live, active int
}

// run is a job.Run with what is derived from its tasks.
type run struct {
	*job.Run
	of      *submission
	waiting []*job.Task // the queued tasks, by Seq
	// line is nil unless the run has waiting tasks, and is not set aside for a dependency.
	line         *line
	waitingSince time.Time
	unended      int
	active       bool
	lostOn       map[string]int        // attempts lost, by agent id
	avoided      map[string]*avoidance // by agent id
	checks       int                   // the launched steps that have its environment
}

func (s *Scheduler) add(record *job.Run) *run {
	record.Submission = cmp.Or(record.Submission, record.ID)
	sub := s.submissions[record.Submission]
	if sub == nil {
		sub = &submission{Submission: job.Submission{ID: record.Submission}, seq: record.Seq}
		s.submissions[sub.ID], s.latest[record.Spec.ID] = sub, sub
	}
	if record.Experiment < len(sub.Runs) {
		sub.Runs[record.Experiment] = record
	} else {
		sub.Runs = append(sub.Runs, record)
	}

	r := &run{Run: record, of: sub, lostOn: map[string]int{}}
	s.lastSeq, s.runs[r.ID] = r.Seq, r
	if r.Result == nil {
		sub.live++
		for _, id := range r.Spec.Dependencies {
			s.dependants[id] = insert(s.dependants[id], r, runOrder)
		}
		for i := range r.Spec.Roles {
			s.demand.Observe(&r.Spec.Roles[i])
		}
		if r.Spec.IsService() {
			s.addService(r)
		}
	}
	for _, task := range r.Tasks {
		if !task.State.Ended() {
			r.unended++
		}
		if task.State == job.TaskQueued {
			s.enqueue(r, task)
		}
		if task.Launches > 0 && r.Result == nil {
			s.activate(r)
		}
		for _, record := range task.Attempts {
			s.track(r, task, record)
		}
	}
	return r
}

// activate gives a run one of its sweep's places, until it ends.
func (s *Scheduler) activate(r *run) {
	if !r.active {
		r.active = true
		r.of.active++
		s.dropDependant(r)
		if r.Spec.TimeLimit() > 0 {
			s.timed = insert(s.timed, r, runOrder)
		}
	}
}

// submit replaces live services if it is given a deployment's id.
func (s *Scheduler) submit(now time.Time, runs []*job.Run, deploymentID string) error {
	s.now = now
	after, err := s.checkRuns(runs, deploymentID != "")
	if err != nil {
		return err
	}

	added := make([]*run, len(runs))
	for i, record := range runs {
		record.Seq, record.SubmittedAt, record.After, record.Tasks = s.lastSeq+1, now, after[i], record.Spec.NewTasks()
		s.succeed(record)
		added[i] = s.add(record)
		if record.Service != nil && deploymentID != "" {
			record.Service.Deployment.ID = deploymentID
		}
		s.saveRun(added[i])
	}
	for _, r := range added {
		s.failIfDependencyDid(r)
		s.settle(r)
	}
	return nil
}

// CheckSubmit refuses what Submit would, and queues nothing.
func (s *Scheduler) CheckSubmit(runs []*job.Run) error {
	_, err := s.checkRuns(runs, false)
	return err
}

// checkRuns returns the submissions that each run would wait for.
func (s *Scheduler) checkRuns(runs []*job.Run, mayReplace bool) (after [][]string, err error) {
	incoming, ids := map[string]string{}, map[string]bool{}
	for _, record := range runs {
		incoming[record.Spec.ID], ids[record.ID] = cmp.Or(record.Submission, record.ID), true
	}
	after = make([][]string, len(runs))
	for i, record := range runs {
		if err := s.checkPlace(record, mayReplace); err != nil {
			return nil, err
		}
		if first := cmp.Or(record.Submission, record.ID); s.submissions[first] == nil && !ids[first] {
			return nil, refusal.NotFound.Because("job %s has just been pruned; submit it again", record.Spec.ID)
		}
		for _, id := range record.Spec.Dependencies {
			switch {
			case incoming[id] != "":
				after[i] = append(after[i], incoming[id])
			case s.latest[id] != nil && s.waitsFor(s.latest[id], record.Submission):
				return nil, refusal.Conflict.Because("job %s depends on %s, which is waiting for it; wait for one of them, or kill it", record.Spec.ID, id)
			case s.latest[id] != nil:
				after[i] = append(after[i], s.latest[id].ID)
			default:
				return nil, refusal.UnknownDependency.Because("job %s depends on %s, which has not been submitted; submit that first, or both together",
					record.Spec.ID, id)
			}
		}
	}
	return after, nil
}

func (s *Scheduler) checkPlace(record *job.Run, mayReplace bool) error {
	old := s.latest[record.Spec.ID]
	switch retry := s.submissions[record.Submission] != nil; {
	case retry && (old.ID != record.Submission || !old.Runs[record.Experiment].Retriable()):
		return refusal.Conflict.Because("job %s has just been submitted or retried; see tfmesos status", record.Spec.ID)
	case s.services.byJob[record.Spec.ID] != nil && mayReplace:
	case s.services.byJob[record.Spec.ID] != nil:
		return refusal.Conflict.Because("job %s is still %s; to update this service use submit --replace, or else kill it or give this one another id",
			record.Spec.ID, old.State())
	case !retry && old != nil && old.live > 0:
		return refusal.Conflict.Because("job %s is still %s; wait for it, kill it, or give this one another id", record.Spec.ID, old.State())
	}
	return nil
}

// whyBlocked says what a run waits for apart from offers, or returns "".
func (s *Scheduler) whyBlocked(r *run) string {
	why := s.whyDependent(r)
	if why == "" && r.sweepIsFull(0) {
		return "as many run as maxParallel allows"
	}
	return why
}

// sweepIsFull reports whether maxParallel keeps an experiment from starting once so many more have.
func (r *run) sweepIsFull(more int) bool {
	sweep := r.Spec.Sweep
	return sweep != nil && sweep.MaxParallel > 0 && !r.active && r.of.active+more >= sweep.MaxParallel
}

// kill stops a job. Killing one that has ended does nothing.
func (s *Scheduler) kill(now time.Time, jobID string) error {
	s.now = now
	sub, err := s.job(jobID)
	if err != nil {
		return err
	}
	for _, record := range sub.Runs {
		if r := s.runs[record.ID]; r.Result == nil && !r.KillRequested {
			r.KillRequested = true
			s.halt(r)
		}
	}
	return nil
}

// decide fixes a run's result, which it gets once its tasks have been stopped.
func (s *Scheduler) decide(r *run, state job.State, reason string) {
	if r.Result == nil && r.Ending == nil && !r.KillRequested {
		r.Ending = &job.Result{State: state, Reason: reason, At: s.now}
		s.halt(r)
	}
}

// halt stops the tasks of a run that has become Stopping.
func (s *Scheduler) halt(r *run) {
	s.saveRun(r)
	for _, task := range r.Tasks {
		switch {
		case !r.Stopping(): // its last member has gone, and the gang is queued again
		case task.State == job.TaskQueued:
			s.setTaskState(r, task, job.TaskKilled)
		case task.State == job.TaskUnreachable && r.Terminating():
			s.abandon(s.attempts[task.Last().ID])
		case !task.State.Ended():
			s.stopMember(s.attempts[task.Last().ID])
		}
	}
	s.settle(r) // for one with no task
}

// settle restarts or ends a run whose tasks have all ended.
func (s *Scheduler) settle(r *run) {
	waits := len(r.Tasks) == 0 && !r.Terminating() && s.whyBlocked(r) != ""
	if waits || r.unended > 0 || r.Result != nil || s.staysUp(r) || r.Spec.Gang && s.restartGang(r) {
		return
	}
	result := r.Conclude(s.now)
	if result.State != job.Succeeded && s.stopChecks(r) {
		s.saveRun(r)
		return
	}
	r.Result = result
	s.saveRun(r)
	s.timed, s.wantOffers = remove(s.timed, r, runOrder), true
	s.dropDependant(r)
	if r.active {
		r.of.active--
	}
	r.of.live--
	if r.Service != nil {
		s.dropService(r)
	}
	if r.of.live == 0 {
		s.releaseDependants(r.of)
	}
}

// catchUp is how long after a subscription the results of an outage may take to arrive.
const catchUp = 10 * time.Second

func (s *Scheduler) tickTimeouts() {
	if s.now.Sub(s.subscribedAt) < catchUp {
		return
	}
	for _, r := range slices.Clone(s.timed) {
		if reason := r.Overdue(s.now); reason != "" {
			s.decide(r, job.Failed, reason)
		}
	}
}

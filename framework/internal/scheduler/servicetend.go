package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/proto/cause"
)

const (
	// probation is how long a new instance with no health check must run before an old one is stopped for it.
	probation = 2 * time.Second
	// stableAfter is how long an instance must have run for its next restart to count as the first.
	stableAfter = 10 * time.Minute
)

func wakeOrder(a, b *service) int {
	return cmp.Or(a.wakeAt.Compare(b.wakeAt), runOrder(a.current, b.current))
}

// wake sets when the service is next tended if nothing happens to it.
func (s *Scheduler) wake(v *service, at time.Time) {
	if !v.wakeAt.IsZero() {
		s.services.waking = remove(s.services.waking, v, wakeOrder)
	}
	if v.wakeAt = at; !at.IsZero() {
		s.services.waking = insert(s.services.waking, v, wakeOrder)
	}
}

func (s *Scheduler) wakeBy(v *service, at time.Time) {
	if v.wakeAt.IsZero() || at.Before(v.wakeAt) {
		s.wake(v, at)
	}
}

// tendServices tends those that the steps since the last Effects have changed, and those that are due.
func (s *Scheduler) tendServices() {
	touch := func(r *job.Run, matters bool) {
		if v := s.services.byJob[r.Spec.ID]; v != nil && (matters || v.unsettled()) {
			s.wakeBy(v, s.now)
		}
	}
	for _, r := range s.effects.Changes.Runs {
		touch(r, true)
	}
	for _, t := range s.effects.Changes.Tasks {
		touch(t.Run, t.Task.Retired || t.Task.State.Ended())
	}
	for len(s.services.waking) > 0 && !s.now.Before(s.services.waking[0].wakeAt) {
		s.tendService(s.services.waking[0])
	}
}

// tendService takes every step towards what is wanted of a service that can be taken now.
func (s *Scheduler) tendService(v *service) {
	s.wake(v, never)
	for _, old := range slices.Clone(v.old) {
		s.settle(old) // one that was killed may have waited only for those before it, which are now the current run's to wait for
	}
	r := v.current
	if !r.Terminating() {
		s.reviveFailed(r)
	}
	if r.Terminating() {
		for _, old := range slices.Clone(v.old) {
			s.decide(old, job.Killed, "replaced by run "+old.Service.ReplacedBy)
		}
		return
	}
	if len(v.old) > 0 && s.whyBlocked(r) != "" {
		return
	}

	wanted, own := r.Spec.Roles[0].Instances, instances(r)
	own = s.keep(own, wanted, r.Spec.KillOldest, cause.ScaledDown)
	ready := 0
	for _, i := range own {
		if from, ok := i.readyFrom(len(v.old) > 0); ok && s.now.Before(from) {
			s.wakeBy(v, from)
		} else if ok {
			ready++
		}
	}
	if len(v.old) > 0 {
		wanted = min(wanted, s.roll(v, ready))
	}
	s.grow(r, wanted-len(own))
	if len(v.old) > 0 {
		s.watchForStall(v, ready)
	} else if ready == wanted && s.whyBlocked(r) == "" &&
		!slices.ContainsFunc(r.Tasks, func(task *job.Task) bool { return task.Retired && !task.Gone() }) {
		s.endDeployment(r, job.Deployed)
		if r.Service.Inherited > 0 {
			r.Service.Inherited = 0
			s.saveRun(r)
		}
		if !r.Service.Up {
			r.Service.Up = true
			s.saveRun(r)
			s.releaseDependants(r.of)
		}
	}
}

// roll stops the old instances that can be spared, and returns how many new ones may exist beside the rest.
func (s *Scheduler) roll(v *service, ready int) (room int) {
	spec := &v.current.Spec
	least, room := spec.Bounds()
	s.keep(instances(v.old...), max(0, least-ready), spec.KillOldest, cause.Replaced)
	for _, old := range slices.Clone(v.old) {
		if old.unended == 0 {
			s.decide(old, job.Killed, "replaced by run "+old.Service.ReplacedBy)
		}
		room -= old.unended
	}
	if len(v.old) == 0 {
		return spec.Roles[0].Instances
	}
	return room
}

// instance is a task that its service wants.
type instance struct {
	run *run
	*job.Task
}

// instances returns those of the runs. One that is being stopped whole has none.
func instances(runs ...*run) []instance {
	var list []instance
	for _, r := range runs {
		for _, task := range r.Tasks {
			if !task.Retired && !r.Terminating() {
				list = append(list, instance{r, task})
			}
		}
	}
	return list
}

// readyFrom reports whether the instance runs and passes its health checks, and from when that counts.
func (i instance) readyFrom(onProbation bool) (from time.Time, ok bool) {
	switch last, role := i.Last(), &i.run.Spec.Roles[0]; {
	case i.State != job.TaskRunning || last.Dismissed != "" || !last.Serving(role):
		return never, false
	case onProbation && !role.Checked():
		return last.StartedAt.Add(probation), true
	}
	return never, true
}

// worth ranks instances by what would be lost with them.
func (i instance) worth() int {
	switch _, ready := i.readyFrom(false); {
	case ready:
		return 3
	case i.State.Ended():
		return 0
	case i.State == job.TaskQueued || i.State == job.TaskUnreachable || i.Last().Dismissed != "":
		return 1
	}
	return 2
}

// sortByWorth puts the first to go last. Among equals that is the youngest, or the oldest.
func sortByWorth(list []instance, killOldest bool) {
	launched := func(i instance) time.Time {
		if i.State == job.TaskQueued || i.Last() == nil {
			return never
		}
		return i.Last().LaunchedAt
	}
	slices.SortFunc(list, func(a, b instance) int {
		age := cmp.Or(launched(a).Compare(launched(b)), runOrder(a.run, b.run), taskOrder(a.Task, b.Task))
		if killOldest {
			age = -age
		}
		return cmp.Or(cmp.Compare(b.worth(), a.worth()), age)
	})
}

// keep retires all but so many of the instances, and returns those.
func (s *Scheduler) keep(list []instance, count int, killOldest bool, why cause.Code) []instance {
	if len(list) <= count {
		return list
	}
	sortByWorth(list, killOldest)
	for _, i := range list[count:] {
		s.retire(i.run, i.Task, why)
	}
	return list[:count]
}

func (s *Scheduler) retire(r *run, task *job.Task, why cause.Code) {
	task.Retired = true
	s.save(r, task)
	if task.State == job.TaskQueued {
		s.setTaskState(r, task, job.TaskKilled)
	} else if !task.State.Ended() {
		s.dismiss(s.attempts[task.Last().ID], why)
	}
}

func (s *Scheduler) dismiss(a *attempt, why cause.Code) {
	a.Dismissed = cmp.Or(a.Dismissed, why)
	s.save(a.run, a.task)
	s.stopDismissed(a)
}

// stopDismissed waits for no agent that is out of reach. The attempt then keeps its GPUs, and is killed if it returns.
func (s *Scheduler) stopDismissed(a *attempt) {
	if a.State == job.TaskUnreachable {
		s.abandon(a)
	} else {
		s.stop(a)
	}
}

// grow adds so many instances, under the lowest indexes that are free.
func (s *Scheduler) grow(r *run, count int) {
	for seq := 0; count > 0; seq++ {
		switch {
		case seq == len(r.Tasks):
			r.Tasks = append(r.Tasks, &job.Task{Seq: seq, Role: r.Spec.Roles[0].Name, Index: seq, State: job.TaskKilled})
			r.Service.Slots = len(r.Tasks)
			s.saveRun(r)
		case !r.Tasks[seq].Retired:
			continue
		}
		task := r.Tasks[seq]
		task.Retired, task.Restarts = false, 0
		s.save(r, task)
		if count--; task.State.Ended() { // else it runs again once it has stopped
			s.requeue(r, task)
		}
	}
}

func (s *Scheduler) requeue(r *run, task *job.Task) {
	r.unended++
	s.setTaskState(r, task, job.TaskQueued)
}

// reviveFailed tries again the instances whose command could not start. A service that has never
// started at all fails instead, as a job does, unless it is one of Marathon's, which never give up.
func (s *Scheduler) reviveFailed(r *run) {
	persists := !r.StartedAt.IsZero() || r.Service.Replaces != "" || r.Spec.Definition != nil
	for _, task := range r.Tasks {
		if persists && task.State == job.TaskFailed && !task.Retired {
			task.Restarts++
			s.requeue(r, task)
			s.hold(task, max(r.Spec.Backoff.Pause(task.Restarts-1), time.Second))
		}
	}
	if failure := r.FirstFailure(); r.unended == 0 && failure != "" {
		s.decide(r, job.Failed, failure)
	}
}

// serviceRunsAgain is runsAgain for an end of a service's attempt that is not its host's fault.
func (s *Scheduler) serviceRunsAgain(a *attempt) (pause time.Duration, again bool) {
	spec := &a.run.Spec
	stable := func(a *job.Attempt) bool { return !a.StartedAt.IsZero() && a.EndedAt.Sub(a.StartedAt) >= stableAfter }
	if stable(a.Attempt) {
		a.task.Restarts = 0
	}
	switch {
	case a.State == job.TaskLost:
		a.run.lostOn[a.AgentID]++
		losses := 0
		for _, earlier := range slices.Backward(a.task.Attempts) {
			if earlier.State == job.TaskLost && !earlier.Uncounted {
				losses++
			}
			if stable(earlier) {
				break
			}
		}
		return lostPause(losses), spec.LostRetries > 0
	case spec.Restarts(a.Attempt, a.task.Restarts):
		a.task.Restarts++
		return spec.Backoff.Pause(a.task.Restarts - 1), true
	}
	return 0, false
}

// trimHistory makes room for an attempt of a task that restarts for ever. One that still claims GPUs stays.
func (s *Scheduler) trimHistory(r *run, task *job.Task) {
	for len(task.Attempts) >= maxHistory {
		i := slices.IndexFunc(task.Attempts[:len(task.Attempts)-1], func(a *job.Attempt) bool { return !a.Open() })
		if i < 0 {
			return
		}
		oldest := task.Attempts[i]
		if oldest.State == job.TaskLost && !oldest.Uncounted {
			if r.lostOn[oldest.AgentID]--; r.lostOn[oldest.AgentID] <= 0 {
				delete(r.lostOn, oldest.AgentID)
			}
		}
		delete(s.attempts, oldest.ID)
		task.Attempts = slices.Delete(task.Attempts, i, i+1)
	}
}

// whyDeploying says how far a change to a service has come, or returns "".
func (s *Scheduler) whyDeploying(r *run) string {
	v := s.services.byJob[r.Spec.ID]
	if v == nil || v.current != r {
		return ""
	}
	wanted, ready, stopping, old := r.Spec.Roles[0].Instances, 0, 0, 0
	for _, task := range r.Tasks {
		if _, ok := (instance{r, task}).readyFrom(false); ok {
			ready++
		} else if task.Retired && !task.Gone() {
			stopping++
		}
	}
	for _, earlier := range v.old {
		old += earlier.unended
	}
	switch {
	case len(v.old) > 0:
		return fmt.Sprintf("replacing: %d of %d new instances are ready, and %d old remain%s", ready, wanted, old, v.obstacle)
	case stopping > 0:
		return fmt.Sprintf("scaling down to %d: stopping %d", wanted, stopping)
	case wanted == 0:
		return "scaled to 0 instances"
	case ready < wanted && len(r.waiting) == 0 && r.Spec.Roles[0].Checked():
		return fmt.Sprintf("%d of %d instances are healthy", ready, wanted)
	}
	return ""
}

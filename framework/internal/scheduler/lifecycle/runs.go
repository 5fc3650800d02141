package lifecycle

import (
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// This file says how a run ends.

// setTaskState keeps the queue in step, and ends the run with its last task.
func (l *Lifecycle) setTaskState(r *state.Run, task *job.Task, to job.TaskState) {
	r.SetTaskState(task, to)
	if l.queues.Update(r, task); to.Ended() {
		l.Finish(r)
	}
}

// Kill stops jobs, which must be known. Killing one that has ended does nothing.
func (l *Lifecycle) Kill(jobIDs []string) {
	var runs []*state.Run
	for _, id := range jobIDs {
		for _, record := range l.state.Latest(id).Runs {
			runs = append(runs, l.state.Run(record.ID))
		}
	}
	l.KillRuns(runs)
}

// KillRuns stops runs together. Killing one that has ended does nothing.
func (l *Lifecycle) KillRuns(runs []*state.Run) {
	var killed []*state.Run
	for _, r := range runs {
		if r.Result == nil && !r.KillRequested {
			r.Edit().KillRequested, killed = true, append(killed, r)
			r.SetDeferred(false)
		}
	}
	for _, r := range killed {
		l.stopTasks(r)
	}
}

// Terminate fixes a run's result, which it gets once its tasks have been stopped. The first such decision stands.
func (l *Lifecycle) Terminate(r *state.Run, result job.State, reason string) {
	if r.Result == nil && !r.Terminating() {
		r.Edit().Ending = &job.Result{State: result, Reason: reason, At: l.driver.Now}
		l.stopTasks(r)
	}
}

// FailTask fails a task whose diagnosis has left it nowhere to run. It is queued, unless it is a member of a gang.
func (l *Lifecycle) FailTask(r *state.Run, task *job.Task) {
	if r.Spec.Gang && !r.Spec.Role(task.Role).Helper {
		if l.Terminate(r, job.Failed, firstToFail(task)); task.State == job.TaskKilled { // it was queued again, and has been stopped with the rest
			r.SetTaskState(task, job.TaskFailed)
		}
	} else if task.State == job.TaskQueued {
		l.setTaskState(r, task, job.TaskFailed)
	}
}

// stopTasks stops those of a run that has become Stopping.
func (l *Lifecycle) stopTasks(r *state.Run) {
	for _, task := range r.Tasks {
		switch {
		case !r.Stopping(): // its last member has gone, and the gang is queued again
		case task.State == job.TaskQueued:
			l.setTaskState(r, task, job.TaskKilled)
		case !task.State.Ended():
			l.stop(r.Last(task))
		}
	}
	l.Finish(r) // for one with no task
}

// Finish gives a run its result, or restarts it if it is a gang, once it has no task left and nothing else to wait for.
func (l *Lifecycle) Finish(r *state.Run) {
	waits := len(r.Tasks) == 0 && !r.Terminating() && (r.Deferred || r.Blocked())
	staysUp := r.Service != nil && (!r.Terminating() || r.Replacing())
	if r.Result != nil || r.Unended > 0 || waits || staysUp || r.Copying() != nil || r.Spec.Gang && l.restartGang(r) {
		return
	}
	result := r.Conclude(l.driver.Now)
	if result.State != job.Succeeded && l.diagnoses.EndFor(r) && r.Service == nil {
		return // a check that has the run's environment must be gone first
	}
	if r.AwaitFinalList(result.State) {
		return
	}
	r.Finish(result)
	l.driver.WantOffers()
	if v := l.state.Service(r.Spec.ID); v != nil && r.Service != nil {
		l.Finish(v.Current) // it may have waited only for this one, which it replaced
	}
	l.ReleaseDependants(r)
}

// ReleaseDependants follows the end of a run, or a service's coming up.
func (l *Lifecycle) ReleaseDependants(of *state.Run) {
	l.driver.WantOffers()
	for _, r := range of.Released() {
		l.release(r)
	}
}

// release lets a run go on that may have waited for files.
func (l *Lifecycle) release(r *state.Run) {
	l.followDependencies(r)
	l.queues.Join(r)
	l.state.Touch(r.Spec.ID)
}

// Listed follows a try at writing a list of experiments.
func (l *Lifecycle) Listed(request msg.List, problem string) {
	for _, r := range l.state.Listed(request, problem) {
		l.release(r)
	}
}

// Resumed lets a run start that has waited for its copy of an earlier run's output folder, or fails it.
func (l *Lifecycle) Resumed(r *state.Run, failure string) {
	if failure != "" {
		l.Terminate(r, job.Failed, failure)
		return
	}
	r.Edit().Resume = r.Resume.Copied(l.driver.Now)
	l.release(r)
}

// followDependencies fails a run whose dependency has. If that was to replace a service, the old instances serve on.
func (l *Lifecycle) followDependencies(r *state.Run) {
	if failed := r.FailedDependency(); failed != nil && !r.Terminating() {
		why := fmt.Sprintf("its dependency %s ended %s", failed.Name(), failed.State())
		if failed.IsLate() {
			why = fmt.Sprintf("its dependency %s was not ready in time", failed.Name())
		}
		if v := l.state.Service(r.Spec.ID); r.Replacing() && v.Predecessor(false) != nil {
			v.HandBack(v.Predecessor(false), why)
			why += ", so the old instances serve on"
		}
		l.Terminate(r, job.Failed, why+"; once that has succeeded, run tfmesos retry "+r.Spec.ID)
	}
	r.AwaitInputLists()
	l.Finish(r)
}

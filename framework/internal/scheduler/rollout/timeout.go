package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// watchTimeout follows a service that has instances which are not ready. If its definition has never been ready, and its time is up,
// it goes back to the one before. Otherwise, or where there is none, it keeps trying, and only says that it is late.
func (rs *Rollouts) watchTimeout(o *rollout) {
	const catchUp = 10 * time.Second // for the news of an outage to arrive
	r, d := o.run, rs.plan.Driver
	if r.Spec.RolloutTimeout() == 0 || r.Service.TimedOut || r.Deferred {
		return
	}
	if r.Service.RolloutStartedAt.IsZero() {
		if r.StartedAt.IsZero() && o.obstacle == "" && lastFailure(r) == "" && !o.oldStopped {
			return // it waits for room, as any job may, and the old instances serve on
		}
		r.Edit().Service.RolloutStartedAt = d.Now
	}
	due := r.Service.RolloutStartedAt.Add(r.Spec.RolloutTimeout())
	if d.Offline != "" {
		due = d.Now.Add(catchUp)
	} else if since := d.SubscribedAt; since.After(r.Service.RolloutStartedAt) && due.Before(since.Add(catchUp)) {
		due = since.Add(catchUp)
	}
	if d.Now.Before(due) {
		rs.dueBy(o, due)
		return
	}
	if r.TimeOut(); o.service.Predecessor(true) != nil && !r.Service.Complete {
		rs.goBack(o.service, strings.TrimSuffix(whyLate(r)+"; "+o.obstacle, "; "))
	} else {
		rs.lifecycle.ReleaseDependants(r)
	}
}

// goBack gives up a service's current definition for the one before.
func (rs *Rollouts) goBack(v *state.Service, why string) {
	r := v.Current
	v.HandBack(v.Predecessor(true), why)
	for _, i := range instances(r) {
		if !i.ready() { // those that are ready serve until the old ones are back
			rs.lifecycle.Retire(r, i.Task, cause.RolloutFailed)
		}
	}
}

// lastFailure says what is wrong with an instance that has failed or is unhealthy, or returns "".
func lastFailure(r *state.Run) string {
	for _, task := range r.Tasks {
		for _, a := range slices.Backward(task.Attempts) {
			switch {
			case a.State == job.TaskFailed && !a.Uncounted:
				return fmt.Sprintf("%s failed: %s", task.Name(), a.Reason)
			case a.State == job.TaskFinished && a.Dismissed == "":
				return task.Name() + " exited"
			case a.Healthy != nil && !*a.Healthy:
				return fmt.Sprintf("%s was unhealthy: %s", task.Name(), a.HealthReason)
			}
		}
	}
	return ""
}

func whyLate(r *state.Run) string {
	if failure := lastFailure(r); failure != "" {
		return fmt.Sprintf("%s (%s)", r.RolloutFailure(), strings.TrimSuffix(failure, "."))
	}
	return r.RolloutFailure()
}

// end gives an old definition its result.
func (rs *Rollouts) end(old *state.Run) {
	switch {
	case old.Service.ReplacedBy != "":
		rs.lifecycle.Terminate(old, job.Killed, "replaced by run "+old.Service.ReplacedBy)
	case old.Service.TimedOut:
		rs.lifecycle.Terminate(old, job.Failed, whyLate(old)+", so the service went back to its earlier definition")
	default:
		rs.lifecycle.Terminate(old, job.Killed, "the service was rolled back before this definition was ready")
	}
}

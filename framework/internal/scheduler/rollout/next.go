package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// probation is how long a new instance with no health check must run before an old one is stopped for it.
const probation = 2 * time.Second

// An action is one of the types below.
type action any

type (
	// restart tries again the instances whose command could not start.
	restart []instance
	// fail ends a service none of whose instances has ever started.
	fail struct{ reason string }
	// retire stops instances that are not wanted.
	retire struct {
		instances []instance
		why       cause.Code
	}
	// endRuns ends earlier definitions.
	endRuns []*state.Run
	// add adds so many instances.
	add int
	// complete ends the deployment.
	complete struct{}
	// wait says that so many new instances are ready, and that nothing can be done before until, or if that is zero before something happens.
	wait struct {
		ready int
		until time.Time
	}
)

// next returns what brings the service closer to its latest definition, or nil if it is ending or its replacement must wait. It changes nothing.
func next(v *state.Service, now time.Time) action {
	r := v.Current
	if r.Terminating() {
		return ending(v.Old, func(*state.Run) bool { return true })
	}
	own, wanted := instances(r), r.Spec.Roles[0].Instances
	switch failed := slices.DeleteFunc(slices.Clone(own), func(i instance) bool { return i.State != job.TaskFailed }); {
	case r.Persists() && len(failed) > 0:
		return restart(failed)
	case r.Unended == 0 && r.FirstFailure() != "":
		return fail{r.FirstFailure()}
	case r.Deferred && len(neverLaunched(v.Old)) > 0: // old instances only restart
		return retire{neverLaunched(v.Old), cause.Replaced}
	case len(v.Old) > 0 && r.Blocked():
		return nil
	case len(own) > wanted:
		return retire{byWorth(own, r.Spec.KillOldest)[wanted:], cause.ScaledDown}
	case len(v.Old) > 0 && r.Deferred: // no old instance stops for a new one that cannot start
		return nil
	}

	w := countReady(own, len(v.Old) > 0, now)
	if len(v.Old) > 0 {
		least, most := r.Spec.Bounds()
		if old, stay := instances(v.Old...), max(0, least-w.ready); len(old) > stay {
			return retire{byWorth(old, r.Spec.KillOldest)[stay:], cause.Replaced}
		}
		// The definition to go back to stays until the new one is ready.
		back := v.Predecessor(true)
		if emptied := ending(v.Old, func(old *state.Run) bool { return old.Unended == 0 && (old != back || w.ready == wanted) }); emptied != nil {
			return emptied
		}
		wanted = min(wanted, most-v.OldTasks())
	}
	if len(own) < wanted {
		return add(wanted - len(own))
	}
	if len(v.Old) == 0 && w.ready == wanted && !r.Blocked() && stopping(r) == 0 &&
		(r.Service.Deployment.State == job.Deploying || r.Service.HasInherited() || !r.Service.Complete) {
		return complete{}
	}
	return w
}

// ending returns the action that ends the matching runs, or nil if none has yet to be.
func ending(runs []*state.Run, matches func(*state.Run) bool) action {
	if runs = slices.DeleteFunc(slices.Clone(runs), func(r *state.Run) bool { return r.Terminating() || !matches(r) }); len(runs) > 0 {
		return endRuns(runs)
	}
	return nil
}

// stopping counts the instances that the run no longer wants, and that have yet to end.
func stopping(r *state.Run) (count int) {
	for _, task := range r.Tasks {
		if task.Retired && !task.Gone() {
			count++
		}
	}
	return count
}

// instance is a task that its service wants.
type instance struct {
	run *state.Run
	*job.Task
}

// instances returns those of the runs. One that is being stopped whole has none.
func instances(runs ...*state.Run) (list []instance) {
	for _, r := range runs {
		for _, task := range r.Tasks {
			if !task.Retired && !r.Terminating() {
				list = append(list, instance{r, task})
			}
		}
	}
	return list
}

func neverLaunched(runs []*state.Run) []instance {
	return slices.DeleteFunc(instances(runs...), func(i instance) bool { return i.Launches > 0 })
}

func (i instance) ready() bool { return i.Ready(&i.run.Spec.Roles[0]) }

func countReady(list []instance, onProbation bool, now time.Time) (w wait) {
	for _, i := range list {
		if !i.ready() {
			continue
		}
		if from := i.Last().StartedAt.Add(probation); !onProbation || i.run.Spec.Roles[0].Checked() || !now.Before(from) {
			w.ready++
		} else if w.until.IsZero() || from.Before(w.until) {
			w.until = from
		}
	}
	return w
}

// worth ranks instances by what would be lost with them.
func (i instance) worth() int {
	switch {
	case i.ready():
		return 3
	case i.State.Ended():
		return 0
	case i.State == job.TaskQueued || i.State == job.TaskUnreachable || i.Last().Dismissed != "":
		return 1
	}
	return 2
}

// byWorth sorts the list so that the first to go is last. Among equals that is the youngest, or the oldest.
func byWorth(list []instance, killOldest bool) []instance {
	launched := func(i instance) time.Time {
		if i.State == job.TaskQueued || i.Last() == nil {
			return time.Time{}
		}
		return i.Last().LaunchedAt
	}
	slices.SortFunc(list, func(a, b instance) int {
		age := cmp.Or(launched(a).Compare(launched(b)), state.BySeq(a.run, b.run), cmp.Compare(a.Seq, b.Seq))
		if killOldest {
			age = -age
		}
		return cmp.Or(cmp.Compare(b.worth(), a.worth()), age)
	})
	return list
}

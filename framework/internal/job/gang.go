package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/proto/cause"
)

// MasterRole is what Estimator once called the chief.
const MasterRole = "master"

// trainers returns the tasks that compute, the leader first: those of
// TensorFlow's own roles if there are any, and otherwise all but ps, evaluator and helpers.
func (r *Run) trainers() []*Task {
	var tasks []*Task
	for _, role := range []string{ChiefRole, MasterRole, DefaultRole} {
		tasks = append(tasks, r.tasksOf(func(name string) bool { return name == role })...)
	}
	if len(tasks) == 0 {
		tasks = r.tasksOf(func(name string) bool { return name != PSRole && name != EvaluatorRole && !r.Spec.Role(name).Helper })
	}
	return tasks
}

func (r *Run) tasksOf(role func(name string) bool) []*Task {
	return slices.DeleteFunc(slices.Clone(r.Tasks), func(task *Task) bool { return !role(task.Role) })
}

// Members returns the gang's tasks, but for its helpers.
func (r *Run) Members() []*Task {
	return r.tasksOf(func(name string) bool { return !r.Spec.Role(name).Helper })
}

// deciders returns the tasks whose success is the gang's.
func (r *Run) deciders() []*Task {
	switch trainers := r.trainers(); {
	case len(r.Spec.DecidingRoles) > 0:
		return r.tasksOf(func(name string) bool { return slices.Contains(r.Spec.DecidingRoles, name) })
	case len(trainers) == 0:
		return r.Members()
	case r.Spec.Deciders == Leader:
		return trainers[:1]
	default:
		return trainers
	}
}

// Decided reports whether the gang's deciders have all finished.
func (r *Run) Decided() bool {
	deciders := r.deciders()
	return len(deciders) > 0 && !slices.ContainsFunc(deciders, func(task *Task) bool {
		return task.Last() == nil || task.Last().State != TaskFinished
	})
}

// unfinished says what the success of a gang would hide, or returns "". A ps is
// always stopped, and so is a helper, or a worker that only serves a chief beside a ps.
func (r *Run) unfinished() string {
	hasPS := r.Spec.Role(PSRole) != nil
	for _, task := range r.Tasks {
		switch last := task.Last(); {
		case r.Spec.Role(task.Role).Helper:
			if failure := task.HelperFailure(); failure != "" {
				return failure
			}
		case last == nil || last.State == TaskFinished || task.Role == PSRole || hasPS && task.Role == DefaultRole:
		case last.State == TaskFailed:
			return fmt.Sprintf("%s failed, which does not decide the job: %s; to count it, list its role in tfmesos.success", task.Name(), strings.TrimSuffix(last.Reason, "."))
		default:
			return task.Name() + " was stopped before it had ended; to wait for it, list its role in tfmesos.success"
		}
	}
	return ""
}

// HelperFailure says how a helper failed last, or returns "" if it never has.
func (t *Task) HelperFailure() string {
	for _, a := range slices.Backward(t.Attempts) {
		if a.State == TaskFailed && !a.Uncounted {
			return fmt.Sprintf("Attempt %d of the helper %s failed: %s", a.Number, t.Name(), strings.TrimSuffix(a.Reason, "."))
		}
	}
	return ""
}

// FirstFailed returns the member that broke a gang whose attempts have all ended.
// Its peers often fail within moments, and news may come in any order, so an end
// from outside the program counts before a mere exit, however early.
func (r *Run) FirstFailed() *Task {
	rank := func(a *Attempt) int {
		switch {
		case a.State == TaskLost:
			return 0
		case a.State != TaskFailed:
			return 3
		case a.Cause == cause.OutOfMemory || a.Signal == "SIGKILL" || a.ExitCode != nil && *a.ExitCode == 137:
			return 1
		}
		return 2
	}
	return slices.MinFunc(r.Members(), func(a, b *Task) int {
		return cmp.Or(cmp.Compare(rank(a.Last()), rank(b.Last())), a.Last().EndedAt.Compare(b.Last().EndedAt))
	})
}

// PortNamed returns the attempt's port of that name in its role, or 0.
func (r *Role) PortNamed(name string, assigned []int) int {
	if i := slices.IndexFunc(r.Ports, func(port Port) bool { return port.Name == name }); i >= 0 && i < len(assigned) {
		return assigned[i]
	}
	return 0
}

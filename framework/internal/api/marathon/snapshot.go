package marathon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// app is a copy of what the scheduler knows of an app, to be used outside the engine.
type app struct {
	spec job.Spec
	// versions has at least one, and the last is the present one.
	versions   []job.Version
	deployment job.Deployment
	tasks      []task
	failure    *taskFailure
}

func (a *app) version() job.Version { return a.versions[len(a.versions)-1] }

// stamp changes whenever the app does. That of no app is "".
func (a *app) stamp() string {
	if a == nil {
		return ""
	}
	return fmt.Sprint(a.version().Run, a.version().At.UnixMilli())
}

func isApp(spec *job.Spec) bool { return spec.IsService() || spec.Definition != nil }

// findApp returns nil unless the job is an app, and has not been deleted.
func findApp(sched *scheduler.Scheduler, id string) *app {
	sub, err := sched.Job(id, "")
	if err != nil || !isApp(sub.Spec()) || !slices.ContainsFunc(sub.Runs, func(run *job.Run) bool { return run.Result == nil && !run.KillRequested }) {
		return nil
	}
	first := sub.Runs[0]
	a := &app{spec: first.Spec, versions: []job.Version{{At: first.SubmittedAt, Run: sub.ID, Instances: first.Spec.Roles[0].Instances}}}
	a.spec.Roles = slices.Clone(a.spec.Roles)
	if first.Service != nil {
		a.versions, a.deployment = first.Service.Versions, first.Service.Deployment
	}
	for _, run := range slices.Concat(sched.Replaced(first), sub.Runs) {
		for _, t := range run.Tasks {
			if last := t.Last(); last != nil && !last.State.Ended() {
				a.tasks = append(a.tasks, viewTask(run, t, last))
			}
			a.noteFailure(run, t)
		}
	}
	return a
}

func (a *app) noteFailure(run *job.Run, t *job.Task) {
	for _, attempt := range slices.Backward(t.Attempts) {
		if attempt.State != job.TaskFailed && attempt.State != job.TaskLost {
			continue
		}
		if at := timestamp(attempt.EndedAt); a.failure == nil || at > a.failure.Timestamp {
			a.failure = &taskFailure{
				AppID: run.Spec.ID, TaskID: attempt.ID, Host: attempt.Host, SlaveID: attempt.AgentID, Message: attempt.Reason,
				State: mesosState(attempt.State), Timestamp: at, Version: timestamp(run.SubmittedAt),
			}
		}
		return
	}
}

// findApps returns the apps in a group, at any depth, by id.
func findApps(sched *scheduler.Scheduler, group string) []*app {
	var apps []*app
	for _, sub := range sched.Jobs() {
		if id := sub.Spec().ID; within(id, group) {
			if a := findApp(sched, id); a != nil {
				apps = append(apps, a)
			}
		}
	}
	slices.SortFunc(apps, func(a, b *app) int { return cmp.Compare(a.spec.ID, b.spec.ID) })
	return apps
}

// within reports whether the id lies under the group.
func within(id, group string) bool {
	return id != group && strings.HasPrefix(id, strings.TrimSuffix(group, "/")+"/")
}

// view returns what read finds in the scheduler's stored state.
func view[T any](s *Server, read func(*scheduler.Scheduler) T) (value T, err error) {
	err = s.API.Engine.View(func(sched *scheduler.Scheduler) error {
		value = read(sched)
		return nil
	})
	return value, err
}

// lookUp returns nil if there is no such app.
func (s *Server) lookUp(id string) (*app, error) {
	return view(s, func(sched *scheduler.Scheduler) *app { return findApp(sched, id) })
}

// app fails if there is no such app.
func (s *Server) app(id string) (*app, error) {
	a, err := s.lookUp(id)
	if err == nil && a == nil {
		err = noApp(id)
	}
	return a, err
}

func (s *Server) apps(group string) ([]*app, error) {
	return view(s, func(sched *scheduler.Scheduler) []*app { return findApps(sched, group) })
}

// at returns the app as one of its versions left it, or nil if the run has been pruned since.
func (a *app) at(sched *scheduler.Scheduler, index int) *app {
	sub, err := sched.Job(a.spec.ID, a.versions[index].Run)
	if err != nil {
		return nil
	}
	then := &app{spec: *sub.Spec(), versions: a.versions[:index+1]}
	then.spec.Roles = slices.Clone(then.spec.Roles)
	then.spec.Roles[0].Instances = a.versions[index].Instances
	return then
}

// atVersion returns the app as it was at a time that a client names.
func (s *Server) atVersion(a *app, version string) (*app, error) {
	at, _ := time.Parse(time.RFC3339, version) // any other text names no version
	then, err := view(s, func(sched *scheduler.Scheduler) *app {
		if i := slices.IndexFunc(a.versions, func(v job.Version) bool { return timestamp(v.At) == timestamp(at) }); i >= 0 {
			return a.at(sched, i)
		}
		return nil
	})
	if err == nil && then == nil {
		err = noVersion(a.spec.ID, version)
	}
	return then, err
}

package marathon

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// app is a job as Marathon's API shows it.
type app struct {
	job  *view.Job
	spec job.Spec
	// versions has at least one, and the last is the present one.
	versions   []job.Version
	deployment job.Deployment
	tasks      []task
	failure    *taskFailure
}

func (a *app) version() job.Version { return a.versions[len(a.versions)-1] }

// newApp returns nil unless the job is an app, and has not been deleted.
func newApp(j *view.Job) *app {
	if j == nil || j.AppVersion() == "" {
		return nil
	}
	first := j.Runs[0]
	a := &app{job: j, spec: first.Submitted(), versions: []job.Version{{At: first.SubmittedAt, Run: j.ID, Instances: first.Spec.Roles[0].Instances}}}
	if first.Service != nil {
		a.versions, a.deployment = first.Service.Versions, first.Service.Deployment
	}
	for _, run := range slices.Concat(j.Replaced, j.Runs) {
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

// apps returns those in a group, at any depth, by id.
func (s *Server) apps(group string) []*app {
	var apps []*app
	for _, j := range s.Control.Records.Jobs() {
		if !within(j.Spec().ID, group) {
			continue
		}
		if a := newApp(j); a != nil {
			apps = append(apps, a)
		}
	}
	slices.SortFunc(apps, func(a, b *app) int { return cmp.Compare(a.spec.ID, b.spec.ID) })
	return apps
}

// within reports whether the id lies under the group.
func within(id, group string) bool {
	return id != group && strings.HasPrefix(id, strings.TrimSuffix(group, "/")+"/")
}

// lookUp returns nil if there is no such app.
func (s *Server) lookUp(id string) *app {
	j, _ := s.Control.Records.Job(id, "") // nil if there is no such job
	return newApp(j)
}

// app returns the one that the request names.
func (s *Server) app(r *request) (*app, error) {
	r.id = s.resolve(r)
	if a := s.lookUp(r.id); a != nil {
		return a, nil
	}
	return nil, noApp(r.id)
}

// at returns the app as one of its versions left it, or nil if the run has been pruned since.
func (s *Server) at(a *app, index int) *app {
	run := s.Control.Records.Run(a.versions[index].Run)
	if run == nil {
		return nil
	}
	return &app{spec: run.Submitted().WithInstances(a.versions[index].Instances), versions: a.versions[:index+1]}
}

// atVersion returns the app as it was at a time that a client names.
func (s *Server) atVersion(a *app, version string) (*app, error) {
	at, _ := time.Parse(time.RFC3339, version) // any other text names no version
	if i := slices.IndexFunc(a.versions, func(v job.Version) bool { return timestamp(v.At) == timestamp(at) }); i >= 0 && s.at(a, i) != nil {
		return s.at(a, i), nil
	}
	return nil, failure(http.StatusNotFound, "App '%s' does not exist in version %s", a.spec.ID, version)
}

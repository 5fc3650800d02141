package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// AdmitUpdate is Admit for a job that may replace a live service, whose owner it keeps.
func (s *Server) AdmitUpdate(who auth.Identity, spec *job.Spec) (warnings []string, err error) {
	if spec.Upload != "" && errors.Is(s.Uploads.Keep(spec.Upload, time.Now()), upload.ErrUnknown) {
		return nil, failure(http.StatusConflict, "the code that was uploaded with job %s is no longer kept; submit it again with --replace", spec.ID)
	}
	if live, err := s.service(spec.ID); err == nil {
		return s.readmit(who, spec, &live)
	}
	return s.Admit(who, spec)
}

// service returns a copy of a live service's spec.
func (s *Server) service(id string) (spec job.Spec, err error) {
	err = s.Engine.View(func(sched *scheduler.Scheduler) error {
		run, err := sched.Service(id)
		if err == nil {
			spec = run.Spec
			spec.Roles = slices.Clone(spec.Roles)
		}
		return err
	})
	return spec, err
}

// AdmitScale returns a service's spec with so many instances, if it may have them. CheckScale must follow, within the update.
func (s *Server) AdmitScale(who auth.Identity, spec job.Spec, instances int) (job.Spec, error) {
	if instances < 0 || instances > job.MaxInstances {
		return spec, failure(http.StatusUnprocessableEntity, "instances must be from 0 to %d", job.MaxInstances)
	}
	grows := instances > spec.Roles[0].Instances
	spec.Roles = slices.Clone(spec.Roles)
	spec.Roles[0].Instances = instances
	if !grows { // a policy that has changed since must not stand in the way
		return spec, nil
	}
	admitted := spec
	if _, err := s.readmit(who, &admitted, &spec); err != nil {
		return spec, err
	}
	// New instances are launched from the stored spec.
	if fixed, has := admitted.Roles[0].Account, spec.Roles[0].Account; fixed != nil && (has == nil || *has != *fixed) {
		return spec, failure(http.StatusConflict, "the jobs of %s now run as %s, and service %s does not; restart it, and then scale it",
			spec.Owner, fixed.IDs, spec.ID)
	}
	return spec, nil
}

// CheckScale is CheckRoom for what AdmitScale returned. Scale cannot fail after it.
func (s *Server) CheckScale(sched *scheduler.Scheduler, who auth.Identity, spec *job.Spec) error {
	run, err := sched.Service(spec.ID)
	switch {
	case err != nil:
		return err
	case spec.Roles[0].Instances > run.Spec.Roles[0].Instances:
		return s.CheckRoom(sched, who, spec)
	}
	return who.CheckOwner(spec.ID, run.Spec.Owner)
}

// Apply makes the runs of admitted jobs, and calls change with them in one update of the engine.
func (s *Server) Apply(who auth.Identity, specs []job.Spec, change func(*scheduler.Scheduler, time.Time, []*job.Run) error) error {
	var runs []*job.Run
	for _, spec := range specs {
		runs = append(runs, s.newRuns(spec)...)
	}
	return s.commit(who, runs, func(sched *scheduler.Scheduler, now time.Time) error { return change(sched, now, runs) })
}

// replace is submit for jobs that may have the ids of live services.
func (s *Server) replace(w http.ResponseWriter, r *http.Request, specs []job.Spec, warnings []string, restart bool) error {
	who, list := auth.From(r.Context()), client.JobList{Jobs: []client.Job{}, Warnings: warnings}
	for i := range specs {
		more, err := s.AdmitUpdate(who, &specs[i])
		if err != nil {
			return err
		}
		list.Warnings = append(list.Warnings, more...)
	}
	err := s.Apply(who, specs, func(sched *scheduler.Scheduler, now time.Time, runs []*job.Run) error {
		if err := sched.Deploy(now, newRunID(), runs, restart); err != nil {
			return err
		}
		submissions := make([]*job.Submission, len(specs))
		for i := range specs {
			submissions[i], _ = sched.Job(specs[i].ID, "") // it has just been submitted
		}
		list.Jobs = viewJobs(sched, submissions...)
		return nil
	})
	if err == nil {
		writeJSON(w, http.StatusCreated, list)
	}
	return err
}

func (s *Server) restart(w http.ResponseWriter, r *http.Request) error {
	if _, err := readJSON(r); err != nil {
		return err
	}
	spec, err := s.service(jobID(r))
	if err != nil {
		return err
	}
	return s.replace(w, r, []job.Spec{spec}, nil, true)
}

func (s *Server) scale(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON(r)
	if err != nil {
		return err
	}
	var request client.ScaleRequest
	if json.Unmarshal(body, &request) != nil || request.Instances == nil {
		return failure(http.StatusBadRequest, `send a whole number of instances, such as {"instances": 3}`)
	}
	who := auth.From(r.Context())
	spec, err := s.service(jobID(r))
	if err == nil {
		spec, err = s.AdmitScale(who, spec, *request.Instances)
	}
	if err != nil {
		return err
	}
	err = s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		if err := s.CheckScale(sched, who, &spec); err != nil {
			return err
		}
		return sched.Scale(now, newRunID(), spec.ID, *request.Instances)
	})
	if err != nil {
		return err
	}
	return s.answerJob(w, r, spec.ID, "")
}

// viewService gives a job's view the tasks that its service has: those being replaced too, and none that it has shed.
func viewService(view *client.Job, sched *scheduler.Scheduler, run *job.Run) {
	role := &run.Spec.Roles[0]
	view.Service = &client.Service{Instances: role.Instances, Deploying: run.Service.Deployment.State == job.Deploying}
	view.Tasks = []client.Task{}
	for _, of := range append([]*job.Run{run}, sched.Replaced(run)...) {
		for _, task := range of.Tasks {
			if task.Gone() && run.Service.ReplacedBy == "" {
				continue
			}
			shown := viewTask(task, &of.Spec.Roles[0])
			if shown.Outdated = of != run; shown.Outdated && view.State == client.Queued && of.State() == job.Running {
				view.State = client.Running
			}
			if of == run && task.State == job.TaskRunning && task.Last().Dismissed == "" && task.Last().Serving(role) {
				view.Service.Ready++
			}
			view.Tasks = append(view.Tasks, shown)
		}
	}
}

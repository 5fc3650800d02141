package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// This file holds the requests that change a service. They only record what is
// wanted; servicetend.go then works towards it, from stored state alone.

// maxVersions bounds the changes that a service remembers.
const maxVersions = 50

// service is the live runs of one job that is a service.
type service struct {
	current *run
	old     []*run // those that are being replaced, by Seq

	stalledSince time.Time // since when a new instance has found no room
	obstacle     string    // why no old one gives way to it, if that needs saying
	wakeAt       time.Time // zero unless it is in services.waking
}

// unsettled reports whether any news of the service's tasks may allow a step.
func (v *service) unsettled() bool {
	return len(v.old) > 0 || !v.current.Service.Up || v.current.Service.Deployment.State == job.Deploying
}

type services struct {
	byJob  map[string]*service
	waking []*service // by wakeOrder
}

// addService enters a live run of a service, whose earlier runs have been added.
func (s *Scheduler) addService(r *run) {
	if r.Service == nil { // it is new, or was stored before services could change
		r.Spec.Roles = slices.Clone(r.Spec.Roles) // for Instances to change in
		r.Service = &job.Service{Slots: len(r.Tasks), Up: !r.StartedAt.IsZero()}
		r.Service.Versions = []job.Version{{At: r.SubmittedAt.Truncate(time.Millisecond), Run: r.ID, Instances: len(r.Tasks)}}
		if !r.Service.Up {
			r.Service.Deployment = job.Deployment{ID: r.ID, Action: job.StartService, State: job.Deploying, At: r.Service.Versions[0].At}
		}
	}
	if s.services.byJob == nil {
		s.services.byJob = map[string]*service{}
	}
	v := s.services.byJob[r.Spec.ID]
	if v == nil {
		v = &service{}
		s.services.byJob[r.Spec.ID] = v
	} else {
		s.wake(v, never) // its place in the order is about to change
		v.old = append(v.old, v.current)
	}
	v.current, v.stalledSince, v.obstacle = r, never, ""
	s.wake(v, r.SubmittedAt)
}

// dropService forgets a run that has ended.
func (s *Scheduler) dropService(r *run) {
	v := s.services.byJob[r.Spec.ID]
	if v.current != r {
		v.old = remove(v.old, r, runOrder)
		s.settle(v.current)
		return
	}
	s.wake(v, never)
	delete(s.services.byJob, r.Spec.ID)
	if r.Service.Deployment.Action == job.StopService {
		s.endDeployment(r, job.Deployed)
	}
	s.endDeployment(r, job.Canceled)
}

// staysUp reports whether the run is a service's that must not end, though it has no task left.
func (s *Scheduler) staysUp(r *run) bool {
	return r.Service != nil && (!r.Terminating() || len(s.Replaced(r.Run)) > 0)
}

// deploy is Submit, but a run may have the id of a live service, which it then
// replaces in a rolling way. If only its instances differ the service is scaled, and
// the run is not used, unless restart is set. What it changes gets the deployment's id.
func (s *Scheduler) deploy(now time.Time, deploymentID string, runs []*job.Run, restart bool) error {
	var fresh, scaled []*job.Run
	for _, record := range runs {
		switch v := s.services.byJob[record.Spec.ID]; {
		case v == nil:
			fresh = append(fresh, record)
		case !record.Spec.IsService():
			return refusal.Conflict.Because(`job %s is a service, and only a service can replace it: one with "restart": "always" `+
				"and no retries, roles or sweep; or kill it first", record.Spec.ID)
		case !restart && !v.current.Terminating() && v.current.Spec.SameTasks(&record.Spec):
			scaled = append(scaled, record)
		default:
			fresh = append(fresh, record)
		}
	}
	if err := s.submit(now, fresh, deploymentID); err != nil {
		return err
	}
	for _, record := range scaled {
		v := s.services.byJob[record.Spec.ID]
		if record.Spec.Definition != nil {
			v.current.Spec.Definition = record.Spec.Definition
			s.saveRun(v.current)
		}
		s.scale(v, deploymentID, record.Spec.Roles[0].Instances)
	}
	return nil
}

// succeed makes a record the next run of a live service, if there is one. Its instances are added as room is made.
func (s *Scheduler) succeed(record *job.Run) {
	v := s.services.byJob[record.Spec.ID]
	if v == nil {
		return
	}
	before := v.current
	record.Tasks, record.Spec.Roles = nil, slices.Clone(record.Spec.Roles)
	record.Service = &job.Service{Replaces: before.ID}
	if !before.Terminating() { // else it only reuses the id
		record.OutputDir, record.Service.Up, record.Service.Versions = before.OutputDir, before.Service.Up, before.Service.Versions
		record.Service.Inherited = max(v.gpusHeld(), before.Service.Inherited)
	}
	s.endDeployment(before, job.Canceled)
	before.Service.ReplacedBy, before.Service.Versions = record.ID, nil
	s.saveRun(before)
	s.beginDeployment(record, record.ID, job.ReplaceService)
}

// beginDeployment records a change that has been made to the run.
func (s *Scheduler) beginDeployment(r *job.Run, id string, action job.Action) {
	at, versions := s.now.Truncate(time.Millisecond), r.Service.Versions
	if len(versions) > 0 && !at.After(versions[len(versions)-1].At) {
		at = versions[len(versions)-1].At.Add(time.Millisecond) // a version goes by its time
	}
	r.Service.Deployment = job.Deployment{ID: id, Action: action, State: job.Deploying, At: at, Owed: r.Service.Deployment.Owed}
	if action != job.StopService {
		r.Service.Versions = slices.Concat(versions[max(0, len(versions)+1-maxVersions):],
			[]job.Version{{At: at, Run: r.ID, Instances: r.Spec.Roles[0].Instances}})
	}
}

func (s *Scheduler) endDeployment(r *run, state job.DeploymentState) {
	if deployment := &r.Service.Deployment; deployment.State == job.Deploying {
		deployment.State = state
		s.saveRun(r)
	}
}

// liveService returns a service that can be changed.
func (s *Scheduler) liveService(jobID string) (*service, error) {
	sub, err := s.job(jobID)
	switch v := s.services.byJob[jobID]; {
	case err != nil:
		return nil, err
	case !sub.Spec().IsService():
		return nil, refusal.Conflict.Because(`job %s is no service; a service has "restart": "always" under "tfmesos", and no retries, roles or sweep`, jobID)
	case v == nil || v.current.Terminating():
		return nil, refusal.Conflict.Because("service %s has been stopped; submit it again", jobID)
	default:
		return v, nil
	}
}

// scaleJob sets how many instances a service has. Those that stay are not disturbed.
func (s *Scheduler) scaleJob(now time.Time, deploymentID, jobID string, instances int) error {
	s.now = now
	v, err := s.liveService(jobID)
	if err == nil {
		s.scale(v, deploymentID, instances)
	}
	return err
}

func (s *Scheduler) scale(v *service, deploymentID string, instances int) {
	r := v.current
	if r.Spec.Roles[0].Instances == instances {
		return
	}
	r.Spec.Roles[0].Instances = instances
	s.beginDeployment(r.Run, deploymentID, job.ScaleService)
	s.saveRun(r)
	s.tendService(v)
}

// killTasks stops instances of services, named by their Mesos task ids: all of them, or none.
// They run again, unless a deployment's id is given, under which the services are scaled down.
func (s *Scheduler) killTasks(now time.Time, deploymentID string, taskIDs []string) error {
	s.now = now
	var victims []*attempt
	for _, id := range slices.Compact(slices.Sorted(slices.Values(taskIDs))) {
		a := s.attempts[id]
		if a == nil || a.State.Ended() {
			return refusal.NotFound.Because("there is no live task %q; see tfmesos status", id)
		}
		if _, err := s.liveService(a.run.Spec.ID); err != nil {
			return err
		}
		victims = append(victims, a)
	}

	fewer := map[string]int{}
	for _, a := range victims {
		if deploymentID == "" {
			s.dismiss(a, cause.Killed)
		} else if !a.task.Retired {
			fewer[a.run.Spec.ID]++
			s.retire(a.run, a.task, cause.ScaledDown)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(fewer)) {
		v := s.services.byJob[id]
		s.scale(v, deploymentID, max(0, v.current.Spec.Roles[0].Instances-fewer[id]))
	}
	return nil
}

// remove is Kill, as a deployment that lasts until a service's last task has gone.
func (s *Scheduler) remove(now time.Time, deploymentID, jobID string) error {
	s.now = now
	if v := s.services.byJob[jobID]; v != nil {
		s.beginDeployment(v.current.Run, deploymentID, job.StopService)
		s.saveRun(v.current)
	}
	return s.kill(now, jobID)
}

// cancelDeployment has a service's deployment count as over. The service still works towards what it set.
func (s *Scheduler) cancelDeployment(jobID string) {
	if v := s.services.byJob[jobID]; v != nil {
		s.endDeployment(v.current, job.Canceled)
	}
}

// Replaced returns the earlier runs of a service whose tasks the run is still replacing.
func (s *Scheduler) Replaced(record *job.Run) []*job.Run {
	var runs []*job.Run
	if v := s.services.byJob[record.Spec.ID]; v != nil && v.current.Run == record {
		for _, r := range v.old {
			runs = append(runs, r.Run)
		}
	}
	return runs
}

// BackoffUntil returns when the first of a run's waiting tasks may launch, which is the zero time if one may now.
func (s *Scheduler) BackoffUntil(runID string) (until time.Time) {
	if r := s.runs[runID]; r != nil && len(r.waiting) > 0 {
		until = s.held[slices.MinFunc(r.waiting, func(a, b *job.Task) int { return s.held[a].Compare(s.held[b]) })]
	}
	return until
}

// resetDelay lets a service's instances that pause before a restart launch at once.
func (s *Scheduler) resetDelay(now time.Time, jobID string) error {
	s.now = now
	v, err := s.liveService(jobID)
	if err != nil {
		return err
	}
	for _, task := range v.current.Tasks {
		if task.State == job.TaskQueued {
			task.Restarts = 0
			s.setTaskState(v.current, task, job.TaskQueued)
		}
	}
	return nil
}

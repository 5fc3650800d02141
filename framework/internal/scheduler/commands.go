package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Command is a request that has passed admission: one of the types in this file.
type Command interface{ apply(*Scheduler) error }

// Apply carries a command out, or refuses it and changes nothing.
func (s *Scheduler) Apply(now time.Time, command Command) error {
	s.setTime(now)
	return command.apply(s)
}

// Submit queues new runs. Each has its ID, Submission, Spec and OutputDir set, and an experiment its
// Experiment and Params too. One whose Submission exists already takes the place of a run that did not succeed, or is added to it.
// One that repeats an earlier run has that one's inputs in After, with a zero for any that is to be chosen anew.
type Submit struct {
	Runs []*job.Run
	// With a Deployment's id, a run may have the id of a live service, which it then replaces in a rolling
	// way. If only its instances differ the service is scaled, and the run is not used, unless Restart is set.
	Deployment string
	Restart    bool
}

func (c Submit) apply(s *Scheduler) error {
	if c.Deployment == "" {
		return s.lifecycle.Submit(c.Runs, "")
	}
	return s.rollouts.Deploy(c.Deployment, c.Runs, c.Restart)
}

// Kill stops jobs together, so that none starts in the place of another, or fails because it depends on one.
// With a Deployment's id, that deployment lasts until the services' last tasks have gone.
type Kill struct {
	JobIDs     []string
	Deployment string
}

func (c Kill) apply(s *Scheduler) error {
	for _, id := range c.JobIDs {
		if s.state.Latest(id) == nil {
			return job.NotFound(id)
		}
	}
	for _, id := range c.JobIDs {
		if v := s.state.Service(id); v != nil && c.Deployment != "" {
			v.Current.BeginDeployment(s.driver.Now, c.Deployment, job.StopService)
		}
	}
	s.lifecycle.Kill(c.JobIDs)
	return nil
}

// KillRuns stops single experiments, all of them or none, and leaves the rest of their sweeps. Killing one that has ended does nothing.
type KillRuns struct{ RunIDs []string }

func (c KillRuns) apply(s *Scheduler) error {
	runs := make([]*state.Run, len(c.RunIDs))
	for i, id := range c.RunIDs {
		switch runs[i] = s.state.Run(id); {
		case runs[i] == nil:
			return refusal.NotFound.Because("there is no run %q; see tfmesos status", id)
		case runs[i].Service != nil:
			return refusal.Conflict.Because("job %s is a service, and has no experiments; to stop it, run tfmesos kill %[1]s", runs[i].Spec.ID)
		}
	}
	s.lifecycle.KillRuns(runs)
	return nil
}

// Defer keeps the waiting tasks of jobs from launching, or with Deferred false lets them again: for all the jobs, or none.
// Tasks that have launched run on. Whatever comes to wait later is deferred too: a task's next attempt, an experiment that is
// retried or added, or a service's next definition. It refuses to defer a job that has nothing waiting, and to undefer does nothing for one that is not deferred.
type Defer struct {
	JobIDs   []string
	Deferred bool
}

func (c Defer) apply(s *Scheduler) error {
	changed, err := s.lifecycle.Defer(c.JobIDs, c.Deferred)
	if len(changed) > 0 {
		s.planAnew()
	}
	return err
}

// Update changes the unfinished runs of a live job. A nil field stays as it is, and a timeout of 0 is none.
// The timeout still counts from each run's first command, so the next tick may end it.
type Update struct {
	JobID                    string
	Priority, TimeoutSeconds *int
}

func (c Update) apply(s *Scheduler) error {
	changed, err := s.lifecycle.ChangeSettings(c.JobID, c.Priority, c.TimeoutSeconds)
	if len(changed) > 0 {
		s.planAnew()
	}
	return err
}

// Reconfigure puts other weights, limits, teams and another half-life in force. It stops no task, and is not stored.
type Reconfigure struct{ Sharing sharing.Config }

func (c Reconfigure) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	s.config.Sharing = c.Sharing
	s.state.Reconfigure(c.Sharing)
	s.planAnew()
	return nil
}

// planAnew follows a change in who may launch, or in their order.
func (s *Scheduler) planAnew() {
	s.queues.ForgetLimits()
	s.planner.DropReservations()
	s.driver.WantOffers()
}

// Audit adds records to the audit log.
type Audit []audit.Record

func (c Audit) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	s.state.Audit(c)
	return nil
}

// Resumed says that a run has its copy of an earlier run's output folder, or else why it has not.
type Resumed struct{ RunID, Failure string }

func (c Resumed) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	if r := s.state.Run(c.RunID); r != nil && r.Result == nil {
		s.lifecycle.Resumed(r, c.Failure)
	}
	return nil
}

// Listed says that a list of experiments has been written, or else why it has not.
type Listed struct {
	List    msg.List
	Problem string
}

func (c Listed) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	s.lifecycle.Listed(c.List, c.Problem)
	return nil
}

// Interrupt stops every task, and has nothing launch any more. The tasks run again at no cost under the next scheduler.
type Interrupt struct{}

func (Interrupt) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	s.interrupted = true
	s.lifecycle.Interrupt()
	return nil
}

// Scale sets how many instances a service has. Those that stay are not disturbed.
type Scale struct {
	JobID, Deployment string
	Instances         int
	// Request, if set, is recorded with the service.
	Request *job.Request
}

func (c Scale) apply(s *Scheduler) error {
	return s.rollouts.Scale(c.Deployment, c.JobID, c.Instances, c.Request)
}

// KillTasks stops instances of services. They run again, unless the services are scaled down under a Deployment's id.
type KillTasks struct {
	TaskIDs    []string
	Deployment string
}

func (c KillTasks) apply(s *Scheduler) error { return s.rollouts.KillTasks(c.Deployment, c.TaskIDs) }

// Copied says that the outputs of an attempt that ended at that time are on the server, or with Lost, why some are not.
type Copied struct {
	TaskID   string
	EndedAt  time.Time
	Lost     string
	Warnings []string
}

func (c Copied) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	// An attempt that was given up may have returned since.
	if a := s.state.Attempt(c.TaskID); a != nil && a.Copying && a.EndedAt.Equal(c.EndedAt) {
		s.lifecycle.Copied(a, c.Lost, c.Warnings)
	}
	return nil
}

// CopyDelayed says why an attempt's outputs cannot be copied for now, or with no Problem, that they can again.
type CopyDelayed struct{ TaskID, Problem string }

func (c CopyDelayed) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	if a := s.state.Attempt(c.TaskID); a != nil && (a.Copying || !a.State.Ended()) {
		a.Edit().CopyProblem = c.Problem
	}
	return nil
}

// CancelDeployment has the deployments of services count as over. Each still works towards what was set.
type CancelDeployment struct{ JobIDs []string }

func (c CancelDeployment) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	for _, id := range c.JobIDs {
		if v := s.state.Service(id); v != nil {
			v.Current.EndDeployment(job.Canceled)
		}
	}
	return nil
}

// ResetBackoff lets a service's instances that wait before a restart launch at once.
type ResetBackoff struct{ JobID string }

func (c ResetBackoff) apply(s *Scheduler) error { return s.rollouts.ResetBackoff(c.JobID) }

// SetGroups records Marathon's groups by id, and forgets those that have no Version.
type SetGroups map[string]msg.Group

func (c SetGroups) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	for id, group := range c {
		if s.state.EditFleet().Groups[id] = group; group.Version.IsZero() {
			delete(s.state.EditFleet().Groups, id)
		}
	}
	return nil
}

// Prune forgets the submissions that are no longer kept, until it has appended Limit runs to Pruned.
type Prune struct {
	Keep   job.Retention
	Limit  int
	Pruned *[]*job.Run
}

func (c Prune) apply(s *Scheduler) error { //nolint:unparam // it is a Command
	*c.Pruned = append(*c.Pruned, s.state.Prune(s.driver.Now, c.Keep, c.Limit, s.diagnoses.Attempts(nil))...)
	return nil
}

// ReleaseGPU frees a GPU that an abandoned attempt still claims. It is for an
// operator who knows that the attempt's machine will not come back as it was.
type ReleaseGPU struct{ Name string }

func (c ReleaseGPU) apply(s *Scheduler) error {
	a, err := s.fleet.AbandonedOn(c.Name)
	if err == nil {
		s.lifecycle.Close(a)
	}
	return err
}

// DisableGPU takes a GPU out of use. A task that has it runs on.
type DisableGPU struct{ Name, Reason string }

func (c DisableGPU) apply(s *Scheduler) error { return s.fleet.Disable(c.Name, c.Reason) }

// EnableGPU puts a GPU back in use.
type EnableGPU struct{ Name string }

func (c EnableGPU) apply(s *Scheduler) error {
	enabled, err := s.fleet.Enable(c.Name)
	s.diagnoses.EndOn(enabled)
	return err
}

// Drain keeps new tasks off a host. With Evict, those that it has are stopped, and run again at no cost.
type Drain struct {
	Host  string
	Evict bool
}

func (c Drain) apply(s *Scheduler) error {
	err := s.fleet.Drain(c.Host, c.Evict)
	if err == nil {
		s.tick() // which stops the host's tasks
	}
	return err
}

// Undrain lets a host take tasks again.
type Undrain struct{ Host string }

func (c Undrain) apply(s *Scheduler) error { return s.fleet.Undrain(c.Host) }

// Pull starts an operation that pulls images on every agent that meets the constraints. With Keep, they join the standing list.
type Pull struct {
	Operation   string
	Images      []string
	Constraints []job.Constraint
	Keep        bool
}

func (c Pull) apply(s *Scheduler) error {
	return s.fleet.PullEverywhere(c.Operation, c.Images, c.Constraints, c.Keep)
}

// ForgetImage takes an image off the standing list.
type ForgetImage struct{ Name string }

func (c ForgetImage) apply(s *Scheduler) error { return s.fleet.ForgetImage(c.Name) }

// Examine starts an operation that discovers every agent, and starts a container there. Given
// a Role, it then runs that role's check on each free GPU. With Full, it makes the other tests too.
type Examine struct {
	Operation string
	Role      *job.Role
	Full      bool
}

func (c Examine) apply(s *Scheduler) error { return s.diagnoses.Examine(c.Operation, c.Role, c.Full) }

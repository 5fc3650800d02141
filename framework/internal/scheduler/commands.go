package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Command is a request that has passed admission: one of the types in this file.
type Command interface{ apply(*Scheduler) error }

// Apply carries a command out, or refuses it and changes nothing.
func (s *Scheduler) Apply(now time.Time, command Command) error {
	s.now = now
	return command.apply(s)
}

// Submit queues new runs. Each has its ID, Submission, Spec and OutputDir set, and an experiment its
// Experiment and Params too. One whose Submission exists already takes the place of a run that did not succeed.
type Submit struct {
	Runs []*job.Run
	// With a Deployment's id, a run may have the id of a live service, which it then replaces in a rolling
	// way. If only its instances differ the service is scaled, and the run is not used, unless Restart is set.
	Deployment string
	Restart    bool
}

// Kill stops a job. With a Deployment's id, that deployment lasts until a service's last task has gone.
type Kill struct{ JobID, Deployment string }

// Scale sets how many instances a service has. Those that stay are not disturbed.
type Scale struct {
	JobID, Deployment string
	Instances         int
}

// KillTasks stops instances of services. They run again, unless the services are scaled down under a Deployment's id.
type KillTasks struct {
	TaskIDs    []string
	Deployment string
}

// CancelDeployment has the deployments of services count as over. Each still works towards what was set.
type CancelDeployment struct{ JobIDs []string }

// ResetBackoff lets a service's instances that wait before a restart launch at once.
type ResetBackoff struct{ JobID string }

// SetGroups records Marathon's groups by id, and forgets those that have no Version.
type SetGroups map[string]msg.Group

// Prune forgets the submissions that are no longer kept, until it has appended Limit runs to Pruned.
type Prune struct {
	Keep   job.Retention
	Limit  int
	Pruned *[]*job.Run
}

// ReleaseGPU frees a GPU that an abandoned attempt still claims. It is for an
// operator who knows that the attempt's machine will not come back as it was.
type ReleaseGPU struct{ Name string }

// DisableGPU takes a GPU out of use. A task that has it runs on.
type DisableGPU struct{ Name, Reason string }

// EnableGPU puts a GPU back in use.
type EnableGPU struct{ Name string }

// Drain keeps new tasks off a host. With Evict, those that it has are stopped, and run again at no cost.
type Drain struct {
	Host  string
	Evict bool
}

// Undrain gives a host tasks again.
type Undrain struct{ Host string }

// Pull starts an operation that pulls images on every agent that meets the constraints. With Keep, they join the standing list.
type Pull struct {
	Operation   string
	Images      []string
	Constraints []job.Constraint
	Keep        bool
}

// ForgetImage takes an image off the standing list.
type ForgetImage struct{ Name string }

// Examine starts an operation that discovers every agent, and starts a container there. Given
// a Role, it then runs that role's check on each free GPU. With Full, it makes the other tests too.
type Examine struct {
	Operation string
	Role      *job.Role
	Full      bool
}

func (c Submit) apply(s *Scheduler) error {
	if c.Deployment == "" {
		return s.submit(s.now, c.Runs, "")
	}
	return s.deploy(s.now, c.Deployment, c.Runs, c.Restart)
}
func (c Kill) apply(s *Scheduler) error {
	if c.Deployment == "" {
		return s.kill(s.now, c.JobID)
	}
	return s.remove(s.now, c.Deployment, c.JobID)
}
func (c Scale) apply(s *Scheduler) error {
	return s.scaleJob(s.now, c.Deployment, c.JobID, c.Instances)
}
func (c KillTasks) apply(s *Scheduler) error { return s.killTasks(s.now, c.Deployment, c.TaskIDs) }
func (c CancelDeployment) apply(s *Scheduler) error {
	for _, id := range c.JobIDs {
		s.cancelDeployment(id)
	}
	return nil
}
func (c ResetBackoff) apply(s *Scheduler) error { return s.resetDelay(s.now, c.JobID) }
func (c SetGroups) apply(s *Scheduler) error {
	for id, group := range c {
		s.setGroup(id, group)
	}
	return nil
}
func (c Prune) apply(s *Scheduler) error {
	*c.Pruned = append(*c.Pruned, s.prune(s.now, c.Keep, c.Limit)...)
	return nil
}
func (c ReleaseGPU) apply(s *Scheduler) error { return s.release(s.now, c.Name) }
func (c DisableGPU) apply(s *Scheduler) error { return s.disable(s.now, c.Name, c.Reason) }
func (c EnableGPU) apply(s *Scheduler) error  { return s.enable(s.now, c.Name) }
func (c Drain) apply(s *Scheduler) error      { return s.drain(s.now, c.Host, c.Evict) }
func (c Undrain) apply(s *Scheduler) error    { return s.undrain(s.now, c.Host) }
func (c Pull) apply(s *Scheduler) error {
	return s.pullImages(c.Operation, c.Images, c.Constraints, c.Keep)
}
func (c ForgetImage) apply(s *Scheduler) error { return s.forgetImage(c.Name) }
func (c Examine) apply(s *Scheduler) error     { return s.examine(c.Operation, c.Role, c.Full) }

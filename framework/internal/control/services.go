package control

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// deploy makes a change to services under a new deployment.
func (c *Control) deploy(who auth.Identity, change Change, request *job.Request) (client.JobList, error) {
	change.Deployment = c.config.NewID()
	admitted, err := c.Admit(who, change)
	if err != nil {
		return client.JobList{}, err
	}
	return admitted.applyAndShow(request)
}

// Scale sets how many instances a service has.
func (c *Control) Scale(who auth.Identity, jobID string, instances int, request *job.Request) (client.JobList, error) {
	return c.deploy(who, Change{Scale: map[string]int{jobID: instances}}, request)
}

// Restart replaces a service's instances in a rolling way.
func (c *Control) Restart(who auth.Identity, jobID string, request *job.Request) (client.JobList, error) {
	j, err := c.service(jobID)
	if err != nil {
		return client.JobList{}, err
	}
	change := redefine(j, j.Runs[0])
	change.Restart, change.RerunOf = true, j.Runs[0].RerunOf // one that was rolled back stays so
	return c.deploy(who, change, request)
}

// redefine returns the change that gives a service the definition and the inputs of one of its runs. It keeps its number of instances.
func redefine(j *view.Job, run *job.Run) Change {
	id := j.Spec().ID
	return Change{
		Define: []job.Spec{run.Submitted().WithInstances(j.Spec().Roles[0].Instances)}, From: map[string]string{id: run.ID}, Read: map[string]string{id: j.AppVersion()},
	}
}

// Rollback brings back an earlier definition of a service: that of a run, or else the last one that was ready.
func (c *Control) Rollback(who auth.Identity, jobID, runID string, request *job.Request) (client.JobList, error) {
	j, err := c.service(jobID)
	if err == nil {
		err = who.CheckJob(auth.Change, j.Ownership())
	}
	if err != nil {
		return client.JobList{}, err
	}
	target, err := c.rollbackTarget(j, runID)
	if err != nil {
		return client.JobList{}, err
	}
	change := redefine(j, target)
	change.RerunOf = target.ID
	return c.deploy(who, change, request)
}

func (c *Control) rollbackTarget(j *view.Job, runID string) (*job.Run, error) {
	id, current := j.Spec().ID, j.Runs[0]
	if runID != "" {
		earlier, err := c.Records.Job(id, runID)
		if err != nil {
			return nil, err
		} else if !earlier.Spec().IsService() || !sameOwnerOrTeam(earlier.Spec(), &current.Spec) {
			return nil, refusal.Conflict.Because("run %s of %s was another job with that id; choose a run of the service, from tfmesos runs %[2]s", earlier.ID, id)
		}
		return earlier.Runs[0], c.checkInputsSucceeded(earlier.Runs[0])
	}
	// It has gone back already, and whoever has seen the rollout fail means no more than that.
	if current.Service.FailedReplacement != "" {
		return current, nil
	}
	for _, earlier := range c.Records.Submissions(id) {
		run := earlier.Runs[0]
		if run.Seq >= current.Seq || run.Service == nil || !run.Service.Complete || !sameOwnerOrTeam(&run.Spec, &current.Spec) {
			continue
		}
		// A restart makes a run that is the same, which is one to go back to only while the restart is under way.
		if !current.Service.Complete || !run.Spec.SameTasks(&current.Spec) || !slices.EqualFunc(run.After, current.After, c.sameInput) {
			return run, nil
		}
	}
	if i := slices.IndexFunc(j.Replaced, func(old *job.Run) bool { return old.ID == current.Service.Replaces && !old.Terminating() }); i >= 0 {
		return j.Replaced[i], nil // it has never been ready either, but it is still there
	}
	return nil, refusal.Conflict.Because("service %s has no earlier definition that was ever ready; see tfmesos runs %[1]s, and name one with --run", id)
}

// checkInputsSucceeded refuses a definition that would come back with another input than its own.
func (c *Control) checkInputsSucceeded(run *job.Run) error {
	for i, id := range run.Spec.Dependencies {
		input, err := c.Records.Job(id, run.After[i].Run)
		if err == nil && !run.Service.Complete && !run.Spec.AfterAny && !input.Spec().IsService() && input.Failed() {
			return refusal.Conflict.Because("run %s of %s never had an input, since %s ended %s; choose another, from tfmesos runs %[2]s", run.ID, run.Spec.ID, id, input.State())
		}
	}
	return nil
}

// sameInput counts another service as the same whatever its definition.
func (c *Control) sameInput(a, b job.Input) bool {
	run := c.Records.Run(a.Run)
	return a == b || run != nil && run.Service != nil
}

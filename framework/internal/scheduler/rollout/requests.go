package rollout

import (
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Deploy submits runs that may have the ids of live services. If its definition and its inputs
// differ only in the instances, the service is scaled, and the run is not used, unless restart is set.
func (rs *Rollouts) Deploy(deploymentID string, records []*job.Run, restart bool) error {
	after, err := rs.lifecycle.Check(records, true)
	if err != nil {
		return err
	}
	var fresh, scaled []*job.Run
	for i, record := range records {
		switch v := rs.state.Service(record.Spec.ID); {
		case v != nil && !record.Spec.IsService():
			return refusal.Conflict.Because(`job %s is a service, and only a service can replace it: one with "restart": "always" `+
				"and no retries, roles or sweep; or kill it first", record.Spec.ID)
		case v != nil && !restart && !v.Current.Terminating() && v.Current.Spec.SameTasks(&record.Spec) && rs.sameInputs(v.Current, after[i]):
			scaled = append(scaled, record)
		case v != nil && !restart && goesBack(v, record):
			scaled = append(scaled, record)
		default:
			fresh = append(fresh, record)
		}
	}
	if err := rs.lifecycle.Submit(fresh, deploymentID); err != nil {
		return err
	}
	for _, record := range scaled {
		instances := record.Spec.Roles[0].Instances
		if v := rs.state.Service(record.Spec.ID); goesBack(v, record) {
			rs.goBack(v, "it was rolled back")
			instances = v.Current.Spec.Roles[0].Instances // those of the replacement are given up with it
		}
		o := rs.of(record.Spec.ID)
		if record.Spec.Definition != nil {
			o.run.Edit().Spec.Definition = record.Spec.Definition
		}
		service := o.run.Edit().Service
		if service.FailedReplacement = ""; record.RerunOf == "" { // it is what its user now asks for
			service.FailedRun = ""
		}
		service.RecordScaling(record.Request)
		rs.scale(o, deploymentID, instances)
	}
	return nil
}

// goesBack reports whether a record rolls a service back to the definition that it is still replacing, whose instances can then stay.
func goesBack(v *state.Service, record *job.Run) bool {
	before := v.Predecessor(true)
	return before != nil && before.ID == record.RerunOf && !v.Current.Service.Complete && !v.Current.Terminating()
}

// sameInputs reports whether a run has those inputs. Another service counts as the same whatever its definition, as in Marathon.
func (rs *Rollouts) sameInputs(r *state.Run, after []job.Input) bool {
	return slices.EqualFunc(r.After, after, func(has, other job.Input) bool {
		input := rs.state.Dependency(has.Run)
		return input.Spec().IsService() || has == other && (!r.Spec.AfterAny || !input.Newest().NewerThanReadBy(r.Run))
	})
}

// changeable refuses a job that is no service which can be changed.
func (rs *Rollouts) changeable(jobID string) error {
	if sub := rs.state.Latest(jobID); sub != nil {
		return sub.CheckService()
	}
	return job.NotFound(jobID)
}

// Scale sets how many instances a service has.
func (rs *Rollouts) Scale(deploymentID, jobID string, instances int, request *job.Request) error {
	err := rs.changeable(jobID)
	if err == nil {
		rs.of(jobID).run.Edit().Service.RecordScaling(request)
		rs.scale(rs.of(jobID), deploymentID, instances)
	}
	return err
}

func (rs *Rollouts) scale(o *rollout, deploymentID string, instances int) {
	if r := o.run; r.Spec.Roles[0].Instances != instances {
		r.Edit().Spec.Roles[0].Instances = instances
		r.BeginDeployment(rs.now(), deploymentID, job.ScaleService)
		rs.reconcile(o)
	}
}

// KillTasks stops instances, named by their Mesos task ids: all of them, or none. With a deployment's id, their services are scaled down.
func (rs *Rollouts) KillTasks(deploymentID string, taskIDs []string) error {
	var attempts []*state.Attempt
	for _, id := range slices.Compact(slices.Sorted(slices.Values(taskIDs))) {
		a := rs.state.Attempt(id)
		if a == nil || a.State.Ended() {
			return refusal.NotFound.Because("there is no live task %q; see tfmesos status", id)
		}
		if err := rs.changeable(a.Run.Spec.ID); err != nil {
			return err
		}
		attempts = append(attempts, a)
	}

	fewer := map[string]int{}
	for _, a := range attempts {
		if deploymentID == "" {
			rs.lifecycle.Dismiss(a, cause.Killed)
		} else if !a.Task.Retired {
			fewer[a.Run.Spec.ID]++
			rs.lifecycle.Retire(a.Run, a.Task, cause.ScaledDown)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(fewer)) {
		o := rs.of(id)
		rs.scale(o, deploymentID, max(0, o.run.Spec.Roles[0].Instances-fewer[id]))
	}
	return nil
}

// ResetBackoff lets a service's instances that wait before a restart launch at once.
func (rs *Rollouts) ResetBackoff(jobID string) error {
	if err := rs.changeable(jobID); err != nil {
		return err
	}
	r := rs.of(jobID).run
	for _, task := range slices.Clone(r.Waiting) {
		r.EditTask(task).Restarts = 0
		rs.lifecycle.Requeue(r, task, 0)
	}
	return nil
}

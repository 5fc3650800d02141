package store

import "github.com/tfmesos/tfmesos/framework/internal/job"

// mendRoleless is for a record that was stored with no role, from "roles": [{}]. All other code counts on one.
// Such a run has no task, so it has failed unless it has ended otherwise.
func mendRoleless(run *job.Run) {
	if len(run.Spec.Roles) > 0 {
		return
	}
	run.Spec.Roles, run.Spec.Gang = []job.Role{{Name: "worker"}}, false
	if run.Result == nil {
		run.Result = &job.Result{State: job.Failed, At: run.SubmittedAt, Reason: "its tfmesos.roles names no role, so nothing could run; mend that, and submit it again"}
	}
}

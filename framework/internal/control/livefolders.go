package control

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// A service's definitions share one output folder, and so do a sweep's experiments with their retries.
// This file keeps the rights to such a folder in step with the job that has it now.

// CheckResults refuses a user who may not read the results of a run.
func (c *Control) CheckResults(who auth.Identity, run *job.Run) error {
	if err := who.CheckJob(auth.Results, c.ownership(run)); err != nil || run.Service == nil {
		return err
	}
	if latest, err := c.Records.Job(run.Spec.ID, ""); err == nil && latest.OutputDir() == run.OutputDir {
		return who.CheckJob(auth.Results, latest.Ownership())
	}
	if results := c.ResultsOf(run); results.Dir != "" {
		return who.CheckJob(auth.Results, results.Ownership())
	}
	return nil
}

// ownership returns that of a run's whole submission.
func (c *Control) ownership(run *job.Run) auth.Ownership {
	if first := c.Records.Run(run.Submission); first != nil {
		return auth.Of(&first.Spec)
	}
	return auth.Of(&run.Spec)
}

// inLiveFolders returns each new definition of a live service in the folder that it will take over, which its account must be able to open.
// Old instances of another user's serve on meanwhile, so their role is added.
func (a *Admitted) inLiveFolders() (runs []*job.Run) {
	for _, spec := range a.Defined {
		if live, err := a.control.service(spec.ID); err == nil && a.change.Deployment != "" && spec.IsService() {
			for _, old := range slices.Concat(live.Runs, live.Replaced) {
				if old.Spec.Owner != spec.Owner {
					spec.Roles = slices.Concat(spec.Roles, old.Spec.Roles)
				}
			}
			runs = append(runs, &job.Run{Submission: live.ID, Spec: spec, OutputDir: live.OutputDir(), CopyOutputs: live.Runs[0].CopyOutputs})
		}
	}
	return runs
}

// restoreFolders follows a change that was refused after it had prepared folders which are in use. It gives them back to their runs.
func (a *Admitted) restoreFolders() {
	var runs []*job.Run
	for _, run := range slices.Concat(a.runs, a.inLiveFolders()) {
		j, err := a.control.Records.Job(run.Spec.ID, "")
		if err == nil && j.ID == run.Submission && run.Experiment < len(j.Runs) && !sameAccess(&j.Runs[run.Experiment].Spec, &run.Spec) {
			runs = append(runs, j.Runs[run.Experiment])
		}
	}
	if runs != nil {
		_, _ = a.control.config.Outputs.Make(runs, a.control.teamAccounts) // the refusal is the error to tell
	}
}

// restoreAfterRollouts gives its folder back to each definition that a service has just gone back to. Records must not have the changes yet.
func (c *Control) restoreAfterRollouts(changed []*job.Run) {
	for _, run := range changed {
		if run.Service == nil || run.Service.FailedRun == "" {
			continue
		}
		before, failed := c.Records.Run(run.ID), c.Records.Run(run.Service.FailedRun)
		if before != nil && failed != nil && before.Service.FailedRun != failed.ID && !sameAccess(&before.Spec, &failed.Spec) {
			c.config.Go(func() { _, _ = c.config.Outputs.Make([]*job.Run{before}, c.teamAccounts) }) // its tasks will tell of a file that they cannot open
		}
	}
}

func sameAccess(a, b *job.Spec) bool { return auth.Of(a) == auth.Of(b) }

package control

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Submit queues the jobs of one file: all of them, or none.
func (c *Control) Submit(who auth.Identity, fileName string, specs []job.Spec, mode Mode, request *job.Request) (client.JobList, error) {
	change := Change{Define: specs, Extend: mode.Extend}
	if mode.Replace {
		change.Deployment = c.config.NewID()
	}
	admitted, err := c.Admit(who, change)
	if err != nil {
		return client.JobList{}, fmt.Errorf("%s: %w", fileName, err)
	}
	return admitted.applyAndShow(request)
}

// Mode says what becomes of a submitted job whose id is in use. Its fields are those of client.SubmitOptions.
type Mode struct{ Replace, Extend bool }

func (a *Admitted) applyAndShow(request *job.Request) (client.JobList, error) {
	a.mark(request)
	if err := a.Apply(); err != nil {
		return client.JobList{}, err
	}
	a.control.startCopies(a.runs)
	submitted, added := map[string]string{}, map[string]int{}
	for _, run := range a.runs {
		if run.Seq != 0 { // or else it only scaled its service
			submitted[run.Spec.ID] = run.Submission
		}
		if run.SpecOf != "" {
			added[run.Spec.ID]++
		}
	}
	var jobs []*view.Job
	for _, spec := range slices.Concat(a.Defined, a.Scaled) {
		j, err := a.control.Records.Job(spec.ID, submitted[spec.ID])
		if err != nil {
			return client.JobList{}, err
		}
		jobs = append(jobs, j)
	}
	list := a.control.showChanged(a.who, jobs...)
	if a.change.Extend {
		a.control.markStale(list, jobs)
	}
	for i, spec := range a.Defined {
		service := jobs[i].Runs[0].Service
		list.Jobs[i].Unchanged = submitted[spec.ID] == "" && (service == nil || a.change.Deployment == "" || service.Deployment.ID != a.change.Deployment)
		list.Jobs[i].Added = added[spec.ID]
	}
	list.Warnings = a.Warnings
	return list, nil
}

// newRuns returns the run of a job, or those of its experiments.
func (c *Control) newRuns(spec job.Spec) []*job.Run {
	id := c.config.NewID()
	dir := filepath.Join(c.config.Outputs.Root(), fmt.Sprintf("%s.%s.%s", spec.FlatID(), c.config.Now().UTC().Format("20060102-150405"), id))
	copied := c.config.Outputs.Copied()
	if spec.Sweep == nil {
		return []*job.Run{{ID: id, Submission: id, Spec: spec, OutputDir: dir, CopyOutputs: copied}}
	}

	sets := spec.Sweep.Sets
	spec.Sweep = &job.Sweep{MaxParallel: spec.Sweep.MaxParallel}
	runs := make([]*job.Run, len(sets))
	for i, params := range sets {
		runs[i] = &job.Run{ID: c.config.NewID(), Submission: id, Experiment: i, Params: params, Spec: spec, OutputDir: filepath.Join(dir, fmt.Sprint(i)), CopyOutputs: copied}
	}
	runs[0].ID = id
	return runs
}

// CancelDeployment has the deployments of these services count as over. Each still works towards what was set.
func (c *Control) CancelDeployment(who auth.Identity, jobIDs []string) error {
	return c.applyToJobs(who, "cancel-deployment", scheduler.CancelDeployment{JobIDs: jobIDs}, jobIDs...)
}

// ResetBackoff lets a service's instances that wait before a restart launch at once.
func (c *Control) ResetBackoff(who auth.Identity, jobID string) error {
	return c.applyToJobs(who, "reset-backoff", scheduler.ResetBackoff{JobID: jobID}, jobID)
}

func (c *Control) applyToJobs(who auth.Identity, action string, command scheduler.Command, jobIDs ...string) error {
	return c.update(who, func(s *scheduler.Scheduler, now time.Time) (records []audit.Record, _ error) {
		for _, id := range jobIDs {
			if err := c.checkJob(s, who, auth.Change, id); err != nil {
				return nil, err
			}
			records = append(records, c.jobRecord(s, action, id, ""))
		}
		return records, s.Apply(now, command)
	})
}

// Wait returns once a submission has ended, or ctx has passed its deadline.
func (c *Control) Wait(ctx context.Context, jobID, runID string) error {
	err := c.engine.Await(ctx, func(*scheduler.Scheduler) bool {
		j, err := c.Records.Job(jobID, runID)
		return err != nil || j.Ended()
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// Prune forgets the finished jobs that are no longer kept. It returns their runs.
func (c *Control) Prune(keep job.Retention) (pruned []*job.Run, err error) {
	const perCommit = 5000
	for {
		before := len(pruned)
		err := c.apply(scheduler.Prune{Keep: keep, Limit: perCommit, Pruned: &pruned})
		if err != nil || len(pruned)-before < perCommit {
			return pruned, err
		}
	}
}

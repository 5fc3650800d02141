package control

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/results"
)

// Results is where the results of one run or sweep are.
type Results struct {
	results.Entry
	Retention client.Retention
	// Folder is the Dir, or that of the one experiment that was asked for.
	Folder string
}

// Catalog returns the list of the output folders that are kept.
func (c *Control) Catalog() *results.Catalog { return c.config.Results }

// FindResults returns those of a job's latest run or of the one named, for a user who may read them. The run may have been pruned.
func (c *Control) FindResults(who auth.Identity, jobID, runID string) (found Results, err error) {
	j, err := c.Records.Job(jobID, runID)
	var kept []results.Entry
	if err != nil || runID != "" && runID != j.ID {
		kept = c.config.Results.Select(func(e *results.Entry) bool { return e.Job == jobID && strings.HasPrefix(e.Run, runID) })
	}
	switch {
	case len(kept) > 1 && runID != "":
		return found, refusal.Invalid.Because("%d runs of job %s start with %q; give more of the id, from tfmesos outputs", len(kept), jobID, runID)
	case err == nil:
		found.Entry, found.Folder = c.config.Results.Of(j.OutputDir()), j.OutputDir()
		if err := c.CheckResults(who, j.Runs[0]); err != nil {
			return found, err
		}
		o := j.Ownership()
		if latest, err := c.Records.Job(jobID, ""); err == nil && latest.OutputDir() == j.OutputDir() { // a service's folder is its latest definition's
			o = latest.Ownership()
		}
		found.Job, found.Run, found.Owner, found.Team, found.Shared = jobID, j.ID, o.Owner, o.Team, o.Shared
		if j.Runs[0].Submission != j.ID {
			found.Folder = j.Runs[0].OutputDir
		}
	case len(kept) > 0 && errors.Is(err, refusal.NotFound):
		found.Entry, found.Folder = kept[0], kept[0].Dir
	default:
		return found, err
	}
	found.Retention = c.retention(found.Entry)
	return found, who.CheckJob(auth.Results, found.Ownership())
}

// Ownership says who has rights to the results.
func (r Results) Ownership() auth.Ownership {
	return auth.Ownership{Job: r.Job, Owner: r.Owner, Team: r.Team, Shared: r.Shared}
}

// ResultsOf returns the results of a run that is on record.
func (c *Control) ResultsOf(run *job.Run) Results {
	e := c.config.Results.Of(run.SubmissionDir())
	e.Job, e.Run = run.Spec.ID, run.ID
	return Results{Entry: e, Retention: c.retention(e), Folder: run.OutputDir}
}

func (c *Control) retention(e results.Entry) client.Retention {
	return client.Retention{ExpiresAt: c.config.Results.ExpiresAt(e), RemovedAt: e.RemovedAt, RemovedWhy: e.RemovedWhy}
}

// withRetention says of each job what becomes of its results.
func (c *Control) withRetention(list client.JobList) client.JobList {
	for i, j := range list.Jobs {
		list.Jobs[i].Results = c.retention(c.config.Results.Of(j.OutputDir))
	}
	return list
}

// Removal says when and why the results were removed, or returns "" if they are kept.
func (r Results) Removal() string {
	if !r.Removed() {
		return ""
	}
	return fmt.Sprintf("the results of run %s of %s were removed on %s, %s", r.Run, r.Job, r.RemovedAt.UTC().Format("2006-01-02 15:04 MST"), r.RemovedWhy)
}

// KeptResults lists the results that are kept, and that are a user's own.
func (c *Control) KeptResults(who auth.Identity) client.OutputList {
	list := client.OutputList{Outputs: []client.Output{}, MaxBytesPerUser: c.config.Results.CurrentLimits().MaxBytesPerUser}
	for _, e := range c.config.Results.Select(func(e *results.Entry) bool { return who.Owns(e.Owner) && !e.Removed() }) {
		list.Outputs = append(list.Outputs, c.showResults(e))
	}
	return list
}

func (c *Control) showResults(e results.Entry) client.Output {
	return client.Output{
		Job: e.Job, Run: e.Run, Owner: e.Owner, SubmittedAt: e.SubmittedAt, EndedAt: e.EndedAt,
		Bytes: c.config.Results.Size(e.Dir), UploadBytes: c.config.Results.UploadSize(e.Upload), Retention: c.retention(e),
	}
}

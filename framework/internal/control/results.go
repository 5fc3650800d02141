package control

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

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

// FindResults returns those of a job's latest run or of the one named, for their owner or an admin. The run may have been pruned.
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
		found.Job, found.Run, found.Owner = jobID, j.ID, j.Spec().Owner
		if j.Runs[0].Submission != j.ID {
			found.Folder = j.Runs[0].OutputDir
		}
	case len(kept) > 0 && errors.Is(err, refusal.NotFound):
		found.Entry, found.Folder = kept[0], kept[0].Dir
	default:
		return found, err
	}
	found.Retention = c.retention(found.Entry)
	return found, who.CheckOwner(jobID, found.Owner)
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

// KeptResults lists the results that are kept, and that a user may read.
func (c *Control) KeptResults(who auth.Identity) client.OutputList {
	list := client.OutputList{Outputs: []client.Output{}, MaxBytesPerUser: c.config.Results.MaxBytesPerUser}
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

// CanStore counts so many more bytes as an owner's, or says why the owner may keep no more.
func (c *Control) CanStore(owner string, moreBytes int64) error {
	return c.config.Results.Admit(owner, moreBytes, "")
}

// admitResults refuses the runs of an owner who keeps too much, and those that need results which have been removed.
// Until release is called, no results are removed.
func (c *Control) admitResults(runs []*job.Run) (release func(), err error) {
	submitted := map[string]bool{}
	var firsts []*job.Run
	for _, run := range runs {
		if !submitted[run.Spec.ID] {
			submitted[run.Spec.ID], firsts = true, append(firsts, run)
			err = cmp.Or(err, c.config.Results.Admit(run.Spec.Owner, 0, run.Spec.Upload))
		}
	}
	c.removing.RLock()
	for _, run := range firsts {
		needed := append(foldersNamed(run), run.SubmissionDir())
		for i, id := range run.Spec.Dependencies {
			if input, unknown := c.inputOf(run, i); unknown == nil && !submitted[id] {
				needed = append(needed, input.OutputDir())
			}
		}
		for _, dir := range needed {
			if gone := (Results{Entry: c.config.Results.Of(dir)}); gone.Removed() && err == nil {
				err = refusal.Conflict.Because("job %s needs what is no longer kept: %s; submit %s again", run.Spec.ID, gone.Removal(), gone.Job)
			}
		}
	}
	if err != nil {
		c.removing.RUnlock()
		return nil, err
	}
	return c.removing.RUnlock, nil
}

// foldersNamed returns the output folders that a run reads other than as its inputs: to resume, or through a volume.
func foldersNamed(run *job.Run) (dirs []string) {
	within := func(dir string) {
		for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
			if job.IsOutputName(filepath.Base(dir)) {
				dirs = append(dirs, dir)
			}
		}
	}
	if run.Resume.Pending() {
		within(run.Resume.Dir)
	}
	for _, role := range run.Spec.Roles {
		for i := 0; role.Container != nil && i < len(role.Container.Volumes); i++ {
			within(role.Container.Volumes[i].HostPath)
		}
	}
	return dirs
}

// readers returns, by output folder, the id of a live job that reads it or may be rolled back to it.
func (c *Control) readers() map[string]string {
	readers := map[string]string{}
	for _, j := range c.Records.Jobs() {
		if j.Ended() {
			continue
		}
		runs := slices.Concat(j.Runs, j.Replaced)
		for i := 0; runs[0].Service != nil && i < len(runs[0].Service.Versions); i++ {
			if version := c.Records.Run(runs[0].Service.Versions[i].Run); version != nil {
				runs = append(runs, version)
			}
		}
		for _, run := range runs {
			for _, dir := range foldersNamed(run) {
				readers[dir] = run.Spec.ID
			}
			for _, id := range run.After {
				if input := c.Records.Run(id); input != nil {
					readers[input.SubmissionDir()] = run.Spec.ID
				}
			}
		}
	}
	return readers
}

// DeleteResults removes the results of a run that has ended, unless a live job needs them.
func (c *Control) DeleteResults(who auth.Identity, jobID, runID string) (client.Output, error) {
	found, err := c.FindResults(who, jobID, runID)
	if err != nil {
		return client.Output{}, err
	} else if found.Folder != found.Dir {
		return client.Output{}, refusal.Invalid.Because("run %s is one experiment of %s, and a sweep's results are removed whole; give the sweep's run", found.Run, jobID)
	}
	shown := c.showResults(found.Entry)

	c.removing.Lock()
	switch e, reader := c.config.Results.Of(found.Dir), c.readers()[found.Dir]; {
	case e.Removed():
	case e.EndedAt.IsZero():
		err = refusal.Conflict.Because("job %s still writes to this output folder; wait for it, or kill it", jobID)
	case reader != "":
		err = refusal.Conflict.Because("job %s needs the results of run %s of %s; wait for it, or kill it", reader, found.Run, jobID)
	default:
		c.config.Results.MarkRemoved(found.Dir, "at the request of "+cmp.Or(who.User, "the operator"), c.config.Now())
	}
	c.removing.Unlock()
	if err == nil {
		c.Records.Announce(found.Run)
		err = c.config.Results.Erase(found.Dir)
	}
	shown.Retention = c.retention(c.config.Results.Of(found.Dir))
	return shown, err
}

// ExpireResults removes the results that are past their time, and that no live job needs. It returns them.
func (c *Control) ExpireResults() (expired []results.Entry, err error) {
	catalog, now := c.config.Results, c.config.Now()
	due := func(e *results.Entry) bool { at := catalog.ExpiresAt(*e); return !at.IsZero() && !at.After(now) }
	if len(catalog.Select(due)) > 0 {
		c.removing.Lock()
		readers := c.readers()
		expired = catalog.Select(func(e *results.Entry) bool { return due(e) && readers[e.Dir] == "" })
		for _, e := range expired {
			catalog.MarkRemoved(e.Dir, "since artifacts.keepFor is "+spellAge(catalog.KeepFor), now)
			c.Records.Announce(e.Run)
		}
		c.removing.Unlock()
	}
	return expired, catalog.Erase("")
}

func spellAge(age time.Duration) string {
	if day := 24 * time.Hour; age%day == 0 {
		return fmt.Sprintf("%dd", age/day)
	}
	return age.String()
}

// UploadsInUse returns those that are named by a run on record whose results are kept.
func (c *Control) UploadsInUse() map[string]bool {
	named := map[string]bool{}
	for _, run := range c.Records.RunsWithUploads() {
		if !named[run.Spec.Upload] && !c.config.Results.Of(run.SubmissionDir()).Removed() {
			named[run.Spec.Upload] = true
		}
	}
	return named
}

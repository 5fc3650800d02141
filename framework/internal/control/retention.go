package control

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/results"
)

// This file says what a user may add to the results that are kept, and which of them may be removed.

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
			if input, unknown := c.inputOf(run, i); unknown == nil && (!submitted[id] || run.Spec.Pinned[id] != "" || run.SpecOf != "" && !input.Failed()) {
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
			for _, read := range run.After {
				if input := c.Records.Run(read.Run); input != nil {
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
	if err = cmp.Or(err, who.CheckJob(auth.Own, found.Ownership())); err != nil {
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
		record := audit.Record{Actor: who.Actor(), Action: "delete-outputs", Kind: audit.Job, Name: jobID, Run: found.Run, Owner: found.Owner}
		// On a full disk, the record may need the room that this makes.
		unrecorded := c.Audit(record)
		if err = c.config.Results.Erase(found.Dir); unrecorded != nil && c.Audit(record) != nil {
			err = cmp.Or(err, errors.New("the results were removed, but the server could not add that to its audit log; see its own log"))
		}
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
			catalog.MarkRemoved(e.Dir, "since artifacts.keepFor is "+job.SpellDuration(catalog.CurrentLimits().KeepFor), now)
			c.Records.Announce(e.Run)
		}
		c.removing.Unlock()
	}
	return expired, catalog.Erase("")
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

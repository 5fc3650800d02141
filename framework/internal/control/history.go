package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Runs returns every kept submission of a job, the newest first.
func (c *Control) Runs(who auth.Identity, jobID string) (list client.RunList, err error) {
	jobs := c.Records.Submissions(jobID)
	if len(jobs) == 0 {
		return list, job.NotFound(jobID)
	}
	reasons, err := c.askReasons(jobs, view.Reasons.AddForRow)
	for _, j := range jobs {
		list.Runs = append(list.Runs, j.Run(reasons, who.May(auth.Results, j.Ownership())))
	}
	return list, err
}

// Definition returns a run as a job file.
func (c *Control) Definition(who auth.Identity, jobID, runID string) (client.Definition, error) {
	j, _, submitted, err := c.recall(who, auth.Own, jobID, runID, nil)
	if err != nil {
		return client.Definition{}, err
	}
	jobs := []*view.Job{j}
	reasons, err := c.askReasons(jobs, view.Reasons.AddForRow)
	return client.Definition{File: spec.Write(&submitted, c.Rules().Jobs), Run: jobs[0].Run(reasons, true)}, err
}

// recall finds a submission for a user who has the right. It also returns those of its runs that are meant, and the job that would make them again.
func (c *Control) recall(who auth.Identity, right auth.Right, jobID, runID string, experiment *int) (j *view.Job, runs []*job.Run, submitted job.Spec, err error) {
	if j, err = c.Records.Job(jobID, runID); err == nil {
		err = who.CheckJob(right, j.Ownership())
	}
	switch {
	case err != nil:
		return nil, nil, submitted, err
	case experiment == nil && j.Runs[0].Submission == j.ID:
		return j, j.Runs, spec.Of(j.Runs), nil
	case j.Spec().Sweep == nil:
		return nil, nil, submitted, refusal.Invalid.Because("run %s of %s is no sweep; leave out --experiment, or choose a sweep with --run", j.ID, jobID)
	}
	i := slices.IndexFunc(j.Runs, func(run *job.Run) bool { return experiment == nil || run.Experiment == *experiment })
	if i < 0 {
		return nil, nil, submitted, refusal.NotFound.Because("run %s of %s has no experiment %d; give one from %d to %d",
			j.ID, jobID, *experiment, j.Runs[0].Experiment, j.Runs[len(j.Runs)-1].Experiment)
	}
	submitted, err = spec.OfExperiment(j.Runs[i])
	return j, j.Runs[i : i+1], submitted, err
}

// Rerun names an old run, and says how the new one is to differ. Its fields are those of client.RerunOptions.
type Rerun struct {
	JobID, Run    string
	Experiment    *int
	Set           []string
	Image, Upload string
	Git           *job.Git
	Resume        bool
}

// Rerun makes a new run from an old one, with its image, its code and its inputs.
func (c *Control) Rerun(who auth.Identity, r Rerun, request *job.Request) (client.JobList, error) {
	_, old, again, err := c.recall(who, auth.Change, r.JobID, r.Run, r.Experiment)
	if err != nil {
		return client.JobList{}, err
	}
	if latest, err := c.Records.Job(r.JobID, ""); err == nil && !latest.Ended() {
		return client.JobList{}, refusal.Conflict.Because("job %s is still %s, and a job has one run at a time; wait for it or kill it first", r.JobID, latest.State())
	}
	// The experiment that was admitted last has the latest code, and the inputs that took the place of any that failed.
	a, newest := &Admitted{control: c, who: who, change: Change{Action: "rerun"}}, (&job.Submission{Runs: old}).Newest()
	if again, a.Warnings, err = spec.Override(again, r.Set, r.Resume); err != nil {
		return client.JobList{}, err
	}
	if r.Upload != "" {
		again.Upload, again.Git = r.Upload, r.Git
	} else if err := c.keepUpload(newest); err != nil {
		return client.JobList{}, err
	}
	if r.Upload == "" && slices.ContainsFunc(old, func(run *job.Run) bool { return run.Spec.Upload != newest.Spec.Upload }) {
		a.Warnings = append(a.Warnings, fmt.Sprintf("the experiments of %s ran different code, and all now run that of #%d, which is the latest", r.JobID, newest.Experiment))
	}
	ofImages, err := chooseImages(&again, old, r.Image)
	if err != nil {
		return client.JobList{}, err
	}
	ofAdmission, err := c.admit(who, &again, &newest.Spec) // the rules may have changed since
	if err != nil {
		return client.JobList{}, err
	}

	a.Defined, a.runs = []job.Spec{again}, c.newRuns(again)
	for _, run := range a.runs {
		run.RerunOf = old[0].Submission
	}
	ofInputs := c.keepInputs(a.runs, newest)
	var ofResume []string
	if r.Resume {
		if ofResume, err = c.resumeFrom(a.runs, old); err != nil {
			return client.JobList{}, err
		}
	}
	a.Warnings = slices.Concat(a.Warnings, ofImages, ofAdmission, ofInputs, ofResume)
	return a.applyAndShow(request)
}

// keepUpload refuses to repeat a run whose upload has gone with its results.
func (c *Control) keepUpload(run *job.Run) error {
	if run.Spec.Upload == "" || c.config.Uploads.Keep(run.Spec.Upload, c.config.Now()) == nil {
		return nil
	}
	from := ""
	if git := run.Spec.Git; git != nil {
		from = "; it was made from commit " + git.Commit
	}
	return refusal.Conflict.Because("the code that was uploaded with run %s of %s is no longer kept, so give it again with rerun --upload%s", run.Submission, run.Spec.ID, from)
}

// chooseImages gives each role the image that was asked for, or else the very one that its tasks ran last, whatever its tag means now.
func chooseImages(again *job.Spec, old []*job.Run, asked string) (warnings []string, err error) {
	if asked != "" && !slices.ContainsFunc(again.Roles, func(role job.Role) bool { return role.Container != nil }) {
		return nil, refusal.Unsuitable.Because("run %s of %s had no image for --image to replace; give one to submit, with what tfmesos show prints", old[0].Submission, again.ID)
	} else if asked != "" {
		again.Definition = nil
	}
	again.Roles = slices.Clone(again.Roles)
	for i := range again.Roles {
		role := &again.Roles[i]
		if role.Container == nil {
			continue
		}
		role.Container = new(*role.Container)
		name, warning := role.Container.Image, ""
		switch last, digests, started := imagesOf(old, role.Name); {
		case asked != "":
			role.Container.Image = asked
		case last != "":
			role.Container.Image, role.Container.ForcePull = last, false
			if digests > 1 {
				warning = fmt.Sprintf("%s meant %d different images in run %s, and this run takes the last, %s; --image chooses another", name, digests, old[0].Submission, last)
			}
		case started && !strings.Contains(name, "sha256:"):
			warning = fmt.Sprintf("run %s has not recorded which image %s was, so this run takes whichever has that name now", old[0].Submission, name)
		}
		if warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

// imagesOf returns the digest that a role's attempts reported last, how many they reported, and whether any command of theirs started.
func imagesOf(runs []*job.Run, role string) (last string, digests int, started bool) {
	latest, seen := &job.Attempt{}, map[string]bool{}
	for _, run := range runs {
		for _, task := range run.Tasks {
			for _, a := range task.Attempts {
				if task.Role != role {
					break
				}
				if started = started || !a.StartedAt.IsZero(); a.ImageDigest == "" {
					continue
				}
				if seen[a.ImageDigest] = true; !a.LaunchedAt.Before(latest.LaunchedAt) {
					latest = a
				}
			}
		}
	}
	return latest.ImageDigest, len(seen), started
}

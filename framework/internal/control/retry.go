package control

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	jobspec "github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Retry names jobs and groups, as Find takes them. Its other fields are those of client.RetryOptions.
type Retry struct {
	IDs        []string
	Upload     string
	Git        *job.Git
	Downstream bool
}

// retrial works out what one Retry runs. It visits each job after those that it depends on.
type retrial struct {
	Retry
	*Admitted
	// chosen has the ids of the jobs that were asked for, and is true for those that were named by their own.
	chosen map[string]bool
	// sameCode has their uploads and their groups.
	sameCode map[string]bool
	// coming has, by job id, each submission that the retry makes or changes, as it will be.
	coming map[string]*job.Submission
}

// Retry runs again what did not succeed: a job as a new submission, a sweep's experiments in their places, and a service's replacement
// as another. With Downstream it goes on to what depends on them, and also runs whatever of all that has read an input which is out of date.
func (c *Control) Retry(who auth.Identity, retry Retry, request *job.Request) (client.JobList, error) {
	t := &retrial{
		Retry: retry, Admitted: &Admitted{control: c, who: who, change: Change{Action: "retry", Read: map[string]string{}}},
		chosen: map[string]bool{}, sameCode: map[string]bool{}, coming: map[string]*job.Submission{},
	}
	jobs, err := t.choose()
	if err != nil {
		return client.JobList{}, err
	}
	if retry.Downstream {
		jobs = append(jobs, t.dependants(jobs)...)
	}
	for _, j := range view.InOrder(jobs) {
		if err := t.visit(j); err != nil {
			return client.JobList{}, err
		}
	}
	if len(t.runs) == 0 {
		return client.JobList{}, t.nothingToRetry(jobs)
	}
	for _, j := range jobs {
		if id := j.Spec().ID; t.chosen[id] && t.coming[id] == nil && !retry.Downstream {
			t.Warnings = append(t.Warnings, t.nothingToRetry([]*view.Job{j}).Error())
		}
	}
	return t.applyAndShow(request)
}

func (t *retrial) choose() (jobs []*view.Job, err error) {
	for _, id := range t.IDs {
		found, isGroup, err := t.control.Find(t.control.Resolve(t.who, id, ""))
		if err == nil && !isGroup { // a group may have other users' jobs, which admission refuses if they would run
			err = t.who.CheckJob(auth.Change, found[0].Ownership())
		}
		if err != nil {
			return nil, err
		}
		for _, j := range found {
			spec := j.Spec()
			if _, known := t.chosen[spec.ID]; !known {
				jobs = append(jobs, j)
			}
			t.chosen[spec.ID], t.sameCode[path.Dir(spec.ID)] = t.chosen[spec.ID] || !isGroup, path.Dir(spec.ID) != "/"
			for _, run := range j.Runs {
				t.sameCode[run.Spec.Upload] = true
			}
		}
	}
	return jobs, nil
}

// dependants returns the other jobs that depend on these at any remove, and have the same owner or team as what they depend on.
func (t *retrial) dependants(jobs []*view.Job) (found []*view.Job) {
	readers := map[string][]*view.Job{}
	for _, j := range t.control.Records.Jobs() {
		for _, id := range j.Spec().Dependencies {
			if j.Spec().Pinned[id] == "" {
				readers[id] = append(readers[id], j)
			}
		}
	}
	seen := maps.Clone(t.chosen)
	for todo := slices.Clone(jobs); len(todo) > 0; todo = todo[1:] {
		for _, j := range readers[todo[0].Spec().ID] {
			if _, known := seen[j.Spec().ID]; !known && sameOwnerOrTeam(j.Spec(), todo[0].Spec()) && t.who.May(auth.Change, j.Ownership()) {
				seen[j.Spec().ID], found, todo = true, append(found, j), append(todo, j)
			}
		}
	}
	return found
}

func (t *retrial) nothingToRetry(jobs []*view.Job) error {
	what, state := "job "+jobs[0].Spec().ID, fmt.Sprintf("its state is %s, and ", jobs[0].State())
	if !t.chosen[jobs[0].Spec().ID] || len(jobs) > 1 {
		what, state = strings.Join(t.IDs, ", "), ""
	}
	stale := t.control.Records.Staleness()
	switch i := slices.IndexFunc(jobs, func(j *view.Job) bool { return len(stale.Of(j)) > 0 }); {
	case len(t.Warnings) > 0 && t.Downstream:
		return refusal.Conflict.Because("%s has nothing to retry: %s", what, t.Warnings[0])
	case t.Downstream:
		return refusal.Conflict.Because("%s has nothing to retry: nothing of it, or of what depends on it, has failed, was killed or has a new input", what)
	case i >= 0:
		return refusal.Conflict.Because("%s has nothing to retry: %snothing of it has failed or was killed; %s is stale, and --downstream runs that again",
			what, state, jobs[i].Spec().ID)
	}
	return refusal.Conflict.Because("%s has nothing to retry: %snothing of it has failed or was killed", what, state)
}

// latest returns a job's latest submission as the retry will leave it, or nil.
func (t *retrial) latest(jobID string) *job.Submission {
	if coming := t.coming[jobID]; coming != nil {
		return coming
	}
	if j, err := t.control.Records.Job(jobID, ""); err == nil {
		return &j.Submission
	}
	return nil
}

// visit adds the runs that one job needs, if any.
func (t *retrial) visit(j *view.Job) error {
	spec := j.Spec()
	_, chosen := t.chosen[spec.ID]
	outdated := t.Downstream && t.outdated(j)
	if j.CheckService() == nil {
		return t.visitService(j, outdated)
	}
	failed := slices.DeleteFunc(slices.Clone(j.Runs), func(run *job.Run) bool { return !run.Retriable() })
	switch newest := j.Newest(); {
	case !chosen && j.Failed() && !t.follows(newest): // it is left from some other time
		return nil
	case outdated && !j.Ended():
		t.Warnings = append(t.Warnings, fmt.Sprintf("job %s goes on with an input that is out of date; once it has ended, retry it with --downstream", spec.ID))
		return nil
	case outdated && t.blocked(j):
		return nil
	case outdated, len(failed) > 0 && spec.Sweep == nil:
		return t.again(j, jobspec.Of(j.Runs), newest, nil)
	}
	// Each experiment has the spec that it was last admitted with.
	bySpec := map[string][]*job.Run{}
	for _, run := range failed {
		bySpec[run.SpecOf] = append(bySpec[run.SpecOf], run)
	}
	for _, runs := range slices.SortedFunc(maps.Values(bySpec), func(a, b []*job.Run) int { return cmp.Compare(a[0].Seq, b[0].Seq) }) {
		if err := t.again(j, runs[0].Submitted(), runs[0], runs); err != nil {
			return err
		}
	}
	return nil
}

// visitService replaces a live service if its last replacement has failed, or if its input is out of date.
// In both cases it takes the definition that was last asked for.
func (t *retrial) visitService(j *view.Job, outdated bool) error {
	id, current := j.Spec().ID, j.Runs[0]
	_, chosen := t.chosen[id]
	wanted := cmp.Or(t.control.Records.Run(current.Service.FailedRun), current)
	failed := wanted != current && current.Service.FailedReplacement != "" && (chosen || t.follows(wanted))
	if !failed && (!outdated || t.blocked(j) || t.staysRolledBack(j)) {
		return nil
	}
	t.change.Deployment, t.change.Read[id] = cmp.Or(t.change.Deployment, t.control.config.NewID()), j.AppVersion()
	return t.again(j, wanted.Submitted(), wanted, nil)
}

// outdated reports whether the job has been given anything else than the retry will leave of its dependencies.
func (t *retrial) outdated(j *view.Job) bool {
	for i, id := range j.Spec().Dependencies {
		if latest := t.latest(id); latest != nil && j.Outdated(i, latest) {
			return true
		}
	}
	return false
}

// follows reports whether a run has an input that had failed too, or that is still its job's latest. One that was killed follows only a job that runs again.
func (t *retrial) follows(run *job.Run) bool {
	for i, id := range run.Spec.Dependencies {
		latest, err := t.control.Records.Job(id, "")
		if err == nil && latest.ID == run.After[i].Run && (run.State() != job.Killed || t.coming[id] != nil) {
			return true
		}
		if input, err := t.control.Records.Job(id, run.After[i].Run); err == nil && input.Failed() {
			return true
		}
	}
	return false
}

// blocked reports whether a new run of the job would fail at once, for a dependency that has failed and is not retried. It warns of that.
func (t *retrial) blocked(j *view.Job) bool {
	spec := j.Spec()
	for _, id := range spec.Dependencies {
		if latest := t.latest(id); latest != nil && latest.Failed() && !spec.AfterAny && spec.Pinned[id] == "" {
			t.Warnings = append(t.Warnings, fmt.Sprintf("job %s stays stale, since its dependency %s ended %s; retry that too", spec.ID, id, latest.State()))
			return true
		}
	}
	return false
}

// staysRolledBack reports whether a service is left with the old input that it was rolled back to, and warns of that. Only a new one replaces it, or a retry by its own id.
func (t *retrial) staysRolledBack(j *view.Job) bool {
	spec, current := j.Spec(), j.Runs[0]
	rolledBack := current.RerunOf != "" || current.Service.FailedRun != "" && current.Service.FailedReplacement == ""
	if !rolledBack || t.chosen[spec.ID] || slices.ContainsFunc(spec.Dependencies, func(id string) bool { return t.coming[id] != nil }) {
		return false
	}
	t.Warnings = append(t.Warnings, fmt.Sprintf("service %s stays as it was rolled back; to give it the latest input again, run tfmesos retry %[1]s --downstream", spec.ID))
	return true
}

// again admits a job anew, since the rules may have changed. It runs all of it, or else these experiments in their places.
// From is the run whose inputs it keeps, unless the retry goes downstream and nothing has read them.
func (t *retrial) again(j *view.Job, spec job.Spec, from *job.Run, experiments []*job.Run) (err error) {
	c := t.control
	if t.getsUpload(&spec) {
		spec.Upload, spec.Git = t.Upload, t.Git
	} else {
		err = c.keepUpload(from)
	}
	warnings, refused := c.admit(t.who, &spec, &from.Spec)
	if err = cmp.Or(refused, err); err != nil {
		return err
	}
	var runs []*job.Run
	if experiments == nil {
		runs = c.newRuns(spec)
		t.coming[spec.ID] = &job.Submission{ID: runs[0].ID, Runs: runs}
	} else {
		runs = c.retriedExperiments(spec, experiments)
		t.coming[spec.ID] = t.latest(spec.ID).With(runs)
	}
	for i, run := range runs {
		if experiments != nil {
			c.resumeAgain(run, experiments[i])
		} else if from.Service == nil || j.Ended() {
			c.resumeAgain(run, j.Runs[i])
		}
	}
	if !t.Downstream || experiments != nil && (j.Started() || !j.Ended()) {
		warnings = append(warnings, c.keepInputs(runs, c.withoutFailedInputs(from))...)
	}
	t.add(spec, runs, warnings)
	return nil
}

// getsUpload reports whether the new code is for a job. It is for those that were named, and
// for those with code of their own that are in a group with them or had the same.
func (t *retrial) getsUpload(spec *job.Spec) bool {
	named, chosen := t.chosen[spec.ID]
	return t.Upload != "" && (named || spec.Upload != "" && (chosen || t.sameCode[spec.Upload] || t.sameCode[path.Dir(spec.ID)]))
}

func (c *Control) retriedExperiments(spec job.Spec, failed []*job.Run) (runs []*job.Run) {
	for i, old := range failed {
		// The same folder: a dependant finds one for each experiment, and the experiment its checkpoints.
		runs = append(runs, &job.Run{
			ID: c.config.NewID(), Submission: old.Submission, Experiment: old.Experiment, Params: old.Params, Spec: spec,
			OutputDir: old.OutputDir, CopyOutputs: old.CopyOutputs,
		})
		runs[i].SpecOf = runs[0].ID
	}
	return runs
}

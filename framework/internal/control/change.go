package control

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Change is all that one request does to jobs and services. It is made whole or not at all.
type Change struct {
	// Action names the request in the audit log, where that does not follow from the rest.
	Action string
	// Deployment is the id under which services change. Without one, no live service is replaced, and killed tasks run again.
	Deployment string
	Define     []job.Spec
	// From holds, by job id, the run whose inputs a definition keeps. Any other reads the latest run of each dependency.
	From map[string]string
	// Restart replaces even a service whose definition is the same.
	Restart bool
	// RerunOf is the run that a service is rolled back to. Its inputs are meant to be old, and so need no warning.
	RerunOf string
	// Extend has a definition add to the latest run of its job only the experiments that it lacks.
	Extend bool
	// Scale holds the new number of instances, by job id.
	Scale  map[string]int
	Remove []string
	// KillTasks goes with none of the above.
	KillTasks []string
	// Groups are those to record, or with no version, to forget.
	Groups map[string]msg.Group
	// Read holds, by job id, the AppVersion on which the request was based. If one is out of date, the change is refused.
	Read map[string]string
}

// Admitted is a change that has passed admission, and only such a change can be made.
type Admitted struct {
	Warnings []string
	// Defined and Scaled are the jobs as they are to be.
	Defined, Scaled []job.Spec
	// Version is set by Apply, to the time of the deployment. It stays zero if no service had anything to do.
	Version time.Time

	control *Control
	who     auth.Identity
	change  Change
	runs    []*job.Run
	request *job.Request
}

// Admit checks a change against the operator's rules, and changes nothing.
func (c *Control) Admit(who auth.Identity, change Change) (*Admitted, error) {
	a := &Admitted{control: c, who: who, change: change}
	admit, namespaces := c.admitNew, c.newNamespaceCheck(who)
	if change.Deployment != "" {
		admit = func(who auth.Identity, spec *job.Spec) ([]string, error) {
			return c.admitUpdate(who, spec, c.Records.Run(change.From[spec.ID]))
		}
	}
	for _, spec := range change.Define {
		if latest, err := c.Records.Job(spec.ID, ""); err == nil && change.Extend && (change.Deployment == "" || !spec.IsService()) {
			if err := a.extend(latest, spec); err != nil {
				return nil, err
			}
			continue
		}
		warnings, err := admit(who, &spec)
		if err == nil {
			err = namespaces.check(&spec)
		}
		if err != nil {
			return nil, err
		}
		runs := c.newRuns(spec)
		if from := c.Records.Run(change.From[spec.ID]); from != nil {
			if ofInputs := c.keepInputs(runs, from); change.RerunOf == "" {
				warnings = append(warnings, ofInputs...)
			}
			runs[0].RerunOf = change.RerunOf
		}
		a.add(spec, runs, warnings)
	}
	for _, id := range slices.Sorted(maps.Keys(change.Scale)) {
		spec, err := c.admitScale(who, id, change.Scale[id])
		if err != nil {
			return nil, err
		}
		a.Scaled = append(a.Scaled, *spec)
	}
	for _, id := range slices.Sorted(maps.Keys(change.Groups)) {
		if err := c.checkGroupNamespace(who, id, a.Defined); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// add takes a job that has been admitted, with its new runs. Those of one job must be added in a row.
func (a *Admitted) add(spec job.Spec, runs []*job.Run, warnings []string) {
	if last := len(a.Defined) - 1; last < 0 || a.Defined[last].ID != spec.ID {
		a.Defined = append(a.Defined, spec)
	}
	for _, warning := range warnings {
		if len(runs) == 0 || runs[0].SpecOf == "" || !slices.Contains(a.Warnings, warning) { // a sweep may be admitted in parts
			a.Warnings = append(a.Warnings, warning)
		}
	}
	a.runs = append(a.runs, runs...)
}

// firsts returns one of the new runs for each spec.
func (a *Admitted) firsts() []*job.Run {
	return slices.CompactFunc(slices.Clone(a.runs), func(a, b *job.Run) bool { return a.Submission == b.Submission && a.SpecOf == b.SpecOf })
}

// Apply makes the change, and returns once it is stored.
func (a *Admitted) Apply() error {
	if len(a.runs) > 0 { // a kill must pass in any case
		if err := a.control.CanKeep(); err != nil {
			return err
		}
		release, err := a.control.admitResults(a.runs)
		if err != nil {
			return err
		}
		defer release()
	}
	outputs := a.control.config.Outputs
	if err := a.openInputs(); err != nil { // first, since some of their folders may be about to pass to new runs
		return err
	}
	made, err := outputs.Make(slices.Concat(a.runs, a.inLiveFolders()), a.control.teamAccounts)
	var unused []string
	if err == nil {
		err = a.control.update(a.who, func(s *scheduler.Scheduler, now time.Time) ([]audit.Record, error) {
			for _, run := range a.runs {
				if live := s.Job(run.Spec.ID); live != nil && live.CheckService() == nil { // it keeps the folder that it has
					unused = append(unused, run.OutputDir)
				}
			}
			records := a.records(s)
			err := a.apply(s, now)
			for i, record := range records {
				if latest := s.Job(record.Name); record.Kind == audit.Job && latest != nil { // a service that was only scaled keeps its run
					records[i].Run = latest.ID
				}
			}
			return records, err
		})
	}
	if err != nil {
		unused = a.notTaken(made)
		a.restoreFolders()
	}
	outputs.Remove(unused)
	return err
}

// notTaken leaves out the folders of the experiments that another request has added to a sweep meanwhile.
func (a *Admitted) notTaken(dirs []string) []string {
	taken := map[string]bool{}
	for _, run := range a.runs {
		if j, err := a.control.Records.Job(run.Spec.ID, ""); err == nil && j.ID == run.Submission && run.Experiment < len(j.Runs) {
			taken[run.OutputDir] = true
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return taken[dir] })
}

func (a *Admitted) apply(s *scheduler.Scheduler, now time.Time) error {
	if err := a.check(s); err != nil {
		return err
	}
	// After the check, only the first command can be refused.
	id := a.change.Deployment
	commands := []scheduler.Command{scheduler.Submit{Runs: a.runs, Deployment: id, Restart: a.change.Restart}}
	if len(a.change.KillTasks) > 0 {
		commands[0] = scheduler.KillTasks{TaskIDs: a.change.KillTasks, Deployment: id}
	}
	for _, spec := range a.Scaled {
		commands = append(commands, scheduler.Scale{JobID: spec.ID, Instances: spec.Roles[0].Instances, Deployment: id, Request: a.request})
	}
	for _, command := range append(commands, scheduler.Kill{JobIDs: a.change.Remove, Deployment: id}, scheduler.SetGroups(a.change.Groups)) {
		if err := s.Apply(now, command); err != nil {
			return err
		}
	}
	for jobID := range a.change.Read {
		if sub := s.Job(jobID); sub != nil && sub.Runs[0].Service != nil && sub.Runs[0].Service.Deployment.ID == id {
			a.Version = sub.Runs[0].Service.Deployment.At
		}
	}
	return nil
}

// check refuses what has become wrong since admission, and whatever could stop the change half way.
func (a *Admitted) check(s *scheduler.Scheduler) error {
	for _, id := range slices.Sorted(maps.Keys(a.change.Read)) {
		if s.Job(id).AppVersion() != a.change.Read[id] {
			return refusal.Conflict.Because("App '%s' has just been changed by another request; send this one again", id)
		}
		if err := a.control.checkJob(s, a.who, auth.Change, id); err != nil && a.change.Read[id] != "" {
			return err
		}
	}
	for _, run := range a.firsts() {
		if err := a.control.checkKeptInputs(a.who, run); err != nil {
			return err
		}
	}
	var specs []*job.Spec
	for _, run := range a.runs {
		specs = append(specs, &run.Spec)
	}
	for i, spec := range a.Scaled {
		live := s.Job(spec.ID)
		if live == nil {
			return job.NotFound(spec.ID)
		}
		if err := cmp.Or(live.CheckService(), a.control.checkJob(s, a.who, auth.Change, spec.ID)); err != nil {
			return err
		}
		if !live.Spec().SameTasks(&spec) { // so many were admitted only of the definition before
			return refusal.Conflict.Because("service %s has just been replaced; look at it, and scale it again", spec.ID)
		}
		if spec.TaskCount() > live.Spec().TaskCount() {
			specs = append(specs, &a.Scaled[i])
		}
	}
	return a.control.checkRoom(s, a.who, specs)
}

package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Target is a job. With a Submission, it is that one alone, and no later one under the same id.
type Target struct{ JobID, Submission string }

// changeable gives a target its submission's whole id, and returns that submission if it is its job's latest, or else nil.
// It refuses a user who may not change it.
func (c *Control) changeable(s *scheduler.Scheduler, who auth.Identity, target *Target) (*job.Submission, error) {
	j, err := c.Records.Job(target.JobID, target.Submission)
	if err != nil {
		return nil, err
	} else if j.Runs[0].Submission != j.ID {
		return nil, refusal.Invalid.Because("run %s is experiment %d of %s; leave out the run to mean the whole sweep, or stop that one with kill --experiment %[2]d",
			j.ID, j.Runs[0].Experiment, target.JobID)
	}
	latest := s.Job(target.JobID)
	if latest == nil { // it was pruned in this very commit
		return nil, job.NotFound(target.JobID)
	}
	if target.Submission != "" && j.ID != latest.ID {
		target.Submission = j.ID
		return nil, nil
	}
	target.Submission = latest.ID
	return latest, who.CheckJob(auth.Change, c.ownership(latest.Runs[0]))
}

// KillAll asks for jobs to be stopped: all of them, or none.
func (c *Control) KillAll(who auth.Identity, targets []Target) (client.JobList, error) {
	targets = slices.Clone(targets)
	err := c.update(who, func(s *scheduler.Scheduler, now time.Time) (records []audit.Record, _ error) {
		var kill scheduler.Kill
		for i := range targets {
			latest, err := c.changeable(s, who, &targets[i])
			if err != nil {
				return nil, err
			} else if latest == nil {
				continue
			}
			if kill.JobIDs = append(kill.JobIDs, targets[i].JobID); !latest.Ended() {
				records = append(records, c.jobRecord(s, "kill", targets[i].JobID, ""))
			}
		}
		return records, s.Apply(now, kill)
	})
	if err != nil {
		return client.JobList{}, err
	}
	c.awaitLists(targets)
	return c.showTargets(who, targets)
}

// KillExperiments asks for some experiments of a sweep to be stopped. The others go on.
func (c *Control) KillExperiments(who auth.Identity, target Target, indexes []int) (client.JobList, error) {
	err := c.update(who, func(s *scheduler.Scheduler, now time.Time) (records []audit.Record, _ error) {
		latest, err := c.changeable(s, who, &target)
		if err != nil || latest == nil {
			return nil, err
		} else if latest.Spec().Sweep == nil {
			return nil, refusal.Invalid.Because("job %s is no sweep; leave out the experiment to kill it", target.JobID)
		}
		var kill scheduler.KillRuns
		for _, index := range slices.Compact(slices.Sorted(slices.Values(indexes))) {
			if index < 0 || index >= len(latest.Runs) {
				return nil, refusal.NotFound.Because("job %s has no experiment %d; give one from 0 to %d", target.JobID, index, len(latest.Runs)-1)
			}
			if run := latest.Runs[index]; run.Result == nil {
				kill.RunIDs, records = append(kill.RunIDs, run.ID), append(records, c.jobRecord(s, "kill", target.JobID, fmt.Sprint("experiment ", index)))
			}
		}
		return records, s.Apply(now, kill)
	})
	if err != nil {
		return client.JobList{}, err
	}
	c.awaitLists([]Target{target})
	return c.showTargets(who, []Target{target})
}

func (c *Control) showTargets(who auth.Identity, targets []Target) (_ client.JobList, err error) {
	jobs := make([]*view.Job, len(targets))
	for i, target := range targets {
		if jobs[i], err = c.Records.Job(target.JobID, target.Submission); err != nil {
			return client.JobList{}, err
		}
	}
	return c.showChanged(who, jobs...), nil
}

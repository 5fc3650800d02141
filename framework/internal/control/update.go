package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// UpdateJobs defers, undefers or changes live jobs: all of them, or none.
func (c *Control) UpdateJobs(who auth.Identity, targets []Target, update client.JobUpdate) (client.JobList, error) {
	if err := checkUpdate(update); err != nil {
		return client.JobList{}, err
	}
	var changed []Target
	var skipped []string
	err := c.update(who, func(s *scheduler.Scheduler, now time.Time) (records []audit.Record, _ error) {
		var ids []string
		for _, target := range targets {
			switch err := c.admitUpdateOf(s, who, &target, update); {
			case err == nil:
				changed, ids = append(changed, target), append(ids, target.JobID)
			case update.IfPossible && errors.Is(err, refusal.Conflict):
				skipped = append(skipped, err.Error())
			default:
				return nil, err
			}
		}
		if update.Deferred != nil {
			action := map[bool]string{true: "defer", false: "undefer"}[*update.Deferred]
			for _, id := range ids {
				records = append(records, c.jobRecord(s, action, id, ""))
			}
			return records, s.Apply(now, scheduler.Defer{JobIDs: ids, Deferred: *update.Deferred})
		}
		for _, id := range ids {
			if err := s.Apply(now, scheduler.Update{JobID: id, Priority: update.Priority, TimeoutSeconds: update.TimeoutSeconds}); err != nil {
				return nil, err // admission has ruled this out
			}
			records = append(records, c.jobRecord(s, "update", id, describeUpdate(update)))
		}
		return records, nil
	})
	if err != nil {
		return client.JobList{}, err
	}
	list, err := c.showTargets(who, changed)
	list.Warnings = skipped
	return list, err
}

func checkUpdate(u client.JobUpdate) error {
	switch settings := u.Priority != nil || u.TimeoutSeconds != nil; {
	case settings == (u.Deferred != nil):
		return refusal.Invalid.Because(`give either "deferred", or one or both of "priority" and "timeoutSeconds"`)
	case u.Priority != nil && (*u.Priority < job.MinPriority || *u.Priority > job.MaxPriority):
		return refusal.Invalid.Because("the priority is %d; give one from %d to %d", *u.Priority, job.MinPriority, job.MaxPriority)
	case u.TimeoutSeconds != nil && (*u.TimeoutSeconds < 0 || *u.TimeoutSeconds > job.MaxTimeoutSeconds):
		return refusal.Invalid.Because("the timeout is %d seconds; give at most %d, or 0 for none", *u.TimeoutSeconds, job.MaxTimeoutSeconds)
	}
	return nil
}

// admitUpdateOf refuses an update of one job. A refusal for the job's state is a Conflict.
func (c *Control) admitUpdateOf(s *scheduler.Scheduler, who auth.Identity, target *Target, update client.JobUpdate) error {
	latest, err := c.changeable(s, who, target)
	switch {
	case err != nil:
		return err
	case latest == nil:
		return refusal.Conflict.Because("job %s has run again since its run %s; see tfmesos status %[1]s", target.JobID, target.Submission)
	case latest.Ended():
		return refusal.Conflict.Because("job %s has ended (%s); to run it again, use tfmesos rerun %[1]s", target.JobID, latest.State())
	case update.Deferred != nil && *update.Deferred:
		return s.CheckDefer(target.JobID)
	case update.Deferred != nil, who.Role == auth.Admin: // as in Slurm, an admin may pass a user's limits
		return nil
	}
	var owners []string
	for _, run := range latest.Runs {
		if owner := run.Spec.Owner; run.Result == nil && !slices.Contains(owners, owner) {
			owners, err = append(owners, owner), cmp.Or(err, c.checkLimits(target.JobID, owner, update))
		}
	}
	return err
}

// checkLimits looks only at what the update changes, since other limits may have been lowered since the job was admitted.
func (c *Control) checkLimits(jobID, owner string, update client.JobUpdate) error {
	asked := job.Spec{ID: jobID, Owner: owner, Roles: []job.Role{{}}, Priority: *cmp.Or(update.Priority, new(job.MinPriority))}
	if update.TimeoutSeconds != nil {
		asked.TimeoutSeconds = *update.TimeoutSeconds
	}
	err := c.Rules().Sharing.Admit(&asked)
	if err == nil && update.TimeoutSeconds != nil && asked.TimeoutSeconds != *update.TimeoutSeconds {
		err = refusal.Forbidden.Because("job %s must have a timeout; give one of at most %s", jobID, job.Seconds(asked.TimeoutSeconds))
	}
	return err
}

func describeUpdate(u client.JobUpdate) string {
	var parts []string
	if u.Priority != nil {
		parts = append(parts, fmt.Sprint("priority ", *u.Priority))
	}
	switch {
	case u.TimeoutSeconds == nil:
	case *u.TimeoutSeconds == 0:
		parts = append(parts, "no timeout")
	default:
		parts = append(parts, "timeout "+job.Seconds(*u.TimeoutSeconds).String())
	}
	return strings.Join(parts, ", ")
}

package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const defaultMaxQueuedTasks = 1_000_000

// admit is the one way in for a job. Stored is the job that it runs again or changes, or else spec itself.
// It keeps that one's owner, even if that is the operator, unless a member of its team takes it over.
func (c *Control) admit(who auth.Identity, spec, stored *job.Spec) (warnings []string, err error) {
	if err := cmp.Or(who.Check(auth.Submit), who.CheckJob(auth.Change, auth.Of(stored))); err != nil {
		return nil, err
	}
	subject := c.subject(who, stored)
	if spec.Owner = stored.Owner; !who.Owns(stored.Owner) {
		takeOver(who, spec)
		subject = c.subject(who, spec)
	}
	ofTeam, err := c.admitTeam(who, spec, stored)
	if err != nil {
		return nil, err
	} else if spec.Owner != stored.Owner {
		ofTeam = append(ofTeam, fmt.Sprintf("job %s was last run by %s, and now runs with your account and your secrets", spec.ID, cmp.Or(stored.Owner, "the operator")))
	}
	warnings, err = c.admitAs(who, subject, spec)
	return append(ofTeam, warnings...), err
}

// admitAs checks the operator's policy and the owner's limits, fits the job to the cluster, and gives it the subject's account and secrets.
func (c *Control) admitAs(who auth.Identity, subject policy.Subject, spec *job.Spec) (warnings []string, err error) {
	if err := c.Rules().Policy.Check(spec, subject); err != nil {
		return nil, refusal.Forbidden.Because("%v", err)
	}
	if err := c.Rules().Sharing.Admit(spec); err != nil {
		return nil, err
	}

	spec.Roles = slices.Clone(spec.Roles) // they may be a stored job's
	if c.config.Fit != nil {
		if warnings, err = c.config.Fit(spec); err != nil {
			return nil, refusal.Unsuitable.Because("%v", err)
		}
	}
	for i := range spec.Roles {
		if err := c.grant(&spec.Roles[i], subject); err != nil {
			return nil, refusal.Unsuitable.Because("job %s: %v", spec.ID, err)
		}
	}
	if err := cmp.Or(c.admitRequirements(spec), c.admitPinned(who, spec)); err != nil {
		return nil, err
	}
	more, err := c.checkLaunch(spec)
	return append(warnings, more...), err
}

// subject gives a job its owner's rights: it gains none from an admin who runs it again.
func (c *Control) subject(who auth.Identity, stored *job.Spec) policy.Subject {
	owner := stored.Owner
	subject := policy.Subject{User: owner, Admin: who.Role == auth.Admin, RunAs: who.RunAs}
	if owner != who.User {
		subject.Admin, subject.RunAs = c.config.Keyring.RightsOf(owner, stored.Roles[0].Account)
	}
	subject.OwnsOutput = func(folder string) bool {
		run := c.Records.Run(folder[strings.LastIndex(folder, ".")+1:])
		return run != nil && run.Spec.Owner == owner
	}
	return subject
}

// grant gives a role its account and its secrets.
func (c *Control) grant(role *job.Role, subject policy.Subject) (err error) {
	if account := cmp.Or(subject.RunAs, role.Account); account != nil {
		if err := policy.FixAccount(role, account); err != nil {
			return err
		}
	}
	role.Secrets = slices.Clone(role.Secrets)
	for i := range role.Secrets {
		secret := &role.Secrets[i]
		if secret.File, err = c.Rules().Secrets.Find(subject.User, secret.Source); err == nil {
			_, err = c.Rules().Secrets.Value(secret.File, secret.Variable != "")
		}
		if err != nil {
			return fmt.Errorf("secrets: %w", err)
		}
	}
	return nil
}

// admitNew admits a job as its sender's own.
func (c *Control) admitNew(who auth.Identity, spec *job.Spec) (warnings []string, err error) {
	spec.Owner = who.User
	return c.admit(who, spec, spec)
}

// admitUpdate admits a job that may replace a live service. From, if not nil, is the run whose definition it has or builds on.
// That run may be another user's than the live one, or from before the service was its team's.
func (c *Control) admitUpdate(who auth.Identity, spec *job.Spec, from *job.Run) (warnings []string, err error) {
	if spec.Upload != "" && errors.Is(c.config.Uploads.Keep(spec.Upload, c.config.Now()), upload.ErrUnknown) {
		return nil, refusal.Conflict.Because("the code that was uploaded with job %s is no longer kept; submit it again with --replace", spec.ID)
	}
	if live, err := c.service(spec.ID); err == nil {
		if err := who.CheckJob(auth.Change, live.Ownership()); err != nil {
			return nil, err
		}
		return c.admit(who, spec, &cmp.Or(from, live.Runs[0]).Spec)
	}
	spec.Owner = cmp.Or(spec.Owner, who.User) // it has one if it was read from a service that has stopped since
	return c.admit(who, spec, spec)
}

// service returns a service that can be changed, or says why the job is none.
func (c *Control) service(jobID string) (*view.Job, error) {
	j, err := c.Records.Job(jobID, "")
	if err != nil {
		return nil, err
	}
	return j, j.CheckService()
}

// admitScale returns a service's spec with so many instances, if it may have them.
func (c *Control) admitScale(who auth.Identity, jobID string, instances int) (*job.Spec, error) {
	live, err := c.service(jobID)
	if err != nil {
		return nil, err
	}
	stored := live.Spec()
	if err := cmp.Or(who.Check(auth.Submit), who.CheckJob(auth.Change, auth.Of(stored))); err != nil {
		return nil, err
	}
	if instances < 0 || instances > job.MaxInstances {
		return nil, refusal.Unsuitable.Because("instances must be from 0 to %d", job.MaxInstances)
	}
	scaled := stored.WithInstances(instances)
	if instances <= stored.Roles[0].Instances { // a policy that has changed since must not stand in the way
		return &scaled, nil
	}
	admitted := live.Runs[0].Submitted().WithInstances(instances)
	if _, err := c.admitAs(who, c.subject(who, stored), &admitted); err != nil { // it stays its owner's
		return nil, err
	}
	// New instances are launched from the stored spec.
	if fixed, has := admitted.Roles[0].Account, stored.Roles[0].Account; fixed != nil && (has == nil || *has != *fixed) {
		return nil, refusal.Conflict.Because("the jobs of %s now run as %s, and service %s does not; restart it, and then scale it",
			stored.Owner, fixed.IDs, jobID)
	}
	return &scaled, nil
}

// checkJob refuses a user who lacks a right to a job's latest run. It runs in the turn of the
// change itself, since the id of a job that has ended can pass to another user.
func (c *Control) checkJob(s *scheduler.Scheduler, who auth.Identity, right auth.Right, jobID string) error {
	if sub := s.Job(jobID); sub != nil {
		return who.CheckJob(right, c.ownership(sub.Runs[0]))
	}
	return nil
}

// checkRoom refuses a job that takes the id or the output of another user's, or that
// would make the queue too long. It takes the spec of each new run and each scaled service.
func (c *Control) checkRoom(s *scheduler.Scheduler, who auth.Identity, specs []*job.Spec) error {
	tasks := 0
	for i, spec := range specs {
		tasks += spec.TaskCount()
		if i > 0 && specs[i-1].ID == spec.ID {
			continue // another experiment
		}
		old := s.Job(spec.ID)
		if err := c.checkJob(s, who, auth.Change, spec.ID); err != nil && (!c.inOwnNamespace(who, spec.ID) || !old.Ended()) {
			return err // a user can take back any id under their name
		}
		if old != nil && spec.Sweep == nil && !old.Ended() {
			tasks -= old.Spec().TaskCount()
		}
		for _, id := range spec.Dependencies {
			if err := c.checkJob(s, who, auth.Results, id); err != nil && spec.Pinned[id] == "" { // the rights to a run never change
				return cannotRead(spec, err)
			}
		}
	}
	if live, limit := s.LiveTasks(), cmp.Or(c.Rules().MaxQueuedTasks, defaultMaxQueuedTasks); tasks > 0 && live+tasks > limit {
		return refusal.QueueFull.Because("the queue is full: %d tasks wait or run, these would add %d, and the server takes %d; "+
			`submit when some have ended, or have the operator raise "maxQueuedTasks"`, live, tasks, limit)
	}
	return nil
}

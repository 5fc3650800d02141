package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Admit is the one way in for a job: it sets the owner and the account, applies the operator's
// policy, finds the job's secrets, and fits it to the cluster. ToError gives a refusal's status.
// It may use the engine, so call it outside Update, and CheckRoom inside.
func (s *Server) Admit(who auth.Identity, spec *job.Spec) (warnings []string, err error) {
	spec.Owner = cmp.Or(spec.Owner, who.User)
	return s.readmit(who, spec, spec)
}

// readmit is Admit for a job that runs a stored one again or changes it, and so keeps
// its owner, even if that is the operator. What it shares with the stored one is left alone.
func (s *Server) readmit(who auth.Identity, spec, stored *job.Spec) (warnings []string, err error) {
	if err := cmp.Or(who.Check(auth.Submit), who.CheckOwner(stored.ID, stored.Owner)); err != nil {
		return nil, err
	}
	spec.Owner = stored.Owner
	subject := s.subject(who, stored)
	if err := s.Policy.Check(spec, subject); err != nil {
		return nil, failure(http.StatusForbidden, "%v", err)
	}

	spec.Roles = slices.Clone(spec.Roles)
	if s.Fit != nil {
		if warnings, err = s.Fit(spec); err != nil {
			return nil, failure(http.StatusUnprocessableEntity, "%v", err)
		}
	}
	for i := range spec.Roles {
		if err := s.grant(&spec.Roles[i], subject); err != nil {
			return nil, failure(http.StatusUnprocessableEntity, "job %s: %v", spec.ID, err)
		}
	}
	return warnings, nil
}

// subject gives a job its owner's rights: it gains none from an admin who runs it again.
func (s *Server) subject(who auth.Identity, stored *job.Spec) policy.Subject {
	owner := stored.Owner
	subject := policy.Subject{User: owner, Admin: who.Role == auth.Admin, RunAs: who.RunAs}
	if owner != who.User {
		// The owner's tokens may all have been revoked.
		subject.Admin, subject.RunAs = owner == "", cmp.Or(s.Keyring.AccountOf(owner), stored.Roles[0].Account)
	}
	subject.OwnsOutput = func(folder string) (owns bool) {
		_ = s.Engine.View(func(sched *scheduler.Scheduler) error { // if it has stopped, the submission fails anyway
			spec := sched.SpecOfRun(folder[strings.LastIndex(folder, ".")+1:])
			owns = spec != nil && spec.Owner == owner
			return nil
		})
		return owns
	}
	return subject
}

// grant gives a role its account and its secrets.
func (s *Server) grant(role *job.Role, subject policy.Subject) (err error) {
	if account := cmp.Or(subject.RunAs, role.Account); account != nil {
		if err := policy.FixAccount(role, account); err != nil {
			return err
		}
	}
	role.Secrets = slices.Clone(role.Secrets)
	for i := range role.Secrets {
		secret := &role.Secrets[i]
		if secret.File, err = s.Secrets.Find(subject.User, secret.Source); err == nil {
			_, err = s.Secrets.Value(secret.File, secret.Variable != "")
		}
		if err != nil {
			return fmt.Errorf("secrets: %w", err)
		}
	}
	return nil
}

// CheckRoom refuses a job that takes the id or the output of another user's, or that would make the queue
// too long. Call it within the Engine.Update that submits or replaces jobs, with the spec of each new run.
func (s *Server) CheckRoom(sched *scheduler.Scheduler, who auth.Identity, specs ...*job.Spec) error {
	tasks := 0
	for i, spec := range specs {
		tasks += instances(spec)
		if i > 0 && specs[i-1].ID == spec.ID {
			continue // another experiment
		}
		if old, err := sched.Job(spec.ID, ""); err == nil {
			if err := who.CheckOwner(spec.ID, old.Spec().Owner); err != nil {
				return err
			}
			if spec.Sweep == nil && !sched.Ended(old) {
				tasks -= instances(old.Spec())
			}
		}
		for _, id := range spec.Dependencies {
			if other, err := sched.Job(id, ""); err == nil {
				if err := who.CheckOwner(id, other.Spec().Owner); err != nil {
					return fmt.Errorf("job %s would get the output of one that it depends on: %w", spec.ID, err)
				}
			}
		}
	}
	return s.backlog.add(sched, tasks, cmp.Or(s.MaxQueuedTasks, defaultMaxQueuedTasks))
}

func instances(spec *job.Spec) (tasks int) {
	for i := range spec.Roles {
		tasks += spec.Roles[i].Instances
	}
	return tasks
}

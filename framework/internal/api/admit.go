package api

import (
	"net/http"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Admit is the one way in for a job: it sets the owner and the account, applies the
// operator's policy, and fits the job to the cluster. ToError gives a refusal's status.
//
// A copy of a stored spec, to be run again or changed, keeps its owner, and what it
// shares with the stored one is left alone. Admit may use the engine, so call it
// outside Update, and CheckRoom inside.
func (s *Server) Admit(who auth.Identity, spec *job.Spec) (warnings []string, err error) {
	if err := who.Check(auth.Submit); err != nil {
		return nil, err
	}
	if spec.Owner == "" {
		spec.Owner = who.User
	} else if err := who.CheckOwner(spec.ID, spec.Owner); err != nil {
		return nil, err
	}
	spec.Roles = slices.Clone(spec.Roles)
	if s.Fit != nil {
		if warnings, err = s.Fit(spec); err != nil {
			return nil, failure(http.StatusUnprocessableEntity, "%v", err)
		}
	}
	return warnings, nil
}

// CheckRoom refuses a job whose id is that of another user's. Call it
// within the Engine.Update that submits or replaces the job.
func (s *Server) CheckRoom(sched *scheduler.Scheduler, who auth.Identity, specs ...*job.Spec) error {
	for _, spec := range specs {
		if old, err := sched.Job(spec.ID, ""); err == nil {
			if err := who.CheckOwner(spec.ID, old.Spec().Owner); err != nil {
				return err
			}
		}
	}
	return nil
}

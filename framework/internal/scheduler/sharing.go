package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// ErrOverLimit is wrapped by the error for a job that asks for more than its owner may have.
var ErrOverLimit = errors.New("over a limit")

// Sharing says how users share the cluster. With the zero value they are equal, and have no limits.
type Sharing struct {
	// Default is for each user who is not under Users.
	Default Share
	Users   map[string]Share
	Teams   []Team
}

// Share is what one user gets.
type Share struct {
	// Weight is relative to other users'. 0 stands for 1.
	Weight float64
	Limits
}

// Team has limits of its own, which its members' jobs must meet too.
type Team struct {
	Name    string
	Members []string
	Limits
}

// Limits are the most that a user or a team may have. A nil GPUs or Priority is no limit, and so is a TimeoutSeconds of 0.
type Limits struct {
	// GPUs is for all their jobs together.
	GPUs, Priority *int
	// TimeoutSeconds also becomes the timeout of a job that has none.
	TimeoutSeconds int
}

// account counts the GPUs of a user or a team.
type account struct {
	name string // for messages
	Share
	// payers are a user's own account and those of their teams.
	payers []*account
	// gpus are those of live attempts, and promised those that the walk through the queue has set aside so far.
	gpus, promised int
	// endless is the part of gpus that services have for good.
	endless    int
	lastLaunch int // in Scheduler.launches
}

// account returns a user's.
func (s *Scheduler) account(user string) *account {
	share, listed := s.config.Sharing.Users[user]
	if !listed {
		share = s.config.Sharing.Default
	}
	own := s.openAccount("user "+cmp.Or(user, "(unnamed)"), share)
	if own.payers == nil {
		own.payers = []*account{own}
		for _, team := range s.config.Sharing.Teams {
			if slices.Contains(team.Members, user) {
				own.payers = append(own.payers, s.openAccount("team "+team.Name, Share{Limits: team.Limits}))
			}
		}
	}
	return own
}

func (s *Scheduler) openAccount(name string, share Share) *account {
	if s.accounts[name] == nil {
		s.accounts[name] = &account{name: name, Share: share}
	}
	return s.accounts[name]
}

func (a *account) share() float64 { return float64(a.gpus+a.promised) / cmp.Or(a.Weight, 1) }

func (a *account) charge(r *run, gpus int) {
	for _, payer := range a.payers {
		if payer.gpus += gpus; r.endless() {
			payer.endless += gpus
		}
	}
}

// setCharged has an attempt count against its owner's share and limits, or not. One that was abandoned
// does not: its agent may never return, and its own replacement would then wait for ever.
func (s *Scheduler) setCharged(a *attempt, charged bool) {
	switch owner := s.account(a.run.Spec.Owner); {
	case charged && !a.charged:
		owner.charge(a.run, a.size.GPUs)
	case a.charged && !charged:
		owner.charge(a.run, -a.size.GPUs)
	}
	a.charged = charged
}

func (a *account) promise(gpus int) {
	for _, payer := range a.payers {
		payer.promised += gpus
	}
}

func (a *account) forgetPromises() {
	for _, payer := range a.payers {
		payer.promised = 0
	}
}

// limitedBy returns the account that has no room for so many more GPUs, or nil.
func (a *account) limitedBy(gpus int) *account {
	for _, payer := range a.payers {
		if gpus > 0 && payer.GPUs != nil && payer.gpus+payer.promised+gpus > *payer.GPUs {
			return payer
		}
	}
	return nil
}

// awaitLimit keeps the rest of a limit for the run that has met it, or smaller jobs would
// keep the account at its limit for ever. Nothing is kept for one that could never start.
func (s *Scheduler) awaitLimit(r *run) {
	const judgeEvery = time.Minute // since it takes a look at every agent
	l, gpus := r.line, gpusAtOnce(&r.Spec)
	by := l.limitedBy
	if by.endless+gpus > *by.GPUs {
		return
	}
	if by.gpus+by.promised < *by.GPUs && s.surveyed && s.waited(r) >= judgeEvery && s.now.Sub(l.judgedAt) >= judgeEvery {
		l.hopeless, l.judgedAt = s.whyNever(r) != "", s.now
	}
	if !l.hopeless {
		by.promised += gpus
	}
}

// gpusAtOnce returns how many GPUs a job needs to start anything: a task's, or the whole gang's.
func gpusAtOnce(spec *job.Spec) int {
	if !spec.Gang {
		return spec.Roles[0].GPUs
	}
	gpus := 0
	for i := range spec.Roles {
		gpus += spec.Roles[i].GPUs * spec.Roles[i].Instances
	}
	return gpus
}

// applyLimits refuses a job that its owner's limits could never allow, and gives it their timeout if it has none.
func (s *Scheduler) applyLimits(spec *job.Spec) error {
	timeout := spec.TimeoutSeconds
	for _, payer := range s.account(spec.Owner).payers {
		over := func(field string, asked, limit any) error {
			return refuse(ErrOverLimit, "job %s: %s is %v, and the server allows %s at most %v; ask for less, or ask the operator to change \"sharing\" in its config file",
				spec.ID, field, asked, payer.name, limit)
		}
		switch limit := payer.TimeoutSeconds; {
		case payer.GPUs != nil && gpusAtOnce(spec) > *payer.GPUs:
			return over("gpus, for what must start together,", gpusAtOnce(spec), *payer.GPUs)
		case payer.Priority != nil && spec.Priority > *payer.Priority:
			return over("tfmesos.priority", spec.Priority, *payer.Priority)
		case limit > 0 && spec.TimeoutSeconds > limit:
			return over("tfmesos.timeout", seconds(spec.TimeoutSeconds), seconds(limit))
		case limit > 0:
			timeout = min(cmp.Or(timeout, limit), limit)
		}
	}
	spec.TimeoutSeconds = timeout
	return nil
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }

// whyLimited says which limit a waiting run has met, or returns "".
func (s *Scheduler) whyLimited(r *run) string {
	const uses = "%s is using %d of the %d GPUs that the server allows, and "
	gpus := gpusAtOnce(&r.Spec)
	if by := s.account(r.Spec.Owner).limitedBy(gpus); by != nil {
		return fmt.Sprintf(uses+"this needs %d more", by.name, by.gpus, *by.GPUs, gpus)
	}
	if r.line != nil && r.line.limitedBy != nil && len(s.heldFor(r)) == 0 {
		by := r.line.limitedBy
		return fmt.Sprintf(uses+"a job that is ahead waits for the rest", by.name, by.gpus, *by.GPUs)
	}
	return ""
}

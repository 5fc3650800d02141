package state

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// This file keeps the users' accounts in step with their attempts.
//
// An attempt counts from its launch to its end. So past use is the stored figures plus what the
// attempts on record have had since, and a crash loses none. The figures are stored anew only when that sum would be wrong.
//
// The stored figures' time never goes back, so no attempt is counted twice. While the clock is behind that time,
// the attempts' records add nothing to the sum, and so the figures are stored with each change of a task, and each minute.

// SetTime gives the time of the changes that follow.
func (s *State) SetTime(now time.Time) {
	now = now.Round(0) // the records have only the wall clock
	if now.Before(s.accounts.Now) || s.clockIsBehind() && !now.Before(s.latestTime) {
		s.accounts.SkipTo(now) // the clock has been set back, or set right again
		s.pastUseDue = true
	}
	s.accounts.Now = now
	s.noteTime(now)
}

func (s *State) noteTime(at time.Time) {
	if at.After(s.latestTime) {
		s.latestTime = at
	}
}

func (s *State) clockIsBehind() bool { return s.accounts.Now.Before(s.latestTime) }

// Reconfigure puts other weights, limits and teams in force.
func (s *State) Reconfigure(shares sharing.Config) {
	s.accounts.Configure(shares)
	s.pastUseDue = true // the half-life may have changed
}

// Quotas returns those of all users and teams.
func (s *State) Quotas(now time.Time) []sharing.Quota { return s.accounts.Quotas(now) }

// CopyAccounts returns a copy of all of them, which may be changed.
func (s *State) CopyAccounts() *sharing.Accounts { return s.accounts.Copy() }

// AtOnce returns what the run needs of its owner's limits to launch anything.
func (r *Run) AtOnce() sharing.Amount {
	if r.OnlyHelpersWait() {
		return sharing.AmountOfAll(r.RolesAtOnce())
	}
	return sharing.AtOnce(&r.Spec)
}

// Charged reports whether the attempt counts as its owner's use. One that was abandoned
// does not: its agent may never return, and its own replacement would then wait for ever.
func (a *Attempt) Charged() bool { return a.entry != nil && !a.Unconfirmed }

// charge adds an attempt to its owner's use, or with a sign of -1 takes it off.
func (a *Attempt) charge(sign int) {
	if a.Charged() {
		a.Run.Account.Charge(sharing.AmountOf(a.Role()).Times(sign), a.Run.Permanent())
	}
}

// replay is charge for a stored attempt.
func (a *Attempt) replay() {
	a.Run.state.noteTime(a.LaunchedAt)
	a.Run.state.noteTime(a.EndedAt)
	if a.Charged() {
		a.Run.Account.Replay(sharing.AmountOf(a.Role()), a.Run.Permanent(), a.LaunchedAt, time.Time{})
	} else if a.EndedAt.After(a.Run.state.pastUseAt) {
		a.Run.Account.Replay(sharing.AmountOf(a.Role()), false, a.LaunchedAt, a.EndedAt)
	}
}

// dropAttempt forgets an attempt that is closed, and has its use stored if that has not been.
func (s *State) dropAttempt(a *job.Attempt) {
	delete(s.attempts, a.ID)
	s.pastUseDue = s.pastUseDue || a.EndedAt.IsZero() || a.EndedAt.After(s.pastUseAt)
}

// flushPastUse adds the figures to the changes, if they are due.
func (s *State) flushPastUse() {
	now := s.accounts.Now
	if s.pastUseDue || s.clockIsBehind() && (len(s.changes.Tasks) > 0 || now.Sub(s.pastUseFlushedAt) >= time.Minute) {
		past := s.accounts.PastUse()
		past.At = s.latestTime
		s.changes.PastUse, s.pastUseAt, s.pastUseFlushedAt, s.pastUseDue = &past, past.At, now, false
	}
}

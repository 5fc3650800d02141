package scheduler

import (
	"fmt"
	"time"
)

// setCharged has an attempt count against its owner's share and limits, or not. One that was abandoned
// does not: its agent may never return, and its own replacement would then wait for ever.
func (s *Scheduler) setCharged(a *attempt, charged bool) {
	switch owner := s.accounts.Of(a.run.Spec.Owner); {
	case charged && !a.charged:
		owner.Charge(a.size.GPUs, a.run.endless())
	case a.charged && !charged:
		owner.Charge(-a.size.GPUs, a.run.endless())
	}
	a.charged = charged
}

// awaitLimit keeps the rest of a limit for the run that has met it, or smaller jobs would
// keep the account at its limit for ever. Nothing is kept for one that could never start.
func (s *Scheduler) awaitLimit(r *run) {
	const judgeEvery = time.Minute // since it takes a look at every agent
	l, gpus := r.line, r.Spec.GPUsAtOnce()
	by := l.limitedBy
	if by.Permanent+gpus > *by.GPUs {
		return
	}
	if by.Used+by.Reserved < *by.GPUs && s.surveyed && s.waited(r) >= judgeEvery && s.now.Sub(l.judgedAt) >= judgeEvery {
		l.hopeless, l.judgedAt = s.whyNever(r) != "", s.now
	}
	if !l.hopeless {
		by.Reserved += gpus
	}
}

// whyLimited says which limit a waiting run has met, or returns "".
func (s *Scheduler) whyLimited(r *run) string {
	const uses = "%s is using %d of the %d GPUs that the server allows, and "
	gpus := r.Spec.GPUsAtOnce()
	if by := s.accounts.Of(r.Spec.Owner).LimitedBy(gpus); by != nil {
		return fmt.Sprintf(uses+"this needs %d more", by.Name, by.Used, *by.GPUs, gpus)
	}
	if r.line != nil && r.line.limitedBy != nil && len(s.heldFor(r)) == 0 {
		by := r.line.limitedBy
		return fmt.Sprintf(uses+"a job that is ahead waits for the rest", by.Name, by.Used, *by.GPUs)
	}
	return ""
}

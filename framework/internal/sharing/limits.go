package sharing

import "github.com/tfmesos/tfmesos/framework/internal/placement"

// Limits are the most that a user or a team may have. A nil field is no limit, and so is a TimeoutSeconds of 0.
type Limits struct {
	// GPUs, CPUs and Mem, which is in MiB, are for all their tasks together.
	GPUs      *int
	CPUs, Mem *float64
	Priority  *int
	// TimeoutSeconds also becomes the timeout of a job that has none.
	TimeoutSeconds int
}

// Of returns the limit on a resource, if there is one.
func (l *Limits) Of(r Resource) (limit placement.Milli, limited bool) {
	switch {
	case r == GPUs && l.GPUs != nil:
		return placement.Milli(*l.GPUs) * one, true
	case r == CPUs && l.CPUs != nil:
		return placement.ToMilli(*l.CPUs), true
	case r == Mem && l.Mem != nil:
		return placement.ToMilli(*l.Mem), true
	}
	return 0, false
}

// exceeded reports whether the limit on a resource has no room for need beside used. What needs none of it always has room.
func (l *Limits) exceeded(r Resource, used, need *Amount) bool {
	limit, limited := l.Of(r)
	return limited && need.of[r] > 0 && used.of[r]+need.of[r] > limit
}

// Limit is one account's limit on one resource. The zero value is none.
type Limit struct {
	Account  *Account
	Resource Resource
}

// Found reports whether it is a limit.
func (l Limit) Found() bool { return l.Account != nil }

// Most returns what the limit allows.
func (l Limit) Most() placement.Milli {
	most, _ := l.Account.Of(l.Resource)
	return most
}

// Used returns what the account's tasks have of it.
func (l Limit) Used() placement.Milli { return l.Account.Used.Of(l.Resource) }

// LimitBeside returns the first limit, of a user's own and their teams', that has no room for need beside what used gives for its account.
func (a *Account) LimitBeside(need Amount, used func(*Account) Amount) Limit {
	for _, account := range a.charged {
		if account.GPUs == nil && account.CPUs == nil && account.Mem == nil {
			continue
		}
		beside := used(account)
		for r := range resources {
			if account.exceeded(r, &beside, &need) {
				return Limit{account, r}
			}
		}
	}
	return Limit{}
}

// LimitNow returns a limit that has no room for need beside what is in use and what is reserved.
func (a *Account) LimitNow(need Amount) Limit {
	return a.LimitBeside(need, func(account *Account) Amount { return account.Used.Plus(account.reserved) })
}

// LimitBesideServices returns a limit that has no room for need until a service is stopped.
func (a *Account) LimitBesideServices(need Amount) Limit {
	return a.LimitBeside(need, func(account *Account) Amount { return account.permanent })
}

// LimitIfIdle returns a limit that is less than need.
func (a *Account) LimitIfIdle(need Amount) Limit {
	return a.LimitBeside(need, func(*Account) Amount { return Amount{} })
}

// WaitsBehindAnother reports whether need counts against a limit that an earlier job of the present cycle waits for.
func (a *Account) WaitsBehindAnother(need Amount) bool {
	for _, account := range a.charged {
		for r := range resources {
			if need.of[r] > 0 && account.exceeded(r, &account.Used, &account.reserved) {
				return true
			}
		}
	}
	return false
}

// ReserveLimits keeps need of every limit of a user and their teams, until ClearReserved. That includes the limits that
// have room now, or other jobs would fill each in turn. It does not count towards the fair share.
func (a *Account) ReserveLimits(need Amount) {
	for r := range resources {
		// What the user's own tasks must give back first, they give back to the teams too.
		ofTeams := need.of[r]
		if most, limited := a.Of(r); limited {
			ofTeams = min(ofTeams, max(most-a.Used.of[r]-a.reserved.of[r], 0))
		}
		a.reserved.of[r] += need.of[r]
		for _, team := range a.charged[1:] {
			team.reserved.of[r] += ofTeams
		}
	}
}

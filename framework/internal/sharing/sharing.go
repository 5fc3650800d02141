// Package sharing says how users share the cluster: their weights, their limits, and what counts against those.
package sharing

import (
	"cmp"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Config is the operator's. With the zero value users are equal, and have no limits.
type Config struct {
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

// accountsOf returns new accounts for a user, and then for each of the user's teams.
func (c Config) accountsOf(user string) []*Account {
	share, listed := c.Users[user]
	if !listed {
		share = c.Default
	}
	accounts := []*Account{{Name: "user " + cmp.Or(user, "(unnamed)"), Share: share}}
	for _, team := range c.Teams {
		if slices.Contains(team.Members, user) {
			accounts = append(accounts, &Account{Name: "team " + team.Name, Share: Share{Limits: team.Limits}})
		}
	}
	return accounts
}

// Admit refuses a job that its owner's limits could never allow, and gives it their timeout if it has none.
func (c Config) Admit(spec *job.Spec) error {
	timeout := spec.TimeoutSeconds
	for _, account := range c.accountsOf(spec.Owner) {
		over := func(field string, asked, limit any) error {
			return refusal.Forbidden.Because("job %s: %s is %v, and the server allows %s at most %v; "+
				`ask for less, or ask the operator to change "sharing" in its config file`, spec.ID, field, asked, account.Name, limit)
		}
		switch limit := account.TimeoutSeconds; {
		case account.GPUs != nil && spec.GPUsAtOnce() > *account.GPUs:
			return over("gpus, for what must start together,", spec.GPUsAtOnce(), *account.GPUs)
		case account.Priority != nil && spec.Priority > *account.Priority:
			return over("tfmesos.priority", spec.Priority, *account.Priority)
		case limit > 0 && spec.TimeoutSeconds > limit:
			return over("tfmesos.timeout", job.Seconds(spec.TimeoutSeconds), job.Seconds(limit))
		case limit > 0:
			timeout = min(cmp.Or(timeout, limit), limit)
		}
	}
	spec.TimeoutSeconds = timeout
	return nil
}

// Package sharing says how users share the cluster: their weights, their limits, and their present and past use.
package sharing

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Config is the operator's. With the zero value users are equal, and have no limits.
type Config struct {
	// Default is for each user who is not under Users.
	Default Share
	Users   map[string]Share
	Teams   []Team
	// HalfLife is the time after which past use counts half. 0 stands for DefaultHalfLife.
	HalfLife time.Duration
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

func (c Config) shareOf(user string) Share {
	if share, listed := c.Users[user]; listed {
		return share
	}
	return c.Default
}

// InTeam reports whether there is such a team, and the user is a member of it.
func (c Config) InTeam(user, team string) bool {
	return slices.ContainsFunc(c.Teams, func(t Team) bool { return t.Name == team && slices.Contains(t.Members, user) })
}

// TeamsOf returns the names of a user's teams, in the order of the config.
func (c Config) TeamsOf(user string) (names []string) {
	for _, team := range c.Teams {
		if slices.Contains(team.Members, user) {
			names = append(names, team.Name)
		}
	}
	return names
}

// Admit refuses a job that its owner's limits could never allow, and gives it their timeout if it has none.
func (c Config) Admit(spec *job.Spec) error {
	over := func(account *Account, field string, asked, limit any) error {
		return refusal.Forbidden.Because("job %s: %s is %v, and the server allows %s at most %v; "+
			`ask for less, or ask the operator to change "sharing" in its config file`, spec.ID, field, asked, account.Name, limit)
	}
	owner, need, timeout := NewAccounts(c, msg.PastUse{}).Of(spec.Owner), AtOnce(spec), spec.TimeoutSeconds
	if limit := owner.LimitIfIdle(need); limit.Found() {
		return over(limit.Account, limit.Resource.Key()+", for what must start together,", need.Of(limit.Resource), limit.Most())
	}
	for _, account := range owner.charged {
		switch limit := account.TimeoutSeconds; {
		case account.Priority != nil && spec.Priority > *account.Priority:
			return over(account, "tfmesos.priority", spec.Priority, *account.Priority)
		case limit > 0 && spec.TimeoutSeconds > limit:
			return over(account, "tfmesos.timeout", job.Seconds(spec.TimeoutSeconds), job.Seconds(limit))
		case limit > 0:
			timeout = min(cmp.Or(timeout, limit), limit)
		}
	}
	spec.TimeoutSeconds = timeout
	return nil
}

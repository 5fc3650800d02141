package sharing

import (
	"cmp"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Account counts what a user or a team has.
type Account struct {
	// Name is for messages, as in "team vision".
	Name string
	Share
	// Used counts the live attempts.
	Used Amount
	// LastLaunch orders users by their latest launch, and LiveRuns counts their runs that have not ended.
	LastLaunch, LiveRuns int

	// permanent is the part of Used that services keep for good, and reserved is what the present cycle has kept for waiting jobs.
	permanent, reserved Amount
	// past is a user's GPU-seconds until pastAt. Used has not changed since.
	past   float64
	pastAt time.Time

	// charged lists a user's own account and those of their teams.
	charged []*Account
	all     *Accounts
}

// Accounts opens each user's account when it is first asked for.
type Accounts struct {
	// Now is the time at which use changes.
	Now time.Time

	config       Config
	users, teams map[string]*Account
}

// NewAccounts returns accounts with that past, which use nothing now.
func NewAccounts(config Config, past msg.PastUse) *Accounts {
	a := &Accounts{Now: past.At, users: map[string]*Account{}}
	a.Configure(config)
	for user, seconds := range past.GPUSeconds {
		a.Of(user).past = seconds
	}
	return a
}

// Configure puts other weights, limits and teams in force. Each user keeps their account, and each team is counted anew.
func (a *Accounts) Configure(config Config) {
	for _, account := range a.users {
		account.advance(a.Now) // under the old half-life
	}
	a.config, a.teams = config, map[string]*Account{}
	for _, team := range config.Teams {
		a.teams[team.Name] = &Account{Name: "team " + team.Name, Share: Share{Limits: team.Limits}}
	}
	for user, account := range a.users {
		a.configure(user, account)
	}
}

// Copy returns accounts with the same use, on which to try out what is to come.
func (a *Accounts) Copy() *Accounts {
	copied := &Accounts{Now: a.Now, config: a.config, users: map[string]*Account{}}
	for user, account := range a.users {
		copied.users[user] = new(*account)
		copied.users[user].all = copied
	}
	copied.Configure(a.config)
	return copied
}

func (a *Accounts) configure(user string, account *Account) {
	account.Share, account.charged = a.config.shareOf(user), []*Account{account}
	for _, name := range a.config.TeamsOf(user) {
		team := a.teams[name]
		team.Used, team.permanent = team.Used.Plus(account.Used), team.permanent.Plus(account.permanent)
		account.charged = append(account.charged, team)
	}
}

// Of returns a user's account.
func (a *Accounts) Of(user string) *Account {
	account := a.users[user]
	if account == nil {
		account = &Account{Name: "user " + cmp.Or(user, "(unnamed)"), pastAt: a.Now, all: a}
		a.users[user] = account
		a.configure(user, account)
	}
	return account
}

// Charged lists the accounts that a user's tasks count against: their own, and their teams'.
func (a *Account) Charged() []*Account { return a.charged }

// Charge counts an amount against a user and their teams from now on. A negative one is given back.
func (a *Account) Charge(amount Amount, permanent bool) {
	a.advance(a.all.Now)
	a.add(amount, permanent)
}

func (a *Account) add(amount Amount, permanent bool) {
	for _, account := range a.charged {
		if account.Used = account.Used.Plus(amount); permanent {
			account.permanent = account.permanent.Plus(amount)
		}
	}
}

// Reserve counts an amount against a user and their teams until ClearReserved.
func (a *Account) Reserve(amount Amount) {
	for _, account := range a.charged {
		account.reserved = account.reserved.Plus(amount)
	}
}

// ClearReserved ends a cycle.
func (a *Account) ClearReserved() {
	for _, account := range a.charged {
		account.reserved = Amount{}
	}
}

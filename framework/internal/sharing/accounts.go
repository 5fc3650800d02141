package sharing

import "cmp"

// Account counts the GPUs of a user or a team.
type Account struct {
	// Name is for messages, as in "team vision".
	Name string
	Share
	// Used counts the GPUs of live attempts, and Permanent those among them that services keep for good.
	Used, Permanent int
	// Reserved counts the GPUs that the present cycle has kept for waiting jobs.
	Reserved int
	// LastLaunch orders users by their latest launch.
	LastLaunch int

	// charged lists a user's own account and those of their teams.
	charged []*Account
}

// Accounts opens each account when it is first asked for.
type Accounts struct {
	config       Config
	users, teams map[string]*Account
}

// NewAccounts returns accounts that use nothing.
func NewAccounts(config Config) *Accounts {
	return &Accounts{config, map[string]*Account{}, map[string]*Account{}}
}

// Of returns a user's account.
func (a *Accounts) Of(user string) *Account {
	if a.users[user] == nil {
		all := a.config.accountsOf(user)
		for i, team := range all[1:] {
			a.teams[team.Name] = cmp.Or(a.teams[team.Name], team)
			all[i+1] = a.teams[team.Name]
		}
		a.users[user], all[0].charged = all[0], all
	}
	return a.users[user]
}

// FairShare is lowest for the user who should be served first.
func (a *Account) FairShare() float64 { return float64(a.Used+a.Reserved) / cmp.Or(a.Weight, 1) }

// Charge counts GPUs against a user and their teams. A negative number gives them back.
func (a *Account) Charge(gpus int, permanent bool) {
	for _, account := range a.charged {
		if account.Used += gpus; permanent {
			account.Permanent += gpus
		}
	}
}

// Reserve counts GPUs against a user and their teams until ClearReserved.
func (a *Account) Reserve(gpus int) {
	for _, account := range a.charged {
		account.Reserved += gpus
	}
}

// ClearReserved ends a cycle.
func (a *Account) ClearReserved() {
	for _, account := range a.charged {
		account.Reserved = 0
	}
}

// LimitedBy returns the user's or the team's account that has no room for so many more GPUs, or nil.
func (a *Account) LimitedBy(gpus int) *Account {
	for _, account := range a.charged {
		if gpus > 0 && account.GPUs != nil && account.Used+account.Reserved+gpus > *account.GPUs {
			return account
		}
	}
	return nil
}

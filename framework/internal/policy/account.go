package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// isAccount reports whether a job's user names the account.
func isAccount(user string, account *job.Account) bool {
	uid, _, _ := strings.Cut(account.IDs, ":")
	return user == account.IDs || user == uid || user != "" && user == account.Name
}

func (c checker) checkUser() error {
	account, role := c.who.RunAs, c.role
	// With an Account, the user is not the job's own choice but an earlier FixAccount's.
	if account == nil || role.User == "" || role.Account != nil || isAccount(role.User, account) {
		return nil
	}
	return fmt.Errorf("the jobs of %s run as %s, not as %q; remove it", c.who.User, account.IDs, role.User)
}

// FixAccount makes a role run as the account, whatever its image says. It leaves alone what the role shares with another.
func FixAccount(role *job.Role, account *job.Account) error {
	if account.Name == "" && (role.Container == nil || role.Container.Mesos) {
		return fmt.Errorf("its token fixes the ids %s and no account's name, which Mesos needs for a task outside Docker; "+
			"give the job a Docker image, or ask for a token made with --run-as NAME", account.IDs)
	}
	role.Account, role.User = account, account.Name
	if role.Container != nil {
		role.User, role.Container = account.IDs, new(*role.Container)
		role.Container.Parameters = slices.DeleteFunc(slices.Clone(role.Container.Parameters), func(p job.Parameter) bool { return p.Key == "user" })
	}
	return nil
}

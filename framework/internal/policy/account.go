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

// checkAccount refuses a task outside Docker that the cluster cannot start as its owner's account.
func (c checker) checkAccount() error {
	account, container := c.who.RunAs, c.role.Container
	if account == nil {
		return nil
	}
	switch uid, _, _ := strings.Cut(account.IDs, ":"); {
	case c.NeedsNames && account.Name == "" && (container == nil || container.Mesos):
		return fmt.Errorf("Mesos starts a task outside Docker only as an account with a name, and the token of %s names none; "+ //nolint:staticcheck // a name
			"give the job a Docker image, or ask for a token made with --run-as NAME", c.who.User)
	case c.OnlyUID != "" && c.OnlyUID != uid && (container == nil || c.NoContainers):
		return fmt.Errorf("the server is not root, so outside a container it cannot start a task as the account of %s (%s); "+
			"give the job a Docker image, or ask the operator to run the server as root", c.who.User, account.IDs)
	case c.ClosedTo != nil && (container == nil || c.NoContainers):
		if dir := c.ClosedTo(uid); dir != "" {
			return fmt.Errorf("the account of %s (%s) may not pass %s, on the way to its task's folders; "+
				"give the job a Docker image, or ask the operator to move --data or --output-root, or to run chmod o+x on it", c.who.User, account.IDs, dir)
		}
	}
	return nil
}

// FixAccount makes a role run as the account, whatever its image says. It leaves alone what the role shares with another.
func FixAccount(role *job.Role, account *job.Account) error {
	if account.Name == "" && role.Container == nil {
		account = &job.Account{Name: account.IDs, IDs: account.IDs} // the embedded cluster takes ids for a name
	}
	role.Account, role.User = account, account.Name
	if role.Container != nil {
		role.User, role.Container = account.IDs, new(*role.Container)
		role.Container.Parameters = slices.DeleteFunc(slices.Clone(role.Container.Parameters), func(p job.Parameter) bool { return p.Key == "user" })
	}
	return nil
}

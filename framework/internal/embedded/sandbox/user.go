package sandbox

import (
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// A User owns a sandbox and runs what is in it.
type User struct {
	Name       string
	Credential *syscall.Credential // nil for the user of this process
}

// LookupUser finds a user that this process can act as: anyone for root, and
// otherwise only its own. Unlike Mesos, it also takes UID:GID.
func LookupUser(name string) (User, error) {
	self := strconv.Itoa(os.Geteuid())
	account, err := user.Lookup(name)
	uid, gid, numeric := strings.Cut(name, ":")
	if numeric {
		account, err = &user.User{Uid: uid, Gid: gid}, nil
	}
	if err != nil {
		// A uid with no entry in the user database goes by $USER or by its number.
		if _, err := user.LookupId(self); err != nil && name != "" && (name == self || name == os.Getenv("USER")) {
			return User{Name: name}, nil
		}
		// Without cgo, only Current knows an account from a directory service.
		if current, err := user.Current(); err == nil && current.Username == name {
			return User{Name: name}, nil
		}
		return User{}, protocol.Errorf("No such user '%s'", name)
	}
	if account.Uid == self {
		return User{Name: name}, nil
	}
	if os.Geteuid() != 0 {
		return User{}, fmt.Errorf("only root can run a task as another user, and this cluster runs as uid %s", self)
	}

	var groups []string
	if !numeric {
		if groups, err = account.GroupIds(); err != nil {
			return User{}, err
		}
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return User{}, protocol.Errorf("No such user '%s'", name)
		}
		ids = append(ids, uint32(id))
	}
	return User{Name: name, Credential: &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

// publicVariable matches the variables of this process that another account's task inherits. Any other may contain a credential.
var publicVariable = regexp.MustCompile(`^(PATH|LD_LIBRARY_PATH|LANG|LANGUAGE|LC_\w+|TZ)=`)

// Environ returns what the user's tasks inherit of this process's environment.
func (u User) Environ() []string {
	if u.Credential == nil {
		return os.Environ()
	}
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return !publicVariable.MatchString(variable) })
}

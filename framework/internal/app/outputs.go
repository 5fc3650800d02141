package app

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"runtime"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// outputs returns the maker of output folders. A server first closes those that it finds open.
func (a *App) outputs(root string, stored msg.Snapshot) control.Folders {
	folders := control.Folders{
		Dir: root, User: a.config.User, Open: a.config.Policy.OpenOutputs,
		// No agent runs on another system than Linux, so no task needs to pass a default root there.
		Private: a.embedded != nil && os.Geteuid() != 0 || runtime.GOOS != "linux" && a.config.DefaultOutputRoot,
	}
	if !a.config.Transient {
		if err := folders.CloseOld(stored.Runs); err != nil {
			a.config.Log.Warnf("cannot limit every old output folder to its owner: %v", err)
		}
	}
	return folders
}

// warnOfUnknownAccount is for a task outside Docker whose account only the agents have.
func (c Config) warnOfUnknownAccount(spec *job.Spec) []string {
	if c.DefaultOutputRoot || c.Policy.OpenOutputs {
		return nil
	}
	for _, role := range spec.Roles {
		name := cmp.Or(role.User, c.User)
		if me, err := user.Current(); role.Container != nil || role.Account != nil || err == nil && me.Username == name {
			continue
		}
		if _, err := user.Lookup(name); err != nil {
			return []string{fmt.Sprintf("job %s may be unable to write to its output folder: the scheduler's machine has no account %q to open it to; "+
				"add that account there, or use a token made with --run-as NAME:UID:GID", spec.ID, name)}
		}
	}
	return nil
}

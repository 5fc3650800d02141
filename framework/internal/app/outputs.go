package app

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// outputs returns the maker of output folders. A server first closes those that it finds open, and completes those of pruned runs.
func (a *App) outputs(root string, stored msg.Snapshot) control.Folders {
	folders := control.Folders{
		Dir: root, User: a.config.User, Open: a.config.Policy.OpenOutputs,
		Private: a.embedded != nil && os.Geteuid() != 0, Unshared: a.embedded == nil && a.config.DefaultOutputRoot,
		Embedded: a.embedded != nil, Keyring: a.config.Keyring,
	}
	if !a.config.Transient {
		if err := folders.CloseOld(stored.Runs); err != nil {
			a.config.Log.Warnf("cannot limit every old output folder to its owner: %v", err)
		}
		if err := kept.DeliverPruned(root, stored.Runs); err != nil {
			a.config.Log.Warnf("cannot give every pruned job's output folder its record and logs: %v", err)
		}
	}
	return folders
}

// warnOfClosedOutput finds the jobs on Mesos that may be unable to write to their output folders.
func (c Config) warnOfClosedOutput(spec *job.Spec) []string {
	_, account := c.Keyring.RightsOf(spec.Owner, nil)
	if c.DefaultOutputRoot && account != nil && slices.ContainsFunc(spec.Roles, func(role job.Role) bool { return role.Container != nil }) {
		return []string{fmt.Sprintf("job %s can write to its output folder only on an agent that shares the scheduler's --output-root, and none was given; "+
			"elsewhere Docker makes the folder, for root alone", spec.ID)}
	}
	if c.DefaultOutputRoot || c.Policy.OpenOutputs || account != nil {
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

package app

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/copier"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// minCopyPatience lets an agent restart.
const minCopyPatience = 20 * time.Second

const defaultCopyEvery = 2 * time.Minute

// outputs returns the maker of output folders. A server first closes those that it finds open, and completes those of pruned runs.
func (a *App) outputs(root string, stored msg.Snapshot) control.Folders {
	folders := control.Folders{
		Dir: root, User: a.config.User, Open: a.config.Policy.OpenOutputs,
		Private: a.embedded != nil && os.Geteuid() != 0, Copy: a.config.copiesOutputs(),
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

// copiesOutputs reports whether new runs write in their sandboxes.
func (c Config) copiesOutputs() bool {
	return c.CopyOutputs || len(c.Masters) > 0 && c.DefaultOutputRoot
}

// startCopier comes before the engine runs. Stored runs may need it whatever the server does for new ones.
func (a *App) startCopier(stored []*job.Run, token func(attemptID string) string) {
	c := copier.New(copier.Config{
		Cluster: a.mesos, Records: a.control.Records, Sandbox: a.control.Sandbox, Token: token,
		Reserve: a.control.Catalog().Reserve, Copied: a.control.Copied, Delayed: a.control.CopyDelayed,
		Patience: max(a.config.UnreachableTimeout, minCopyPatience), Log: a.config.Log,
	}, a.outputRoot, stored)
	a.engine.Watch(func(changes msg.Changes, _ time.Duration) { c.Follow(changes) })
	a.artifacts.Handle("GET "+tfmesospb.RestorePath, http.HandlerFunc(c.Restore))
	a.copier, a.closers = c, append(a.closers, c.Close)
}

// warnOfClosedOutput finds the jobs on Mesos that may be unable to write to their output folders.
func (c Config) warnOfClosedOutput(spec *job.Spec) []string {
	_, account := c.Keyring.RightsOf(spec.Owner, nil)
	if c.copiesOutputs() || c.Policy.OpenOutputs || account != nil {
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

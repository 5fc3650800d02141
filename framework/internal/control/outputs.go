package control

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/folder"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Outputs makes the output folders of runs.
type Outputs interface {
	// Root is the absolute path under which each run gets its folder.
	Root() string
	// Copied reports whether agents are taken not to see it.
	Copied() bool
	// Make returns the folders that it has made, even if it fails.
	Make(runs []*job.Run, teams TeamAccounts) (made []string, err error)
	// OpenToTeam lets the present members of a submission's team read its folders.
	OpenToTeam(runs []*job.Run, teams TeamAccounts) error
	// Remove takes folders that Make has returned, and that were never used.
	Remove(dirs []string)
	// List writes what a msg.List asks for.
	List(dir string, experiments []*job.Run) error
}

// TeamAccounts returns the accounts of a team's members.
type TeamAccounts func(team string) []*job.Account

// Folders is the Outputs on this machine's file system. A run's folder is open to this process,
// to the accounts that its tasks run as and to job.OutputGroup. Its team may read it, or everyone if it is shared.
type Folders struct {
	Dir string
	// User is the account of the tasks outside Docker that name none.
	User string
	// Private closes a new Dir to other users, where every task outside a container is this process's user.
	Private bool
	// Open opens each folder to every account that can reach it.
	Open bool
	// Copy says that agents do not see Dir. A new run's folder is then open to this process alone.
	Copy bool
	// Embedded says that every task runs on this machine, and that none has outlived the last server.
	Embedded bool
	// Keyring tells which account a stored job's owner has now.
	Keyring *auth.Keyring
}

// openMode lets in any account, and so is safe only behind a closed folder.
const openMode = 0o777 | os.ModeSticky

// Root implements Outputs.
func (f Folders) Root() string { return f.Dir }

// Copied implements Outputs.
func (f Folders) Copied() bool { return f.Copy }

// Make implements Outputs. A folder that exists passes to its run's account, which may have changed.
func (f Folders) Make(runs []*job.Run, teams TeamAccounts) (made []string, err error) {
	rootMode := os.FileMode(0o711)
	if f.Private {
		rootMode = 0o700
	}
	if _, err = os.Stat(f.Dir); errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(os.MkdirAll(f.Dir, rootMode), os.Chmod(f.Dir, rootMode)) // whatever the umask
	}
	mayOpen := f.isOpen()
	var uids []int
	var readers folder.Readers
	var account *job.Account
	var copied bool
	var ownTasks bool // all run as this process does, or as root
	mkdir := func(dir string, ofSweep bool) {
		if err != nil {
			return
		}
		// A service, or a sweep that is retried, may have its folder under an earlier root.
		inRoot := strings.HasPrefix(dir, f.Dir+"/")
		switch err = os.Mkdir(dir, 0o700); {
		case err == nil:
			made = append(made, dir)
		case errors.Is(err, fs.ErrNotExist) && !inRoot:
			err = nil // its agent makes it
			return
		case !errors.Is(err, fs.ErrExist):
			return
		case !ofSweep && !copied:
			_ = giveFiles(dir, account) // its tasks will tell of a file that they cannot open
		}
		if copied {
			err = nil
			return
		}
		if f.Open || mayOpen && inRoot {
			err = os.Chmod(dir, modeIfOpen(ofSweep))
			return
		}
		// Whoever could write to a sweep's folder could put a link in place of an experiment's, and Docker would mount its target.
		err = folder.Share(dir, uids, job.OutputGroup, !ofSweep, readers)
		if errors.Is(err, folder.ErrNoACL) && readers.UIDs != nil { // a member's job that depends on it is then refused
			err = folder.Share(dir, uids, job.OutputGroup, !ofSweep, folder.Readers{Everyone: readers.Everyone})
		}
		if errors.Is(err, folder.ErrNoACL) && (ownTasks || f.Copy) {
			err = nil
		}
	}
	for i, run := range runs {
		if i == 0 || run.Submission != runs[i-1].Submission {
			uids, readers, account, copied = f.uids(&run.Spec), readersOf(&run.Spec, teams), accountOf(&run.Spec), run.CopyOutputs
			ownTasks = len(uids) == 0 && !slices.ContainsFunc(run.Spec.Roles, func(r job.Role) bool { return r.Container != nil })
			if run.Spec.Sweep != nil {
				mkdir(run.SubmissionDir(), true)
			}
		}
		mkdir(run.OutputDir, false)
	}
	switch {
	case errors.Is(err, folder.ErrNoACL):
		err = fmt.Errorf("cannot open the job's output folder to its tasks alone: %w; choose an --output-root on another file system, "+
			`or let every account in with "policy": {"openOutputs": true} in the config file`, err)
	case err != nil:
		err = fmt.Errorf("cannot make the job's output folder: %w; choose another --output-root", err)
	}
	return made, err
}

func readersOf(spec *job.Spec, teams TeamAccounts) folder.Readers {
	readers := folder.Readers{Everyone: spec.Shared}
	if spec.Team != "" {
		for _, account := range teams(spec.Team) {
			if uid, _, ok := numbers(account); ok {
				readers.UIDs = append(readers.UIDs, uid)
			}
		}
	}
	return readers
}

// OpenToTeam implements Outputs.
func (f Folders) OpenToTeam(runs []*job.Run, teams TeamAccounts) (err error) {
	if f.isOpen() || runs[0].CopyOutputs || runs[0].Spec.Shared {
		return nil
	}
	readers := readersOf(&runs[0].Spec, teams)
	share := func(dir string, spec *job.Spec, write bool) {
		switch failed := folder.Share(dir, f.uids(spec), job.OutputGroup, write, readers); {
		case errors.Is(failed, folder.ErrNoACL):
			_ = folder.Share(dir, f.uids(spec), job.OutputGroup, write, folder.Readers{}) // as it was
			err = failed
		case !errors.Is(failed, fs.ErrNotExist): // the task that needs it says so
			err = cmp.Or(err, failed)
		}
	}
	if runs[0].Spec.Sweep != nil {
		share(runs[0].SubmissionDir(), &runs[0].Spec, false)
	}
	for _, run := range runs {
		share(run.OutputDir, &run.Spec, true)
	}
	return err
}

// isOpen reports whether runs' folders need not keep anyone out.
func (f Folders) isOpen() bool {
	root, err := os.Stat(f.Dir)
	return f.Open || f.Private && err == nil && root.Mode().Perm()&0o077 == 0
}

// uids returns the accounts of a job's tasks as far as this machine knows them, but for root and its own.
func (f Folders) uids(spec *job.Spec) (uids []int) {
	for _, role := range spec.Roles {
		id, _, _ := strings.Cut(role.User, ":")
		if role.Account != nil {
			id, _, _ = strings.Cut(role.Account.IDs, ":")
		} else if role.Container == nil || role.Container.Mesos {
			if account, err := user.Lookup(cmp.Or(role.User, f.User)); err == nil {
				id = account.Uid
			}
		}
		if uid, err := strconv.Atoi(id); err == nil && uid > 0 && uid != os.Geteuid() && !slices.Contains(uids, uid) {
			uids = append(uids, uid)
		}
	}
	return uids
}

func accountOf(spec *job.Spec) *job.Account {
	if len(spec.Roles) == 0 {
		return nil
	}
	return spec.Roles[0].Account
}

// giveFiles lets an account go on from the files that its user's tasks wrote under another. Only root can do that.
func giveFiles(dir string, account *job.Account) error {
	uid, gid, ok := numbers(account)
	if !ok || os.Geteuid() != 0 {
		return nil
	}
	return folder.Give(dir, uid, gid)
}

func numbers(account *job.Account) (uid, gid int, ok bool) {
	if account == nil {
		return 0, 0, false
	}
	_, err := fmt.Sscanf(account.IDs, "%d:%d", &uid, &gid)
	return uid, gid, err == nil && uid != 0
}

func modeIfOpen(ofSweep bool) os.FileMode {
	if ofSweep {
		return 0o755
	}
	return openMode
}

// Remove implements Outputs.
func (Folders) Remove(dirs []string) {
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // it is empty
	}
}

package control

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/folder"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// CloseOld closes the folders under Dir that are open to every account, as they are after Open has been set.
// One whose run has been pruned is closed to all but this process.
func (f Folders) CloseOld(stored []*job.Run) error {
	entries, err := os.ReadDir(f.Dir)
	if f.isOpen() || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	specs, live := map[string]*job.Spec{}, map[string]bool{}
	for _, run := range stored {
		dir := run.SubmissionDir()
		specs[dir], live[dir] = &run.Spec, live[dir] || run.Result == nil
	}
	for _, entry := range entries {
		dir := filepath.Join(f.Dir, entry.Name())
		if !job.IsOutputName(entry.Name()) {
			continue
		}
		ofSweep := hasMode(filepath.Join(dir, "0"), openMode) && hasMode(dir, 0o755)
		if ofSweep || hasMode(dir, openMode) {
			err = cmp.Or(err, f.closeOld(dir, cmp.Or(specs[dir], &job.Spec{}), ofSweep, live[dir]))
		}
	}
	return err
}

// closeOld also lets in the account that the job's owner has been given since, under which a retry or a dependant will run.
func (f Folders) closeOld(dir string, spec *job.Spec, ofSweep, live bool) error {
	had := accountOf(spec)
	if live && had == nil && !f.Embedded {
		return nil // its containers may lack the group, and its account may be unknown here
	}
	var given error
	uids := f.uids(spec)
	_, has := f.Keyring.RightsOf(spec.Owner, had)
	if uid, _, ok := numbers(has); ok && !slices.Contains(uids, uid) {
		if live {
			uids = append(uids, uid)
		} else {
			uids, given = slices.Insert(uids, 0, uid), giveFiles(dir, has)
		}
	}
	err := folder.Share(dir, uids, job.OutputGroup, !ofSweep, folder.Readers{Everyone: spec.Shared})
	if live && errors.Is(err, folder.ErrNoACL) { // its tasks must go on
		return cmp.Or(os.Chmod(dir, modeIfOpen(ofSweep)), err)
	}
	return cmp.Or(err, given)
}

func hasMode(dir string, mode os.FileMode) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode()&^os.ModeSetgid == os.ModeDir|mode
}

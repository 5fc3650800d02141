package control

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Outputs makes the output folders of runs.
type Outputs interface {
	// Root is the absolute path under which each run gets its folder.
	Root() string
	// Make returns the folders that it has made, even if it fails.
	Make(runs []*job.Run) (made []string, err error)
	// Remove takes folders that Make has returned, and that were never used.
	Remove(dirs []string)
}

// Folders is the Outputs on this machine's file system.
type Folders struct {
	Dir string
	// Private closes a new Dir to other users, where every task outside a container is this process's user.
	Private bool
}

// Root implements Outputs.
func (f Folders) Root() string { return f.Dir }

// Make makes folders that any user can write to, since an image's
// USER is not known here. Only the root's own mode can keep others out.
func (f Folders) Make(runs []*job.Run) (made []string, err error) {
	rootMode := os.FileMode(0o711)
	if f.Private {
		rootMode = 0o700
	}
	err = os.MkdirAll(f.Dir, rootMode)
	mkdir := func(dir string, mode os.FileMode) {
		if err != nil {
			return
		}
		if err = os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
			err = nil // a retried experiment's
		} else if err == nil {
			made, err = append(made, dir), os.Chmod(dir, mode)
		}
	}
	for _, run := range runs {
		if run.Spec.Sweep != nil && run.ID == cmp.Or(run.SpecOf, run.Submission) { // the first of those submitted or retried together
			mkdir(filepath.Dir(run.OutputDir), 0o755)
		}
		mkdir(run.OutputDir, 0o777|os.ModeSticky)
	}
	if err != nil {
		err = fmt.Errorf("cannot make the job's output folder: %w; choose another --output-root", err)
	}
	return made, err
}

// Remove implements Outputs.
func (Folders) Remove(dirs []string) {
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // it is empty
	}
}

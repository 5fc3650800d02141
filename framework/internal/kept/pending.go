package kept

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Other jobs may read an output folder for as long as its run is on record, and expect only its results there.
// Till then a server has the Folder wait in job.PendingDir, beside the output folders.

// retryMark follows the name that the log of a retried experiment is to get.
const retryMark = "@"

// PendingOf returns the folder in which it waits.
func PendingOf(outputDir string) string {
	return filepath.Join(filepath.Dir(outputDir), job.PendingDir, filepath.Base(outputDir))
}

// openPending is as Open, for the Folder that waits.
func openPending(outputDir string) (*Folder, error) {
	if _, err := os.Stat(outputDir); err != nil {
		return nil, err
	}
	dir := PendingOf(outputDir)
	if err := os.Mkdir(filepath.Dir(dir), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := checkOwn(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Open(dir)
}

// checkOwn refuses what another account has made, in an output root that is open to it.
func checkOwn(dir string) error {
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		return fmt.Errorf("%s is not a folder of the server's account; remove it", dir)
	}
	return err
}

// Deliver moves what has waited into the output folder, or removes it if that is gone.
func Deliver(outputDir string) error {
	dir := PendingOf(outputDir)
	if checkOwn(filepath.Dir(dir)) != nil {
		return nil // nothing has been written there
	}
	from, err := os.Open(filepath.Join(dir, Dir))
	if err != nil {
		return os.RemoveAll(dir)
	}
	defer from.Close()
	folder, err := Open(outputDir)
	if err == nil {
		err = errors.Join(folder.takeAll(from), folder.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; they stay in %s", err, from.Name())
	}
	return os.RemoveAll(dir)
}

// DeliverPruned is Deliver for each folder under root that is of no stored run, as a crash just after pruning leaves it.
func DeliverPruned(root string, stored []*job.Run) (err error) {
	onRecord := map[string]bool{}
	for _, run := range stored {
		onRecord[run.SubmissionDir()] = true
	}
	waiting, _ := os.ReadDir(filepath.Join(root, job.PendingDir)) // it is made when a run first ends
	for _, entry := range waiting {
		if dir := filepath.Join(root, entry.Name()); !onRecord[dir] {
			err = cmp.Or(err, Deliver(dir))
		}
	}
	return err
}

func (f *Folder) takeAll(from *os.File) error {
	to, err := f.root.Open(".")
	if err != nil {
		return err
	}
	defer to.Close()
	names, err := from.Readdirnames(0)
	slices.Sort(names) // so that an experiment's last run comes last
	for _, name := range names {
		as, _, _ := strings.Cut(name, retryMark)
		if strings.HasPrefix(as, ".") || strings.HasSuffix(as, timedSuffix) { // only the API reads these
			continue
		}
		_ = os.Lchown(filepath.Join(from.Name(), name), f.uid, f.gid) // only root can give it away
		if failure := unix.Renameat(int(from.Fd()), name, int(to.Fd()), as); failure != nil {
			err = &fs.PathError{Op: "move", Path: name, Err: failure}
		}
	}
	return err
}

package copier

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// mergeInstance moves the files of an instance that has succeeded up into the run's folder, as its executor does where
// that is shared. It replaces only an earlier run's files. If any other name is taken, the instance's folder stays whole.
func (t *task) mergeInstance() error {
	results := t.run.ResultsOf(t.task)
	dir := results.InstanceDir
	if dir == "" || t.attempt.State != job.TaskFinished {
		return nil
	}
	l, err := t.readLedger()
	if err != nil {
		return err
	}
	defer t.folders.lock(t.run.OutputDir)()
	output, err := openOutput(t.run.OutputDir)
	if err != nil {
		return err
	}
	defer output.Close()
	if info, err := output.Lstat(dir); err != nil || !info.IsDir() {
		return nil // there is nothing to move
	}

	var taken examples
	var top []string
	err = walk(output, dir, func(name string, info fs.FileInfo) (bool, error) {
		to := strings.TrimPrefix(name, dir+"/")
		if path.Dir(to) == "." && to != job.MetricsFile {
			top = append(top, name)
		}
		there, err := output.Lstat(to)
		switch {
		case err == nil && to != dir && (os.SameFile(info, there) || info.IsDir() && there.IsDir()):
			return true, nil
		case err == nil && !there.IsDir() && disk.ChangeTime(there).Before(results.SubmittedAt):
			_ = output.Remove(to) // or else the name counts as taken
		}
		if info.IsDir() {
			err = output.Mkdir(to, 0o755)
		} else {
			err = output.Link(name, to)
		}
		if errors.Is(err, fs.ErrExist) && to != job.MetricsFile {
			taken.add(to)
		}
		if errors.Is(err, fs.ErrExist) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	} else if taken.First != "" {
		l = l.next(t.attempt.ID)
		l.Unmerged = taken
		return t.write(ledgerFile, l)
	}
	for _, name := range top {
		_ = output.RemoveAll(name) // it is only there twice
	}
	_ = output.Remove(dir) // unless it has its own file
	return nil
}

// walk visits what is in a folder, and then what is in each folder for which visit returns true. It follows no link.
func walk(root *os.Root, dir string, visit func(name string, info fs.FileInfo) (bool, error)) error {
	folder, err := root.Open(dir)
	if err != nil {
		return err
	}
	entries, err := folder.Readdir(-1)
	if err := errors.Join(err, folder.Close()); err != nil {
		return err
	}
	for _, info := range entries {
		name := path.Join(dir, info.Name())
		enter, err := visit(name, info)
		if err == nil && enter && info.IsDir() {
			err = walk(root, name, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

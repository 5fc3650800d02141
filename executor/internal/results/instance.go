package results

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Merged says what Merge has done.
type Merged struct {
	// Conflicts is the number of files whose name another instance has taken, and Example is one of them.
	Conflicts int
	Example   string
}

// Merge moves the files of an instance's own folder up into the run's, which is its parent. It replaces only
// files from before the run was submitted. The file named own stays as well. If any other name is taken,
// the instance's folder stays whole, since its files may be of no use apart.
func Merge(ctx context.Context, dir, own string, submitted time.Time, progress Progress) (merged Merged, err error) {
	var failed failures
	whole := false
	walk(dir, func(path string, info fs.FileInfo) bool {
		progress()
		rel, _ := filepath.Rel(dir, path) // it lies in dir
		to := filepath.Join(filepath.Dir(dir), rel)
		if target, _ := os.Readlink(path); within(target, dir) { // a link that would be left dangling
			whole = true
		}
		switch err := mergeOne(ctx, path, to, info, submitted, progress); {
		case to == dir, errors.Is(err, fs.ErrExist) && rel != own:
			merged.Conflicts, merged.Example = merged.Conflicts+1, rel
			return false
		case err != nil && !errors.Is(err, fs.ErrExist):
			failed.add(path, err)
			return false
		}
		return true
	}, failed.add)
	if whole || merged.Conflicts > 0 || failed.count > 0 {
		return merged, failed.err()
	}

	// What cannot be removed is only there twice.
	walk(dir, func(path string, _ fs.FileInfo) bool {
		if progress(); path != filepath.Join(dir, own) {
			_ = os.RemoveAll(path)
		}
		return false
	}, func(string, error) {})
	_ = os.Remove(dir)
	return merged, nil
}

// mergeOne returns fs.ErrExist if the name is taken.
func mergeOne(ctx context.Context, from, to string, info fs.FileInfo, submitted time.Time, progress Progress) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if there, err := os.Lstat(to); err == nil && os.SameFile(info, there) {
		return nil
	} else if err == nil && !there.IsDir() && changeTime(there).Before(submitted) {
		_ = os.Remove(to) // or else the name counts as taken
	}
	if info.IsDir() {
		err := os.Mkdir(to, info.Mode().Perm()|0o700)
		if there, _ := os.Lstat(to); there != nil && there.IsDir() {
			return nil
		}
		return err
	}
	if !hasContents(info) {
		return nil
	}
	return place(ctx, from, to, info, progress)
}

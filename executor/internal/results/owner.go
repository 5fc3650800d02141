package results

import (
	"io/fs"
	"os"

	"github.com/tfmesos/tfmesos/executor/internal/mounts"
)

// HandOver lets the owner of a folder read and delete what this process's user has made in it. Root gives its files
// away. Another user cannot, and opens them instead; the folder itself, or one above it, keeps strangers out.
func HandOver(dir string, progress Progress) error {
	top, _ := os.Stat(dir)
	self := uint32(os.Geteuid())
	if top == nil || stat(top).Uid == self { // the task may have removed it
		return nil
	}
	mounted := map[string]bool{}
	all, err := mounts.List()
	if err != nil {
		return err
	}
	for _, m := range all {
		mounted[m.MountPoint] = true
	}
	var failed failures
	walk(resolve(dir), func(path string, info fs.FileInfo) bool {
		progress()
		if mounted[path] { // a volume has its own owner
			return false
		}
		if stat(info).Uid != self || os.Lchown(path, int(stat(top).Uid), int(stat(top).Gid)) == nil {
			return true
		}
		mode := info.Mode().Perm() | 0o044
		if info.IsDir() {
			mode = fs.ModePerm | info.Mode()&fs.ModeSetgid
		}
		if (info.IsDir() || info.Mode().IsRegular()) && mode != info.Mode()&^fs.ModeDir {
			if err := os.Chmod(path, mode); err != nil && !os.IsNotExist(err) {
				failed.add(path, err)
			}
		}
		return true
	}, func(string, error) {}) // a folder that cannot be read is another user's
	return failed.err()
}

package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/mounts"
)

// Earlier is the number of a task's earlier attempts whose files are kept beside the latest's.
const Earlier = 9

// sandboxFolder has, among the kept files, those from a sandbox that is not the working folder.
const sandboxFolder = "tfmesos-sandbox"

// logName matches a task's logs in its sandbox, and what Mesos's logrotate module keeps beside them.
var logName = regexp.MustCompile(`^std(out|err)(\.timed|\.\d+(\.gz)?|\.logrotate\..*)?$`)

// systemFolders are no part of the working folder of a container that starts in /.
var systemFolders = []string{
	"/.tfmesos", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/libx32", "/media", "/mnt",
	"/opt", "/proc", "/root", "/run", "/sbin", "/sys", "/tmp", "/usr", "/var",
}

// A WorkDir is a command's working folder, as it was before the command.
type WorkDir struct {
	dir, sandbox string
	since        time.Time
	skip         map[string]bool
	// linked has the files at the top of the sandbox that other sandboxes share, such as the executor. Each new link moves their change time.
	linked map[string]fs.FileInfo
}

// Watch returns the working folder dir. Whatever changes in it or in the sandbox from now on counts as the command's,
// but for the logs in the sandbox, the folders to skip, and volumes, which outlast the task anyway.
func Watch(dir, sandbox string, skip ...string) *WorkDir {
	w := &WorkDir{dir: resolve(dir), sandbox: resolve(sandbox), since: time.Now(), skip: map[string]bool{}}
	if w.dir == "/" {
		skip = slices.Concat(skip, systemFolders)
	}
	for _, path := range skip {
		w.skip[path], w.skip[resolve(path)] = true, true
	}
	w.linked = hardLinksIn(w.sandbox)
	all, _ := mounts.List() // without /proc, a volume is copied like any folder
	inVolume, volumes := findVolumes(all, w.dir, w.sandbox)
	w.skip[w.dir] = w.skip[w.dir] || inVolume
	for _, path := range volumes {
		w.skip[path] = true
	}

	// Files get their times from a clock that moves once in a few milliseconds.
	var now unix.Timespec
	for unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil && now.Nano() <= w.since.UnixNano() && time.Since(w.since) < time.Second {
		time.Sleep(time.Millisecond)
	}
	return w
}

func hardLinksIn(dir string) map[string]fs.FileInfo {
	links := map[string]fs.FileInfo{}
	entries, _ := os.ReadDir(dir) // what cannot be listed is not kept either
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && stat(info).Nlink > 1 {
			links[filepath.Join(dir, entry.Name())] = info
		}
	}
	return links
}

// onlyLinked reports whether a file that other sandboxes share has the contents that it had.
func (w *WorkDir) onlyLinked(path string, info fs.FileInfo) bool {
	before := w.linked[path]
	return before != nil && os.SameFile(before, info) && before.ModTime().Equal(info.ModTime()) && before.Size() == info.Size()
}

func resolve(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

func (w *WorkDir) changed(info fs.FileInfo) bool {
	at := changeTime(info)
	if at.Nanosecond() == 0 { // the file system keeps whole seconds
		return at.Unix() >= w.since.Unix()
	}
	return at.After(w.since)
}

func (w *WorkDir) skips(path string) bool {
	name := filepath.Base(path)
	return w.skip[path] || name == "__pycache__" || filepath.Dir(path) == w.sandbox && logName.MatchString(name)
}

// keptAs returns the name that a path has among the kept files, or "" if it lies in neither folder.
func (w *WorkDir) keptAs(path string) string {
	inDir, inSandbox := within(path, w.dir), w.sandbox != "" && within(path, w.sandbox)
	if inDir && (!inSandbox || within(w.dir, w.sandbox)) {
		return filepath.Join(".", strings.TrimPrefix(path, w.dir))
	} else if inSandbox {
		return filepath.Join(sandboxFolder, strings.TrimPrefix(path, w.sandbox))
	}
	return ""
}

// linkTarget returns the relative target for a link that names a kept file by its full path, which goes with the task, or else "".
func (w *WorkDir) linkTarget(link string, info fs.FileInfo) string {
	if info.Mode()&fs.ModeSymlink == 0 {
		return ""
	}
	target, _ := os.Readlink(link)
	there, err := os.Stat(target)
	if !filepath.IsAbs(target) || err != nil || !w.changed(there) {
		return ""
	}
	if target = resolve(target); w.keptAs(target) == "" {
		return ""
	}
	for path := target; path != w.sandbox && path != "/"; path = filepath.Dir(path) {
		if w.skip[path] && w.keptAs(path) != "" {
			return ""
		}
	}
	rel, _ := filepath.Rel(filepath.Dir(w.keptAs(link)), w.keptAs(target)) // both are relative
	return rel
}

// Kept says what Keep has done.
type Kept struct {
	// Files is the number of files that are now in the destination. With none, there is no such folder.
	Files int
	// Dropped is the folder of an earlier attempt that was removed, or "".
	Dropped string
}

// Keep puts the files that were made or changed into a new folder dest, whose parent is a folder in the output folder.
// A dest that exists becomes dest.1, that one dest.2, and so on. Keep goes on past an error, so that it saves all that it can.
func (w *WorkDir) Keep(ctx context.Context, dest string, progress Progress) (kept Kept, err error) {
	var partial string // dest's name until it is complete
	var failed failures
	folderFor := func(rel string) (err error) {
		if partial == "" {
			if partial, err = makePartial(dest); err != nil {
				return err
			}
		}
		return os.MkdirAll(filepath.Join(partial, rel), 0o777)
	}
	// A volume can show a file of the sandbox in the working folder too.
	inSandbox, seen := false, map[[2]uint64]bool{}
	visit := func(path string, info fs.FileInfo) bool {
		progress()
		if ctx.Err() != nil {
			failed.first = cmp.Or(failed.first, context.Cause(ctx))
			return false
		}
		id := [2]uint64{stat(info).Dev, stat(info).Ino}
		if w.skips(path) || inSandbox && (path == w.dir || seen[id]) || !inSandbox && path == w.sandbox {
			return false
		}
		if info.IsDir() && !inSandbox {
			seen[id] = true
		}
		rel := w.keptAs(path)
		switch {
		case !w.changed(info) || w.onlyLinked(path, info):
			return info.IsDir() && unix.Access(path, unix.R_OK|unix.X_OK) == nil // an image may have folders that are closed to its user
		case info.IsDir():
			_ = folderFor(rel) // for one that is empty; a file in it would meet the error again
		case hasContents(info):
			err := folderFor(filepath.Dir(rel))
			if target := w.linkTarget(path, info); err == nil && target != "" {
				err = os.Symlink(target, filepath.Join(partial, rel))
			} else if err == nil {
				err = place(ctx, path, filepath.Join(partial, rel), info, progress)
			}
			if err != nil {
				failed.add(path, err)
			} else {
				kept.Files++
			}
		}
		return true
	}
	if !w.skip[w.dir] && unix.Access(w.dir, unix.R_OK) == nil {
		walk(w.dir, visit, failed.add)
	}
	if inSandbox = true; w.sandbox != w.dir && unix.Access(w.sandbox, unix.R_OK) == nil {
		walk(w.sandbox, visit, failed.add)
	}

	// Even if this attempt has made nothing, an earlier one's files must not pass for its own.
	kept.Dropped, err = rotate(dest)
	switch {
	case kept.Files == 0 && partial != "":
		_ = os.RemoveAll(partial)         // it has only empty folders
		_ = os.Remove(filepath.Dir(dest)) // unless another task uses it
	case kept.Files > 0 && err == nil:
		err = os.Rename(partial, dest)
	}
	return kept, cmp.Or(failed.err(), err)
}

// makePartial tries again if another task has just removed the empty parent.
func makePartial(dest string) (dir string, err error) {
	parent := filepath.Dir(dest)
	for range 5 {
		if err = MakeOutputDir(filepath.Dir(parent)); err == nil {
			err = MakeDir(parent)
		}
		if err == nil {
			dir, err = os.MkdirTemp(parent, filepath.Base(dest)+".partial-")
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err == nil {
		_ = os.Chmod(dir, 0o755) // some network file systems keep no modes
	}
	return dir, err
}

func rotate(dest string) (dropped string, err error) {
	name := func(age int) string {
		if age == 0 {
			return dest
		}
		return fmt.Sprintf("%s.%d", dest, age)
	}
	free := 0
	for free < Earlier && exists(name(free)) {
		free++
	}
	if exists(name(free)) {
		dropped, err = name(free), os.RemoveAll(name(free))
	}
	for age := free; age > 0 && err == nil; age-- {
		err = os.Rename(name(age-1), name(age))
	}
	return dropped, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

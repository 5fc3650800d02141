package upload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A repository is what Git knows of a working tree. A folder in no repository has one that tracks nothing.
type repository struct {
	ignores *patterns
	// tracked holds each tracked file, and the folders above it.
	tracked map[string]bool
	// unasked says why tracked is not known.
	unasked error
}

// topOf returns the working tree that a folder is in, or else the folder.
func topOf(dir string) string {
	for top := dir; ; top = filepath.Dir(top) {
		if exists(top, ".git") {
			return top
		} else if top == filepath.Dir(top) {
			return dir
		}
	}
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// openRepository asks Git what it tracks under dir, in the working tree top. It also returns the
// files of patterns that lie outside the tree, the weakest first.
func openRepository(top, dir string) (r repository, excludes []string) {
	ignoreCase, _ := git(top, top, "config", "--type=bool", "core.ignoreCase")
	r = repository{ignores: newPatterns(top, ignoreCase == "true"), tracked: map[string]bool{}}

	global, err := git(top, top, "config", "--type=path", "core.excludesFile")
	if err != nil { // it is not set
		global = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", "ignore")
	}
	local, _ := git(top, top, "rev-parse", "--git-path", "info/exclude")
	for _, file := range []string{global, cmp.Or(local, ".git/info/exclude")} {
		if !filepath.IsAbs(file) {
			file = filepath.Join(top, file)
		}
		excludes = append(excludes, file)
	}
	if !exists(top, ".git") {
		return r, excludes
	}

	names, err := git(top, dir, "ls-files", "-z", "--full-name")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		r.unasked = err
	}
	for name := range strings.SplitSeq(names, "\x00") {
		for name = r.ignores.fold(name); name != "." && name != "" && !r.tracked[name]; name = path.Dir(name) {
			r.tracked[name] = true
		}
	}
	return r, excludes
}

func (r repository) tracks(file string) bool { return r.tracked[r.ignores.relative(file)] }

// commitOf returns the commit that is checked out in a folder, and whether the entries that are sent of it differ from that.
// It returns "" unless Git tracks something there.
func commitOf(dir string, entries []entry) (commit string, dirty bool) {
	top := topOf(dir)
	names, err := git(top, dir, "ls-files", "-z", "--recurse-submodules")
	if err != nil || names == "" {
		return "", false
	}
	if commit, err = git(top, dir, "rev-parse", "--verify", "HEAD"); err != nil { // there is none yet
		return "", false
	}
	tracked := map[string]bool{}
	for name := range strings.SplitSeq(names, "\x00") {
		tracked[name] = true
	}
	changes, err := git(top, dir, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--", ".")
	return commit, err != nil || changes != "" || slices.ContainsFunc(entries, func(e entry) bool { return !e.mode.IsDir() && !tracked[e.name] })
}

// git runs a query in dir, about no other repository than the one at top, even from within a hook of Git's.
func git(top, dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "core.fsmonitor="}, args...)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	}), "LC_ALL=C", "GIT_CEILING_DIRECTORIES="+filepath.Dir(top))
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("git says %q", bytes.Join(bytes.Fields(failed.Stderr), []byte(" ")))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

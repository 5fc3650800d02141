package main

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// prepareRun does for one of tfmesos's containers what cannot be done from within it, and returns the arguments for Docker.
// Mesos writes its own options first, then each parameter as one word, then the image.
func prepareRun(args []string) []string {
	first := slices.Index(args, "--init=true")
	if first < 0 || first+1 == len(args) || args[first+1] != "--stop-signal=SIGTERM" {
		return args
	}
	sandbox := sandboxIn(args[:first])
	if sandbox != "" {
		openFetched(sandbox)
	}
	image := slices.IndexFunc(args[first:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if image < 0 {
		return args
	}
	engine := docker.New(run.Env{"DOCKER_HOST": args[1]})
	inspected, err := engine.Inspect(context.Background(), args[first+image])
	if err != nil { // the run reports a failure
		return args
	}
	options := inspected.Options(args[first+image])
	if sandbox != "" {
		options = append(options, inspected.MountTimedLogs(sandbox, args[first:first+image])...)
	}
	return slices.Insert(args, first, options...)
}

// sandboxIn returns the sandbox's path on the host. It is the last volume that Mesos gives.
func sandboxIn(options []string) string {
	for i := len(options) - 2; i >= 0; i-- {
		if options[i] == "-v" {
			source, rest, _ := strings.Cut(options[i+1], ":")
			if target, _, _ := strings.Cut(rest, ":"); slices.Contains(options, "MESOS_SANDBOX="+target) {
				return source
			}
			break
		}
	}
	return ""
}

// openFetched lets the container's user, who need not own the sandbox, read what Mesos has unpacked
// with an archive's modes. The sandbox's own mode keeps strangers out. What stays closed fails the command that needs it.
func openFetched(sandbox string) {
	root, err := os.OpenRoot(sandbox)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil //nolint:nilerr // the others can still be opened
		}
		// A hard link may be another name of one of the host's files.
		if info, err := entry.Info(); err == nil && (info.IsDir() || info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1) {
			if mode := info.Mode().Perm(); mode&0o004 == 0 {
				_ = root.Chmod(path, mode|0o044|mode&0o100>>3|mode&0o100>>6)
			}
		}
		return nil
	})
}

package tfmesospb

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// TimedLogMount and a timed log's name make the path at which a container that is not root also has that file of its sandbox.
const TimedLogMount = "/dev/tfmesos-"

// MountTimedLogs makes the timed logs of a container that may be unable to write to its sandbox, given the
// other options of docker run, and returns those that mount them. The sandbox's own mode keeps strangers out.
func (i InspectedImage) MountTimedLogs(sandbox string, options []string) (mounts []string) {
	if i.Config.User == "" && !slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, "--user=") }) {
		return nil
	}
	for _, name := range []string{"stdout.timed", "stderr.timed"} {
		path := filepath.Join(sandbox, name)
		_ = os.Remove(path) // a fetched archive may have brought one, or a link
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil && cmp.Or(file.Chmod(0o666), file.Close()) == nil {
			mounts = append(mounts, "--volume="+path+":"+TimedLogMount+name)
		}
	}
	return mounts
}

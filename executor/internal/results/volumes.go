package results

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/prometheus/procfs"
)

// anonymousVolume matches the source of an image's VOLUME, which Docker removes with the container.
var anonymousVolume = regexp.MustCompile(`/[0-9a-f]{64}/_data$`)

// findVolumes returns the mount points whose files outlast the task, and whether dir lies on one of them.
func findVolumes(mounts []*procfs.MountInfo, dir, sandbox string) (inVolume bool, volumes []string) {
	ofDir, ofSandbox := mountOf(mounts, dir), mountOf(mounts, sandbox)
	for _, m := range mounts {
		switch {
		case m.MountPoint == "/", m == ofSandbox, m.FSType == "tmpfs" && m.Root == "/", anonymousVolume.MatchString(m.Root):
		case ofSandbox != nil && m.MajorMinorVer == ofSandbox.MajorMinorVer && within(m.Root, source(ofSandbox, sandbox)):
		default:
			inVolume, volumes = inVolume || m == ofDir, append(volumes, m.MountPoint)
		}
	}
	return inVolume, volumes
}

func mountOf(mounts []*procfs.MountInfo, path string) (found *procfs.MountInfo) {
	for _, m := range mounts {
		if within(path, m.MountPoint) && (found == nil || len(m.MountPoint) >= len(found.MountPoint)) {
			found = m
		}
	}
	return found
}

// source returns the name that a path on a mount has in its own file system.
func source(m *procfs.MountInfo, path string) string {
	return filepath.Join(m.Root, strings.TrimPrefix(path, m.MountPoint))
}

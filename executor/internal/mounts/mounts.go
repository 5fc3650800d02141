// Package mounts lists the executor's mounts.
package mounts

import (
	"strings"

	"github.com/prometheus/procfs"
)

// unescape undoes what the kernel does to a path in mountinfo.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// List returns them with their paths as programs spell them.
func List() ([]*procfs.MountInfo, error) {
	all, err := procfs.GetMounts()
	for _, m := range all {
		m.Root, m.MountPoint = unescape(m.Root), unescape(m.MountPoint)
	}
	return all, err
}

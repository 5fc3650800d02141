package run

import (
	"fmt"
	"os"
	"strings"
)

// OpenForWriting returns the paths of the files that the processes below this one may write to.
func OpenForWriting() (paths []string) {
	for _, p := range descendants() {
		dir := fmt.Sprintf("/proc/%d/fd/", p.PID)
		links, _ := os.ReadDir(dir) // it may just have exited
		for _, link := range links {
			// A link's permissions are those with which its file was opened.
			if path, _ := os.Readlink(dir + link.Name()); strings.HasPrefix(path, "/") {
				if info, err := link.Info(); err == nil && info.Mode()&0o200 != 0 {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// Package machine describes the computer that an embedded cluster runs on.
package machine

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/prometheus/procfs"
)

// Check returns nil if this system can run executors, and otherwise the fix.
func Check() error { return check(runtime.GOOS) }

func check(system string) error {
	if system == "linux" {
		return nil
	}
	return fmt.Errorf("the embedded cluster needs Linux, and this is %s; "+
		"name a Mesos cluster with --master, or a tfmesos server with --server", system)
}

// Memory returns the size of the machine's memory, in bytes.
func Memory() (uint64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return 0, err
	}
	if info.MemTotalBytes == nil {
		return 0, errors.New("/proc/meminfo has no MemTotal")
	}
	return *info.MemTotalBytes, nil
}

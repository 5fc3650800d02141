package container

import (
	"errors"

	"golang.org/x/sys/unix"
)

// awaitExit waits for a child to exit, and leaves it unreaped.
func awaitExit(pid int) {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

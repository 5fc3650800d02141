package run

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// A lifeline has the kernel kill a process group when this process dies, even
// by SIGKILL. Pdeathsig reaches only the direct child, which is often a shell.
//
// It is a pipe that nothing is written to. The group inherits the read end,
// set to signal the group when it becomes readable, and that happens when the
// write end, which only this process has, is closed.
type lifeline struct{ read, write int }

func newLifeline() (*lifeline, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot create a pipe: %w", err)
	}
	return &lifeline{read: fds[0], write: fds[1]}, nil
}

// arm ties a group to the lifeline. Where a sandboxed kernel refuses, Pdeathsig remains.
func (l *lifeline) arm(group int) {
	for _, call := range [][2]int{
		{unix.F_SETOWN, -group},
		{unix.F_SETSIG, int(unix.SIGKILL)},
		{unix.F_SETFL, unix.O_ASYNC},
	} {
		if _, err := unix.FcntlInt(uintptr(l.read), call[0], call[1]); err != nil {
			return
		}
	}
}

func (l *lifeline) close() {
	_ = unix.Close(l.read)
	_ = unix.Close(l.write)
}

package run

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A Terminal is a pseudoterminal for one program.
type Terminal struct{ user, program *os.File }

// OpenTerminal returns a terminal that has no size yet.
func OpenTerminal() (*Terminal, error) {
	user, program, err := pty.Open()
	if err != nil {
		return nil, err
	}
	// The library leaves it blocking, and then neither a deadline nor Close would end a read.
	return &Terminal{user, program}, unix.SetNonblock(int(user.Fd()), true)
}

// Write types on the terminal.
func (t *Terminal) Write(p []byte) (int, error) { return t.user.Write(p) }

// Resize also tells the program in the foreground. It does nothing to a closed terminal.
func (t *Terminal) Resize(rows, columns uint32) {
	raw, _ := t.user.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(rows), Col: uint16(columns)})
	})
}

// Close hangs up on whatever still uses the terminal.
func (t *Terminal) Close() {
	_, _ = t.user.Close(), t.program.Close() // the second is closed once a program has it
}

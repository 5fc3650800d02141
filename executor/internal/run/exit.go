package run

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalBase plus a signal's number is the exit code that shells give to a process which the signal ended.
const signalBase = 128

// Exit says how a program ended.
type Exit struct {
	// Code is the exit code, or 128 plus Signal.
	Code int
	// Signal is the signal that ended the program, or zero.
	Signal syscall.Signal
	// Stopped is set if the program was still running when it was told to end.
	Stopped bool
	// Survivors is set if some process outlasted SIGKILL: it is stuck in the kernel, or another user's.
	Survivors bool
	// CutShort names the processes that the program left running, and that were ended by a signal for it.
	CutShort []string
	// OOM is what the kernel killed for lack of memory while the program ran.
	OOM OOMKills
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return endedBy(status.Signal())
	}
	return Exit{Code: status.ExitStatus()}
}

func endedBy(signal syscall.Signal) Exit { return Exit{Code: signalBase + int(signal), Signal: signal} }

// SIGKILLed reports whether SIGKILL ended the program, or the child of a shell that passed this on.
func (e Exit) SIGKILLed() bool { return e.Code == signalBase+int(syscall.SIGKILL) }

// SignalName returns a name such as "SIGKILL", or "" if no signal ended the program.
func (e Exit) SignalName() string {
	if name := unix.SignalName(e.Signal); name != "" || e.Signal == 0 {
		return name
	}
	return fmt.Sprintf("signal %d", int(e.Signal))
}

// String completes a sentence that begins with the program.
func (e Exit) String() string {
	if e.Signal != 0 {
		return "was ended by " + e.SignalName()
	}
	return fmt.Sprintf("exited with code %d", e.Code)
}

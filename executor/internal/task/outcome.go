package task

import (
	"errors"
	"strings"
	"syscall"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// stopped is the cause with which a task's term ends.
type stopped struct{ outcome *pb.Outcome }

func (s stopped) Error() string { return s.outcome.Reason }

// requestOutcome explains a task that the driver asked to stop.
func requestOutcome(origin driver.Origin) *pb.Outcome {
	switch origin {
	case driver.Shutdown:
		return cause.Shutdown.Because("The agent shut the task's executor down.")
	case driver.Signal:
		return cause.Shutdown.Because("The task's executor was stopped by a signal.")
	case driver.AgentLost:
		return cause.AgentLost.Because("The task was stopped because its agent went away and did not return.")
	}
	return cause.Killed.Because("The task was killed on request.")
}

// startOutcome explains a command that did not start.
func startOutcome(launch *pb.Launch, program string, env run.Env, err error) *pb.Outcome {
	notFound := errors.Is(err, run.ErrNotFound)
	switch {
	case notFound && launch.Cmd != "":
		return cause.NoShell.Because(`The job's "cmd" needs %s, which its image lacks; give the program and its arguments as "args" instead.`, shell)
	case notFound && strings.Contains(program, "/"):
		return cause.CommandNotFound.Because(`The program %q does not exist; correct the job's "args" or its image.`, program)
	case notFound:
		return cause.CommandNotFound.Because(`The program %q is not on the job's PATH (%s); install it, or give its full path in "args".`, program, env["PATH"])
	case errors.Is(err, run.ErrNotExecutable):
		return cause.CannotStart.Because(`The program %q is not an executable file for the task's user; make it one with chmod +x, or put its interpreter before it in "args".`, program)
	case errors.Is(err, run.ErrNoInterpreter):
		return cause.CannotStart.Because("The program %q names an interpreter or a dynamic loader that is missing where the task runs; "+
			"correct a script's #! line, or use an image that has it.", program)
	case errors.Is(err, syscall.ENOEXEC) && strings.HasPrefix(run.FirstLine(program), "\uFEFF#!"):
		return cause.CannotStart.Because("The script %s has a byte-order mark, which hides its #! line from Linux; save it as UTF-8 without one.", program)
	case errors.Is(err, syscall.ENOEXEC):
		return cause.CannotStart.Because("The program %q is not in a format that the agent can run; begin a script with a #! line, and build a binary for the agent's architecture.", program)
	case errors.Is(err, syscall.E2BIG):
		return cause.CannotStart.Because("The job's command or environment is too long for Linux; move the long part into a file.")
	}
	return cause.CannotStart.Because("The program %q cannot start (%v); check that the task's user can run it.", program, err)
}

// exitOutcome explains a command that ended of itself.
func exitOutcome(launch *pb.Launch, exit run.Exit) *pb.Outcome {
	code := cause.ExitCode
	if exit.Signal != 0 {
		code = cause.Signal
	}
	memory := report.Memory(launch.MemMib)
	ours := exit.OOM.Ours(launch.Container)
	switch {
	case exit.Code == 0:
		return &pb.Outcome{}
	case ours && exit.SIGKILLed():
		return cause.OutOfMemory.Because("The command ran out of memory and the kernel killed it; raise %s.", memory)
	case ours:
		return cause.OutOfMemory.Because("The command %s after the kernel killed one of its processes for lack of memory; raise %s.", exit, memory)
	case exit.OOM.Count > 0 && exit.SIGKILLed():
		return code.Because("The command %s while the host was short of memory; the agent's kernel log shows whether that was why.", exit)
	}
	return code.Because("The command %s.", exit)
}

// remark tells what a command's exit code does not.
func (t *Task) remark(argv []string, env run.Env, exit run.Exit, outcome *pb.Outcome) {
	if exit.OOM.Ours(t.launch.Container) && cause.Code(outcome.Cause) != cause.OutOfMemory {
		t.warn("The kernel killed %d of the command's processes for lack of memory, so its results may be incomplete; raise %s.", exit.OOM.Count, report.Memory(t.launch.MemMib))
	}
	if len(exit.CutShort) > 0 && exit.Code == 0 {
		t.warn("The command ended while %s still ran, which was then stopped; to let it finish, end the command with \"wait\".", strings.Join(exit.CutShort, ", "))
	}
	if exit.Survivors {
		t.warn("Some of the task's processes cannot be killed; look for them on the agent.")
	}
	if hint := windowsLineEnds(argv, env, exit.Code == exitCannotRun || exit.Code == exitNotFound); hint != "" && cause.Code(outcome.Cause) == cause.ExitCode {
		outcome.Reason += " " + hint
	} else if hint != "" {
		t.warn("%s", hint)
	}
}

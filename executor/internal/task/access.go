package task

import (
	"io"
	"syscall"

	"github.com/tfmesos/tfmesos/proto/cause"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Run returns the last status, by which time no process is left and the locks are free.
func (t *Task) Run(progress func(driver.Status)) driver.Status {
	t.mask = secret.NewMask(t.launch.Secrets)
	if len(t.mask) == 0 {
		return t.runToEnd(progress)
	}
	hide := func(status driver.Status) driver.Status {
		status.Message, status.Data = t.mask.Text(status.Message), t.mask.Report(status.Data)
		return status
	}
	return hide(t.runToEnd(func(status driver.Status) { progress(hide(status)) }))
}

// grant decides what the task's programs may do and know, before the first of them starts.
func (t *Task) grant(env run.Env) (revoke func(), failure *pb.Outcome) {
	if t.launch.NoNewPrivileges {
		// The flag is a thread's, and a program may be started from any.
		if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
			return func() {}, cause.CannotStart.Because("The task cannot be held to its account (%v); use a static executor, on Linux 3.5 or later.", errno)
		}
	}
	if problem := t.launch.SecretProblem; problem != "" {
		return func() {}, cause.NoSecret.Because("The task did not start, because %s; have the operator mend that, then retry the job.", problem)
	}
	files, err := secret.Give(t.launch.Secrets, env, t.sandbox())
	if err != nil {
		failure = cause.NoSecret.Because(`The task cannot be given a secret file (%v); choose a path that is free and that `+
			`its user may create, such as /run/secrets/NAME in a container.`, err)
	}
	return files.Close, failure
}

// masked returns a stream that hides the secrets, and a function to call at its end.
// Without secrets it is w itself, which a program can then write to directly.
func (t *Task) masked(w io.Writer) (stream io.Writer, flush func()) {
	if len(t.mask) == 0 {
		return w, func() {}
	}
	masked := t.mask.Writer(w)
	return masked, func() { _ = masked.Flush() } // a full disk costs log lines, and not the task
}

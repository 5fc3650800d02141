package task

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// grant limits the privileges of the task's programs and gives them their secrets, before the first of them starts.
func (t *Task) grant(env run.Env, sandbox string) (revoke func(), failure *pb.Outcome) {
	if t.launch.NoNewPrivileges {
		// The flag is a thread's, and a program may be started from any.
		if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
			return func() {}, cause.CannotStart.Because("The task cannot be confined to its account (%v); use a static executor, on Linux 3.5 or later.", errno)
		}
	}
	if problem := t.launch.SecretProblem; problem != "" {
		return func() {}, cause.NoSecret.Because("The task did not start, because %s; have the operator fix that, then retry the job.", problem)
	}
	files, err := secret.Give(t.launch.Secrets, env, sandbox)
	if err != nil {
		failure = cause.NoSecret.Because(`The task cannot be given a secret file (%v); choose a path that is free and that `+
			`its user may create, such as /run/secrets/NAME in a container.`, err)
	}
	return files.Close, failure
}

// masked returns a stream that hides the secrets, and a function to call at its end.
func (t *Task) masked(w io.Writer) (stream io.Writer, flush func()) {
	if len(t.mask) == 0 {
		return w, func() {}
	}
	masked := t.mask.Writer(w)
	return masked, func() { _ = masked.Flush() } // a full disk costs log lines, and not the task
}

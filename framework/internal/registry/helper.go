package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/docker/docker-credential-helpers/client"
	"github.com/docker/docker-credential-helpers/credentials"
)

const (
	helperPrefix = "docker-credential-"
	// answerLifetime is far shorter than that of any registry's token.
	answerLifetime = time.Minute
	// helperWaitDelay is how long a helper's children may hold its output open.
	helperWaitDelay = 250 * time.Millisecond
	// tokenUser is the user name by which a helper marks an identity token.
	tokenUser = "<token>"
)

type question struct{ helper, host string }

type answer struct {
	login
	expires time.Time
}

func helperProgram(helper string) string {
	if strings.Contains(helper, "/") {
		return helper
	}
	return helperPrefix + strings.TrimPrefix(helper, helperPrefix)
}

// ask returns a helper's login for a host. Only a login is remembered, so a mended helper works at once.
func (l *Logins) ask(ctx context.Context, helper, host string) (login, error) {
	key, asked := question{helper, host}, l.now()
	l.mu.Lock()
	known := l.answers[key]
	l.mu.Unlock()
	if asked.Before(known.expires) {
		return known.login, nil
	}
	found, err := l.runHelper(ctx, helperProgram(helper), server(host))
	if found != (login{}) {
		l.mu.Lock()
		l.answers[key] = answer{found, asked.Add(answerLifetime)}
		l.mu.Unlock()
	}
	return found, err
}

func (l *Logins) runHelper(ctx context.Context, program, server string) (login, error) {
	var run helperRun
	got, err := client.Get(func(args ...string) client.Program {
		run.cmd = exec.CommandContext(ctx, program, args...)
		return &run
	}, server)
	// The library's error quotes the helper's output, so it goes no further.
	byHand := fmt.Sprintf("to see why, run %q as the user that runs tfmesos", "echo "+server+" | "+program+" get")
	switch {
	case err == nil && got.Secret == "", credentials.IsErrCredentialsNotFound(err):
		return login{}, nil
	case err == nil && got.Username == tokenUser:
		return login{identityToken: got.Secret}, nil
	case err == nil:
		return login{username: got.Username, password: got.Secret}, nil
	case ctx.Err() != nil:
		return login{}, fmt.Errorf("%s did not answer in %s; %s", program, l.timeout, byHand)
	case run.err == nil:
		return login{}, fmt.Errorf("%s did not answer as a credential helper does; %s", program, byHand)
	case errors.As(run.err, new(*exec.ExitError)):
		return login{}, fmt.Errorf("%s failed (%s); %s", program, run.cmd.ProcessState, byHand)
	}
	return login{}, fmt.Errorf("%w; install the helper where the scheduler runs", run.err)
}

// helperRun is a client.Program that can be stopped, and whose standard error stays out of this process's log.
type helperRun struct {
	cmd *exec.Cmd
	err error
}

func (r *helperRun) Input(in io.Reader) { r.cmd.Stdin = in }

func (r *helperRun) Output() (out []byte, _ error) {
	// In a session of its own, a helper cannot prompt on the terminal, and ends with its children.
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	r.cmd.Cancel = func() error { return syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) }
	r.cmd.WaitDelay = helperWaitDelay
	if out, r.err = r.cmd.Output(); errors.Is(r.err, exec.ErrWaitDelay) {
		r.err = nil // it answered, and left a daemon such as gpg-agent behind
	}
	return out, r.err
}

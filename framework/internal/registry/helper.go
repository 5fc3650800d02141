package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/docker/docker-credential-helpers/credentials"
)

const (
	helperPrefix = "docker-credential-"
	// answerLifetime is far shorter than that of any registry's token.
	answerLifetime = time.Minute
	// helperWaitDelay is how long a helper's children may keep its output open.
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

// ask returns a helper's login for a host. Only a login is remembered, so a repaired helper works at once.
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

// runHelper asks a helper, whose standard error stays out of this process's log. No error quotes its output.
func (l *Logins) runHelper(ctx context.Context, program, server string) (login, error) {
	cmd := exec.CommandContext(ctx, program, credentials.ActionGet)
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(server), helperWaitDelay
	// In a session of its own, a helper cannot prompt on the terminal, and ends with its children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // it answered, and left a daemon such as gpg-agent behind
	}

	var got credentials.Credentials
	answered := err == nil && json.NewDecoder(bytes.NewReader(out)).Decode(&got) == nil
	byHand := fmt.Sprintf("to see why, run %q as the user that runs tfmesos", "echo "+server+" | "+program+" get")
	switch {
	case answered && got.Secret == "", err != nil && credentials.IsErrCredentialsNotFoundMessage(string(out)):
		return login{}, nil
	case answered && got.Username == tokenUser:
		return login{identityToken: got.Secret}, nil
	case answered:
		return login{username: got.Username, password: got.Secret}, nil
	case ctx.Err() != nil:
		return login{}, fmt.Errorf("%s did not answer in %s; %s", program, l.timeout, byHand)
	case err == nil:
		return login{}, fmt.Errorf("%s did not answer as a credential helper does; %s", program, byHand)
	case errors.As(err, new(*exec.ExitError)):
		return login{}, fmt.Errorf("%s failed (%s); %s", program, cmd.ProcessState, byHand)
	}
	return login{}, fmt.Errorf("%w; install the helper where the scheduler runs", err)
}

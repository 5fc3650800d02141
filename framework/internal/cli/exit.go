package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
)

// The exit codes.
const (
	exitOK          = 0
	exitJobFailed   = 1
	exitBadInput    = 2
	exitUnreachable = 3
	exitDetached    = 130 // as a shell reports Ctrl-C
)

// errInterrupted ends a command that a signal has cut short.
var errInterrupted = exitError{exitJobFailed, errors.New("interrupted")}

// exitError gives an error its exit code. With no cause, all has been said already.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// statusOf returns the HTTP status with which the server refused a request, or 0 if it did not.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*client.Error](err); ok {
		return answer.Status
	}
	return 0
}

// fromServer classifies the error of a client's method.
func fromServer(err error) error {
	if status := statusOf(err); err == nil || status != 0 && status < http.StatusInternalServerError {
		return err
	}
	return exitError{exitUnreachable, err}
}

// exitCode returns the code with which an error ends the command.
func exitCode(err error) int {
	switch exit, ok := errors.AsType[exitError](err); {
	case err == nil:
		return exitOK
	case ok:
		return exit.code
	case errors.As(err, new(*mesos.UnreachableError)):
		return exitUnreachable
	}
	return exitBadInput
}

// report tells the user of the error that ends the command, unless it has no cause to tell.
func (t *terminal) report(err error) {
	if exit, ok := errors.AsType[exitError](err); err == nil || ok && exit.cause == nil {
		return
	}
	for line := range strings.Lines(err.Error()) {
		t.say("%s", strings.TrimRight(line, "\n"))
	}
	if t.json() && !t.printedJSON {
		_ = t.printJSON(&client.Error{Message: err.Error(), Problems: api.ToError(err).Problems}) // already failing
	}
}

// needs is a cobra.PositionalArgs whose error says what is missing. A negative most means any number.
func needs(what string, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || most >= 0 && len(args) > most {
			return fmt.Errorf("%s takes %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}

// untilSignal returns a context that ends with Ctrl-C, SIGTERM or one of the other signals.
func untilSignal(ctx context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, append(others, os.Interrupt, syscall.SIGTERM)...)
}

package cmdutil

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
	ExitOK          = 0
	ExitJobFailed   = 1
	ExitBadInput    = 2
	ExitUnreachable = 3
	ExitTimeout     = 124 // as timeout(1) does
	ExitDetached    = 130 // as a shell reports Ctrl-C
)

// ErrInterrupted ends a command that a signal has cut short.
var ErrInterrupted = ExitError{Code: ExitJobFailed, Cause: errors.New("interrupted")}

// ExitError gives an error its exit code. With no cause, all has been said already.
type ExitError struct {
	Code  int
	Cause error
}

func (e ExitError) Error() string { return fmt.Sprint(e.Cause) }
func (e ExitError) Unwrap() error { return e.Cause }

// StatusOf returns the HTTP status with which the server refused a request, or 0 if it did not.
func StatusOf(err error) int {
	if answer, ok := errors.AsType[*client.Error](err); ok {
		return answer.Status
	}
	return 0
}

// FromServer classifies the error of a client's method.
func FromServer(err error) error {
	if status := StatusOf(err); err == nil || errors.As(err, new(ExitError)) || status != 0 && status < http.StatusInternalServerError {
		return err
	}
	return ExitError{Code: ExitUnreachable, Cause: err}
}

// ExitCode returns the code with which an error ends the command.
func ExitCode(err error) int {
	switch exit, ok := errors.AsType[ExitError](err); {
	case err == nil:
		return ExitOK
	case ok:
		return exit.Code
	case errors.As(err, new(*mesos.UnreachableError)):
		return ExitUnreachable
	}
	return ExitBadInput
}

// OutputError returns the error of the first write to standard output or standard error that failed, or nil.
func (t *Terminal) OutputError() error {
	if err := t.Screen.Failure(); err != nil {
		return ExitError{Code: ExitBadInput, Cause: fmt.Errorf("some output was lost: %w", err)}
	}
	return nil
}

// Report tells the user of the error that ends the command, unless it has no cause to tell.
func (t *Terminal) Report(err error) {
	if exit, ok := errors.AsType[ExitError](err); err == nil || ok && exit.Cause == nil {
		return
	}
	for line := range strings.Lines(err.Error()) {
		t.Say("%s", strings.TrimRight(line, "\n"))
	}
	if t.JSON() && !t.printedJSON {
		_ = t.PrintJSON(&client.Error{Message: err.Error(), Problems: api.ToError(err).Problems}) // already failing
	}
}

// Needs is a cobra.PositionalArgs whose error says what is missing. A negative most means any number.
func Needs(what string, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || most >= 0 && len(args) > most {
			return fmt.Errorf("%s takes %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}

// UntilSignal returns a context that ends with Ctrl-C, SIGTERM or one of the other signals.
func UntilSignal(ctx context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, append(others, os.Interrupt, syscall.SIGTERM)...)
}

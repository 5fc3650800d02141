// Package cli is the tfmesos command: one file for each subcommand, and one place for exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// The exit codes.
const (
	exitOK          = 0
	exitJobFailed   = 1
	exitBadInput    = 2
	exitUnreachable = 3
	exitDetached    = 130 // as a shell reports Ctrl-C
)

// Streams are the command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// terminal is how commands talk to their user.
type terminal struct {
	Streams
	screen      *tty.Screen
	format      string
	printedJSON bool
	// ranking and showTasks say how to print a sweep's results.
	ranking   ranking
	showTasks bool
	// muted, if set, selects the tasks whose logs are not shown.
	muted func(client.Task) bool
	// reword, if set, rewrites each warning.
	reword func(string) string
}

// Main runs the command with its arguments, and returns its exit code.
func Main(version string, args []string, streams Streams) int {
	screen := tty.New(streams.Out, streams.Err)
	defer screen.Close()
	streams.Out, streams.Err = screen.Out, screen.Err
	term := &terminal{Streams: streams, screen: screen}

	root := rootCommand(term, version)
	root.SetArgs(args)
	err := root.ExecuteContext(context.Background())
	term.report(err)
	return exitCode(err)
}

func rootCommand(term *terminal, version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tfmesos",
		Short: "Run TensorFlow jobs on their own GPUs, on Mesos or on this machine",
		Long: "Run TensorFlow jobs on their own GPUs, on Mesos or on this machine.\n\n" +
			"Exit codes: 0 success; 1 a job failed or was killed; 2 bad input or usage;\n3 server or master out of reach.",
		Example: `  tfmesos init                    # writes job.json
  tfmesos submit job.json         # runs it, and shows its logs
  tfmesos run --gpus 1 -- python -c 'import tensorflow'`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if term.format != "text" && term.format != "json" {
				return fmt.Errorf("--output is %q; give text or json", term.format)
			}
			return nil
		},
	}
	root.SetVersionTemplate("tfmesos {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVarP(&term.format, "output", "o", "text", "text, or json for one JSON value on standard output")
	addConfigFlag(root, term)
	root.AddCommand(
		submitCommand(term), validateCommand(term), convertCommand(term), schemaCommand(term), serveCommand(term), backupCommand(term),
		lsCommand(term), statusCommand(term), whyCommand(term), waitCommand(term), killCommand(term), logsCommand(term), retryCommand(term),
		scaleCommand(term), restartCommand(term),
		gpusCommand(term), drainCommand(term), undrainCommand(term), pullCommand(term),
		initCommand(term), topCommand(term), usageCommand(term), cpCommand(term),
		runCommand(term), tfrunCommand(term),
		simulateCommand(term), agentConfigCommand(term), doctorCommand(term), tokenCommand(term),
	)
	root.SetOut(term.Out)
	root.SetErr(term.Err)
	addCompletion(root)
	return root
}

// exitError gives an error its exit code. With no cause, all has been said already.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// fromServer classifies the error of a client's method.
func fromServer(err error) error {
	var answer *client.Error
	if err == nil || errors.As(err, &answer) && answer.Status < http.StatusInternalServerError {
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

func (t *terminal) json() bool { return t.format == "json" }

// say writes a line for the user to standard error.
func (t *terminal) say(format string, args ...any) {
	fmt.Fprintf(t.Err, "tfmesos: %s\n", printable(fmt.Sprintf(format, args...)))
}

func (t *terminal) warn(warnings []string) {
	for i := range warnings {
		if t.reword != nil {
			warnings[i] = t.reword(warnings[i]) // in place, for the JSON that follows
		}
		t.say("warning: %s", warnings[i])
	}
}

func (t *terminal) printJSON(value any) error {
	t.printedJSON = true
	return writeJSON(t.Out, value)
}

// print writes value as JSON, or else calls text.
func (t *terminal) print(value any, text func(io.Writer)) error {
	if t.json() {
		return t.printJSON(value)
	}
	text(t.Out)
	return nil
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

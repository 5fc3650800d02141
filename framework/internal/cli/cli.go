// Package cli is the tfmesos command. Its subcommands are in the packages submit, jobs, history, interactive, cluster and server.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cluster"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/history"
	"github.com/tfmesos/tfmesos/framework/internal/cli/interactive"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobs"
	"github.com/tfmesos/tfmesos/framework/internal/cli/server"
	"github.com/tfmesos/tfmesos/framework/internal/cli/submit"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// Streams are the command's standard streams.
type Streams = cmdutil.Streams

// Main runs the command with its arguments, and returns its exit code.
func Main(version string, args []string, streams Streams) int {
	screen := tty.New(streams.Out, streams.Err)
	defer screen.Close()
	streams.Out, streams.Err = screen.Out, screen.Err
	term := &cmdutil.Terminal{Streams: streams, Screen: screen}

	root := rootCommand(term, version)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	term.Report(err)
	// No write checks for itself. A server only counts the lines of its log that it drops.
	if lost := screen.Failure(); lost != nil && cmd.Name() != "serve" && !errors.Is(err, lost) {
		term.Report(term.OutputError())
		err = cmp.Or(err, term.OutputError())
	}
	return cmdutil.ExitCode(err)
}

func rootCommand(term *cmdutil.Terminal, version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tfmesos",
		Short: "Run TensorFlow jobs on their own GPUs, on Mesos or on this machine",
		Long: "Run TensorFlow jobs on their own GPUs, on Mesos or on this machine.\n\n" +
			"Exit codes: 0 success; 1 a job failed or was killed; 2 bad input or usage;\n3 server or master out of reach; 124 wait --timeout ran out.",
		Example: `  tfmesos init                    # writes job.json
  tfmesos submit job.json         # runs it, and shows its logs
  tfmesos run --gpus 1 -- python -c 'import tensorflow'`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tfmesos {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	term.AddFlags(root)
	root.AddCommand(slices.Concat(submit.Commands(term), jobs.Commands(term), history.Commands(term), interactive.Commands(term), cluster.Commands(term), server.Commands(term))...)
	root.SetOut(term.Out)
	root.SetErr(term.Err)
	addCompletion(root, term)
	return root
}

// flagError says where to find help, and what to give in place of a size such as 2g.
func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if unit, _ := pflag.UnquoteUsage(invalid.GetFlag()); unit == "MIB" {
			return fmt.Errorf("--%s is %q; give MiB, such as 2048", invalid.GetFlag().Name, invalid.GetValue())
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// Arguments returns what Main takes of a process's argv. Called as tfrun, the program is that subcommand.
func Arguments(argv []string) []string {
	if filepath.Base(argv[0]) == "tfrun" {
		return append([]string{"tfrun"}, argv[1:]...)
	}
	return argv[1:]
}

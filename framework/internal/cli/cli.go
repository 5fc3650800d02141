// Package cli is the tfmesos command: one file for each subcommand, and one place for exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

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
	}
	root.SetVersionTemplate("tfmesos {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	term.addFlags(root)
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

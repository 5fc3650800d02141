package submit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/interactive"
	pb "github.com/tfmesos/tfmesos/proto"
)

// addTerminalFlags gives run its -i and -t, and returns what makes its job.
func (l *launcher) addTerminalFlags(o *runOptions) func(words []string) (*madeJob, error) {
	flags := l.cmd.Flags()
	input := flags.BoolP("interactive", "i", false, "with -t: run the command, or a shell, on your terminal")
	terminal := flags.BoolP("tty", "t", false, "see -i")
	return func(words []string) (*madeJob, error) {
		switch {
		case !*input && !*terminal:
			return o.job(l.cmd, words)
		case *input != *terminal:
			return nil, errors.New("run takes -i and -t together, as -it; to pipe input to a command, use tfmesos exec -i")
		case l.JSON() && !l.dryRun && !l.detach:
			return nil, errors.New("a terminal's output is no JSON; leave out --output json")
		}
		for _, name := range []string{"workers", "ps", "servers", "sweep", "array"} {
			if flags.Changed(name) {
				return nil, fmt.Errorf("-it runs one task, and --%s several; leave one out, or enter a task with tfmesos exec -it", name)
			}
		}
		name := words
		if len(words) == 0 {
			name, words = []string{"shell"}, interactive.Shell
		}
		made, err := o.job(l.cmd, words)
		if err != nil {
			return nil, err
		}
		if !flags.Changed("id") {
			made.ID = madeID(name)
		}
		made.Extension.Interactive, l.attend = true, interactive.Attend
		return made, nil
	}
}

func notebookCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notebook [ID]",
		Short: "Start JupyterLab on a GPU, and print its URL on this machine",
		Long: `Start JupyterLab on a GPU, and print a URL that leads to it from this machine.
Notebooks are saved in the run's output folder, which starts with a copy of --upload.

With a server, Ctrl-C leaves the job running until its --timeout or tfmesos kill,
and notebook ID returns to it. Without one, Ctrl-C ends the job.`,
		Example: `  tfmesos notebook --image ` + pb.TensorFlowGPUImage + `-jupyter --upload .
  tfmesos notebook /notebook-k3x7q --port 8888`,
		Args: cobra.MaximumNArgs(1),
	}
	o := runOptions{gpus: 1, timeout: "12h"}
	o.addTaskFlags(cmd.Flags())
	cmd.Flag("gpus").Usage = "`N` GPUs"
	port := cmd.Flags().Int("port", 0, "the `PORT` on this machine (default any)")
	l := addLauncher(cmd, &follow.Printer{Terminal: term}, runFlags)
	l.attend = func(ctx context.Context, term *cmdutil.Terminal, c *client.Client, job *client.Job) error {
		err := interactive.Notebook(ctx, term, c, job, *port)
		switch {
		case l.where.Server == nil:
			interactive.Kill(ctx, term, c, job)
			term.Say("the notebooks are in %s", job.OutputDir)
		case job.State.Ended():
			term.Say("any notebooks are in its results: see tfmesos outputs %s", job.ID)
		case err == nil || cmd.Flags().NArg() == 0:
			term.Say("%[1]s goes on; return with tfmesos notebook %[1]s, or free its GPUs with tfmesos kill %[1]s", job.ID)
		}
		return err
	}

	cmd.RunE = func(cmd *cobra.Command, ids []string) (err error) {
		if *port < 0 || *port > math.MaxUint16 {
			return fmt.Errorf("--port is %d; give 1 to %d", *port, math.MaxUint16)
		}
		if len(ids) == 1 {
			return l.returnTo(cmd.Context(), ids[0])
		}
		made, err := o.job(cmd, []string{"notebook"})
		if err != nil {
			return err
		}
		made.Cmd, made.Args = interactive.NotebookCommand(cmd.Flags().Changed("upload")), nil
		made.Ports = []madePort{{interactive.NotebookPort}}
		if err := l.prepare(); err != nil {
			return err
		}
		return l.launch(made)
	}
	return cmd
}

// returnTo attends a notebook that runs already.
func (l *launcher) returnTo(ctx context.Context, id string) (err error) {
	l.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"port", "server", "server-ca", "config", "output"}, flag.Name) {
			err = fmt.Errorf("--%s is for a new notebook, and %s names one that runs; leave one out, or name the new one with --id", flag.Name, id)
		}
	})
	if err != nil {
		return err
	}
	c, err := l.ServerClient(l.cmd)
	if err != nil {
		return err
	}
	job, err := c.Job(ctx, id, client.JobOptions{})
	if err != nil {
		return cmdutil.FromServer(err)
	}
	l.where.Server = c
	return l.attend(ctx, l.Terminal, c, &job)
}

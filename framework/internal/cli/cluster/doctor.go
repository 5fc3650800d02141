package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/doctor"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/mesoshost"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// probeFlags describe the job whose device check doctor runs on each GPU.
type probeFlags struct {
	job, python string
	mem         float64
	full        bool
}

func doctorCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host, the master and every agent, and say how to mend them",
		Long: `Check this host, the master and every agent, and say how to mend them.

On every agent that is not busy, it starts a container with a GPU, as a job would.
With --image or --job, it also runs the device check on every GPU that is free. One
that fails while another on its agent passes is quarantined.

--full is the acceptance test of a GPU host: each GPU alone, one small operation on
each, two tasks side by side, and a task with no GPU. Without --image or --job, the
operation runs in ` + tfmesospb.TensorFlowGPUImage + `, which agents then pull.

It exits with 1 if a check failed, and with 3 if the server or master is out of reach.`,
		Example: `  tfmesos doctor
  tfmesos doctor --master mesos-1:5050 --full
  tfmesos doctor --job train.json`,
		Args: cobra.NoArgs,
	}
	var probe probeFlags
	cmd.Flags().BoolVar(&probe.full, "full", false, "make the whole acceptance test of a GPU host")
	cmd.Flags().String("image", "", "check every GPU in this `IMAGE`")
	cmd.Flags().Float64Var(&probe.mem, "mem", 2048, "with --image or --full: `MIB` of memory for each check")
	cmd.Flags().StringVar(&probe.python, "python", "", "with --image or --full: the `COMMAND` that starts its Python, such as 'conda run -n tf python'")
	cmd.Flags().StringVar(&probe.job, "job", "", "check every GPU with the image, env and volumes of the job in `FILE`, without running its command")
	cluster := target.AddFlags(cmd, term)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		where, err := cluster.Choose()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("image") && where.Own.Embedded.Containerizer == app.ContainerizerProcess {
			return errors.New("--containerizer process uses no image, so it cannot check --image; leave one out")
		}
		file, recommended, err := probe.file(cmd, term, where.Server != nil)
		if err != nil {
			return err
		}
		// A framework of its own must be torn down.
		ctx, stop := cmdutil.UntilSignal(cmd.Context(), syscall.SIGHUP)
		defer stop()

		facts := doctor.Facts{Masters: where.Own.Masters, Probed: len(file.Data) > 0, DefaultImage: recommended}
		if where.Server != nil {
			facts.Server = where.Server.URL()
		}
		facts.Host = lookAtHost(ctx, where.Own)
		if recommended && facts.Embedded() && (facts.Host.NoContainers || facts.Host.Found.GetDocker().GetProblem() != "") {
			file.Options.Image = "" // jobs use this machine's own Python
		}
		if where.Server != nil || facts.Host.Found != nil {
			err = examine(ctx, term, where, file, probe.full, &facts)
		}
		if ctx.Err() != nil {
			return cmdutil.ErrInterrupted
		}
		return conclude(term, facts, err)
	}
	return cmd
}

// file returns the job whose device check to run. It has no data if no check was asked for.
// Recommended is set if the user named no image, so that the job has the recommended one.
func (p probeFlags) file(cmd *cobra.Command, term *cmdutil.Terminal, forServer bool) (file jobfile.File, recommended bool, err error) {
	reader, err := jobfile.NewReader(cmd, term, forServer)
	if err != nil {
		return file, false, err
	}
	options := reader.Options
	if recommended = p.full && p.job == "" && options.Image == ""; recommended {
		options.Image = tfmesospb.TensorFlowGPUImage
	}
	switch tuned := cmd.Flags().Changed("mem") || p.python != ""; {
	case tuned && (p.job != "" || options.Image == ""):
		return jobfile.File{}, false, errors.New("--mem and --python go with --image or --full; a --job has its own")
	case p.job != "":
		files, err := jobfile.ReadAll(cmd, term, []string{p.job}, forServer)
		if err != nil {
			return jobfile.File{}, false, err
		}
		return files[0], false, nil
	case options.Image == "":
		return jobfile.File{}, false, nil
	case math.IsNaN(p.mem) || p.mem < 32 || p.mem > 1e9:
		return jobfile.File{}, false, fmt.Errorf("--mem is %v; give MiB, such as 2048", p.mem)
	}
	spec := map[string]any{"id": "/doctor", "cmd": "true", "cpus": 0.5, "mem": p.mem, "gpus": 1}
	if python := strings.Fields(p.python); len(python) > 0 {
		spec["tfmesos"] = map[string]any{"python": python}
	}
	data, err := json.Marshal(spec)
	return jobfile.File{Name: "--image", Data: data, Options: options}, recommended, err
}

func lookAtHost(ctx context.Context, own app.Config) doctor.Host {
	h := doctor.Host{
		Executor: cmp.Or(own.Executor, artifact.DefaultPath()), DockerInstalled: mesoshost.DockerInstalled(),
		NoContainers: own.Embedded.Containerizer == app.ContainerizerProcess,
	}
	h.Found, h.Err = gpu.Local(ctx, h.Executor, "")
	if h.Mesos, h.MesosProblem = mesoshost.Check(ctx); h.MesosProblem != nil {
		h.RunsAgent, h.RunsMaster = mesoshost.Runs("mesos-agent") || mesoshost.Runs("mesos-slave"), mesoshost.Runs("mesos-master")
	}
	return h
}

// examine has the scheduler examine its agents, and adds the outcome to the facts.
func examine(ctx context.Context, term *cmdutil.Terminal, where target.Target, probe jobfile.File, full bool, facts *doctor.Facts) error {
	c, done, err := where.Connect(ctx, term)
	if err != nil {
		return err
	}
	defer done()
	start := c.ExamineWith
	if full {
		start = c.ExamineFully
	}
	op, err := start(ctx, probe.Name, probe.Data, probe.Options)
	if err != nil {
		return cmdutil.FromServer(err)
	}
	facts.Connected = true

	// The checks are announced as they begin, since the image may have to be pulled first.
	told := map[string]bool{}
	op, err = follow.AwaitOperation(ctx, c, op, func(op client.Operation) {
		for _, task := range op.Steps {
			if task.Test == client.TestJob && !told[task.Agent] {
				told[task.Agent] = true
				term.Say("checking the GPUs of %s", task.Host)
			}
		}
	})
	if err != nil {
		return err
	}
	access, err := c.AgentAccess(ctx)
	if err != nil {
		return cmdutil.FromServer(err)
	}
	facts.Access = access.Agents
	list, err := c.GPUs(ctx)
	facts.Examined, facts.Tasks, facts.Agents = err == nil, op.Steps, list.Agents
	return cmdutil.FromServer(err)
}

// conclude prints the diagnosis. A cluster that is out of reach is part of it; any other error is not.
func conclude(term *cmdutil.Terminal, facts doctor.Facts, err error) error {
	failure := cmdutil.ExitJobFailed
	if cmdutil.ExitCode(err) == cmdutil.ExitUnreachable {
		facts.Unreachable, failure = err, cmdutil.ExitUnreachable
	} else if err != nil {
		return err
	}
	diagnosis := doctor.Diagnose(facts)
	if err := term.Print(diagnosis, func(w io.Writer) { printDiagnosis(w, diagnosis) }); err != nil || diagnosis.OK {
		return err
	}
	return cmdutil.ExitError{Code: failure}
}

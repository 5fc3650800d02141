package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/mesoshost"
)

// agentConfig is what agent-config prints as JSON.
type agentConfig struct {
	// Args are the flags, each as one argument of mesos-agent, and Env is the same as variables.
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`

	GPUs      []string `json:"gpus"`
	Runtime   string   `json:"runtime,omitempty"`
	Simulated bool     `json:"simulated"`
	Notes     []string `json:"notes"`
}

func agentConfigCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent-config",
		Short: "Print the mesos-agent flags for this host",
		Long: `Print the mesos-agent flags for this host: its GPUs' UUIDs, the way in which
its Docker lets them into a container, and what its Mesos needs to work with its
Docker and cgroups. Mesos detects the cpus, memory, disk and ports itself. Nothing
that a reboot or a driver upgrade changes is printed. Run it again after an
upgrade of Mesos, Docker or the distribution.

Given the scheduler's credential, the flags also have the agent ask for it, without
which anyone who reaches its port can read every sandbox.

It prints the way out and exits with 1 if the driver does not work, Docker cannot
use the GPUs, or this Mesos cannot run on this host.`,
		Example: `  tfmesos agent-config | xargs mesos-agent --master=mesos-1:5050 --work_dir=/var/lib/mesos
  tfmesos agent-config --format env >> /etc/tfmesos/agent.env
  tfmesos agent-config --runtime cdi --attributes rack:7`,
		Args: cobra.NoArgs,
	}
	setup := gpu.Setup{Arch: runtime.GOARCH}
	flags := cmd.Flags()
	flags.SortFlags = false
	format := flags.String("format", "flags", "flags, quoted for a shell or xargs; or env, for /etc/default or systemd's EnvironmentFile")
	runtimeName := flags.String("runtime", "", "gpus, nvidia, cdi, devices, or mesos for its own isolator (default the best that Docker supports)")
	flags.StringVar(&setup.Resources, "resources", "", "more of mesos-agent's `RESOURCES`, such as 'cpus:14;mem:60000'")
	flags.StringVar(&setup.Attributes, "attributes", "", "more of mesos-agent's `ATTRIBUTES`, such as rack:7")
	simulatedDir := flags.String("simulated", "", "declare the GPUs that simulate-gpus made in `DIR`")
	mesosAgent := flags.String("mesos-agent", "", "`FILE` of the mesos-agent that gets the flags (default the one on PATH, in /usr/local/sbin or in /usr/sbin)")
	socket := flags.String("docker-socket", "", "`FILE` of the socket of the agent's Docker engine (default the one that the docker command uses)")
	credentials := flags.String("http-credentials", "", "`FILE` of the principals that may read sandboxes, in Mesos's JSON (default "+mesoshost.CredentialsFile+", if it is there)")
	executor := flags.String("executor", "", "`FILE` of the executor, which looks at the host (default the one installed with this program)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *format != "flags" && *format != "env" {
			return fmt.Errorf("--format is %q; give flags or env", *format)
		}
		if *runtimeName != "" {
			if setup.Runtime, err = gpu.ParseRuntime(*runtimeName); err != nil {
				return fmt.Errorf("--runtime %w", err)
			}
		}
		if *simulatedDir != "" {
			if *simulatedDir, err = filepath.Abs(*simulatedDir); err != nil {
				return err
			}
			if err := gpu.CheckSimulatedDir(*simulatedDir); err != nil {
				return fmt.Errorf("--simulated: %w", err)
			}
		}
		if err := setup.Check(); err != nil {
			return err
		}
		authentication, err := authenticationFlags(*credentials)
		if err != nil {
			return err
		}
		if *socket, err = dockerSocket(cmd.Context(), *socket); err != nil {
			return err
		}
		if setup.Executor, err = filepath.Abs(cmp.Or(*executor, artifact.DefaultPath())); err != nil {
			return err
		}

		found, err := gpu.Local(cmd.Context(), setup.Executor, *simulatedDir, "DOCKER_HOST=unix://"+cmp.Or(*socket, mesoshost.DefaultSocket))
		if err != nil {
			return err
		}
		if *simulatedDir != "" && len(found.GetGpus()) == 0 {
			return fmt.Errorf("--simulated: %s has no simulated GPU; make some with tfmesos simulate-gpus %[1]s", *simulatedDir)
		}
		setup.Machine, err = mesoshost.Look(cmd.Context(), *mesosAgent, *socket)
		if err != nil && *mesosAgent != "" {
			return fmt.Errorf("--mesos-agent: %w; name a mesos-agent that runs on this host", err)
		} else if err != nil {
			return cmdutil.ExitError{Code: cmdutil.ExitJobFailed, Cause: fmt.Errorf("%w; %s", err, mesoshost.ReinstallFix)}
		}
		setup.AsVariables = *format == "env"
		agent, err := setup.Agent(found)
		if err != nil {
			return cmdutil.ExitError{Code: cmdutil.ExitJobFailed, Cause: err}
		}
		if agent.Flags = append(agent.Flags, authentication...); authentication == nil {
			agent.AddNote("with no credential, this agent will serve every task's files to anyone who reaches its port; put the scheduler's in %s as %s, and run this again",
				mesoshost.CredentialsFile, mesoshost.CredentialsExample)
		}
		return printAgentConfig(term, agent, *format)
	}
	return cmd
}

// authenticationFlags returns none if no file is named, and the default one is not there.
func authenticationFlags(file string) (flags []mesoshost.Flag, err error) {
	if file == "" && !mesoshost.HasCredentials() {
		return nil, nil
	}
	if file, err = filepath.Abs(cmp.Or(file, mesoshost.CredentialsFile)); err == nil {
		flags, err = mesoshost.Authentication(file)
	}
	if err != nil {
		return nil, fmt.Errorf("--http-credentials: %w", err)
	}
	return flags, nil
}

// dockerSocket returns the absolute path of the socket that the flag, DOCKER_HOST or Docker's context names, or "" if none names one.
func dockerSocket(ctx context.Context, flag string) (string, error) {
	source, given := "--docker-socket", flag
	if flag == "" {
		source, given = "DOCKER_HOST", os.Getenv("DOCKER_HOST")
	}
	if given == "" {
		source, given = "Docker's context", mesoshost.ContextSocket(ctx)
	}
	if given == "" {
		return "", nil
	}
	path := strings.TrimPrefix(given, "unix://")
	if path == "" || strings.Contains(path, "://") {
		return "", fmt.Errorf("%s is %q, but Mesos reaches Docker only through a socket of this host; give that socket's path with --docker-socket", source, given)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := mesoshost.CheckPath(path); err != nil {
		return "", fmt.Errorf("%s: %w; give the engine a socket with a plain path", source, err)
	}
	return path, nil
}

func printAgentConfig(term *cmdutil.Terminal, agent gpu.Agent, format string) error {
	config := agentConfig{
		Env: map[string]string{}, GPUs: gpu.IDs(agent.Host.Devices), Simulated: agent.Host.Simulated != "",
		Notes: append([]string{}, agent.Notes...),
	}
	if len(config.GPUs) > 0 {
		config.Runtime = string(agent.Host.Runtime)
	}
	var quoted, variables []string
	for _, flag := range agent.Flags {
		variable := "MESOS_" + strings.ToUpper(flag.Name)
		config.Args, config.Env[variable] = append(config.Args, "--"+flag.Name+"="+flag.Value), flag.Value
		// No value has a quote, so a shell, xargs and systemd all read these alike.
		quoted = append(quoted, "--"+flag.Name+"='"+flag.Value+"'")
		variables = append(variables, variable+"='"+flag.Value+"'")
	}
	for _, note := range agent.Notes {
		term.Say("%s", note)
	}
	return term.Print(config, func(w io.Writer) {
		if format == "env" {
			fmt.Fprintln(w, strings.Join(variables, "\n"))
		} else {
			fmt.Fprintln(w, strings.Join(quoted, " "))
		}
	})
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/artifact"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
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

func agentConfigCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent-config",
		Short: "Print the mesos-agent flags for this host",
		Long: `Print the mesos-agent flags for this host: its GPUs' UUIDs, and the way in which
its Docker lets them into a container. Mesos detects the cpus, memory, disk and
ports itself. Nothing that a reboot or a driver upgrade changes is printed.

It exits with 1 if the driver does not work, or Docker cannot use the GPUs.`,
		Example: `  tfmesos agent-config | xargs mesos-agent --master=mesos-1:5050 --work_dir=/var/lib/mesos
  tfmesos agent-config --format env >> /etc/default/mesos-agent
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

		found, err := gpu.Local(cmd.Context(), cmp.Or(*executor, artifact.DefaultPath()), *simulatedDir)
		if err != nil {
			return err
		}
		if *simulatedDir != "" && len(found.GetGpus()) == 0 {
			return fmt.Errorf("--simulated: %s holds no simulated GPU; make some with tfmesos simulate-gpus %[1]s", *simulatedDir)
		}
		setup.DockerInstalled = dockerInstalled()
		agent, err := setup.Agent(found)
		if err != nil {
			return exitError{exitJobFailed, err}
		}
		return printAgentConfig(term, agent, *format)
	}
	return cmd
}

// dockerInstalled tells an engine that is absent from one that is stopped or forbidden.
func dockerInstalled() bool {
	_, err := exec.LookPath("docker")
	return err == nil
}

func printAgentConfig(term *terminal, agent gpu.Agent, format string) error {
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
		// No value holds a quote, so a shell, xargs and systemd all read these alike.
		quoted = append(quoted, "--"+flag.Name+"='"+flag.Value+"'")
		variables = append(variables, variable+"='"+flag.Value+"'")
	}
	for _, note := range agent.Notes {
		term.say("%s", note)
	}
	return term.print(config, func(w io.Writer) {
		if format == "env" {
			fmt.Fprintln(w, strings.Join(variables, "\n"))
		} else {
			fmt.Fprintln(w, strings.Join(quoted, " "))
		}
	})
}

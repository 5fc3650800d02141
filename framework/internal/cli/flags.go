package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/simulated"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/mesos"
)

const (
	defaultListen = "127.0.0.1:8080"
	serverEnv     = "TFMESOS_SERVER"
	tokenEnv      = "TFMESOS_TOKEN"
	masterEnv     = "MESOS_MASTER"
)

// serverFlag names the server that a command talks to.
type serverFlag struct{ url string }

func addServerFlag(cmd *cobra.Command) *serverFlag {
	f := &serverFlag{}
	cmd.PersistentFlags().StringVar(&f.url, "server", "",
		"`URL` of the server (default $"+serverEnv+", or http://"+defaultListen+"); its token is $"+tokenEnv)
	return f
}

func (f *serverFlag) client() (*client.Client, error) {
	c, err := client.New(cmp.Or(f.url, os.Getenv(serverEnv), defaultListen))
	if err == nil {
		c.Token = strings.TrimSpace(os.Getenv(tokenEnv))
	}
	return c, err
}

// run adapts a function that needs a client to cobra's RunE.
func (f *serverFlag) run(do func(cmd *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.client()
		if err != nil {
			return err
		}
		return do(cmd, c, args)
	}
}

// frameworkFlags describe a framework, for serve and for a submit without a server.
type frameworkFlags struct {
	config             app.Config
	master, secretFile string
	// The flags that mean something on any cluster, only on Mesos, and only on the embedded one.
	common, onMesos, embedded *pflag.FlagSet
}

func addFrameworkFlags(cmd *cobra.Command, outputRoot string) *frameworkFlags {
	f := &frameworkFlags{common: &pflag.FlagSet{}, onMesos: &pflag.FlagSet{}, embedded: &pflag.FlagSet{}}
	c := &f.config

	f.common.StringVar(&c.OutputRoot, "output-root", "",
		"`DIR` that holds each run's output folder; agents must share it (default "+outputRoot+")")
	f.common.StringVar(&c.Name, "name", "tfmesos", "the framework's `NAME` in Mesos")
	f.common.StringSliceVar(&c.Roles, "role", []string{"*"}, "Mesos `ROLE` to take offers for; may be repeated")
	f.common.StringVar(&c.User, "user", "", "`ACCOUNT` on the agents that owns sandboxes and runs tasks without an image (default yours)")
	f.common.StringVar(&c.GPUResource, "gpu-resource", gpu.DefaultResource, "`NAME` of the set resource that holds GPU ids")
	f.common.StringVar(&c.Executor, "executor", "", "`FILE` of the executor (default tfmesos-executor beside this program)")
	f.common.StringVar(&c.Advertise, "advertise", "",
		"`HOST[:PORT]` at which agents fetch the executor from here (default the address that faces the master)")
	f.common.DurationVar(&c.UnreachableTimeout, "unreachable-timeout", 5*time.Minute,
		"how long a task may be unreachable before it counts as lost")

	f.onMesos.StringVar(&f.master, "master", "",
		"Mesos master as `HOST:PORT` or URL, or several with commas (default $"+masterEnv+", or the embedded cluster)")
	f.onMesos.StringVar(&c.Principal, "principal", "", "`NAME` to authenticate with, to the master and agents")
	f.onMesos.StringVar(&f.secretFile, "secret-file", "", "`FILE` that holds the principal's secret")

	f.embedded.IntVar(&c.Embedded.Agents, "agents", 1, "embedded cluster: `N` agents")
	f.embedded.IntVar(&c.Embedded.SimulateGPUs, "simulate-gpus", 0, "embedded cluster: `N` simulated GPUs per agent, in place of the real ones")
	f.embedded.BoolVar(&c.Embedded.ScalarGPUs, "scalar-gpus", false, "embedded cluster: declare GPUs as a count, not as a set of ids")
	f.embedded.Float64Var(&c.Embedded.CPUs, "agent-cpus", 0, "embedded cluster: `N` cpus per agent (default this machine's)")
	f.embedded.Float64Var(&c.Embedded.Mem, "agent-mem", 0, "embedded cluster: `MIB` of memory per agent (default this machine's)")
	f.embedded.StringVar(&c.Embedded.Containerizer, "containerizer", app.ContainerizerAuto,
		"embedded cluster: auto, docker, or process to run even jobs with an image on this host")

	for _, set := range []*pflag.FlagSet{f.onMesos, f.embedded, f.common} {
		cmd.Flags().AddFlagSet(set)
	}
	cmd.Flags().SortFlags = false
	return f
}

// given returns the first flag of the sets that the user gave, or "".
func given(sets ...*pflag.FlagSet) string {
	name := ""
	for _, set := range sets {
		set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && name == "" {
				name = "--" + flag.Name
			}
		})
	}
	return name
}

var resourceName = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// resolve checks the flags and returns what they describe. A flag beats a variable.
func (f *frameworkFlags) resolve() (app.Config, error) {
	config, cluster := f.config, f.config.Embedded
	master, embeddedFlag := f.master, given(f.embedded)
	if embeddedFlag == "" {
		master = cmp.Or(master, os.Getenv(masterEnv))
	}
	const most = 1e9 // also rules out NaN and infinity
	switch containerizers := []string{app.ContainerizerAuto, app.ContainerizerDocker, app.ContainerizerProcess}; {
	case master != "" && embeddedFlag != "":
		return config, fmt.Errorf("%s describes the embedded cluster, and --master names another; leave one out", embeddedFlag)
	case master == "" && (config.Principal != "" || f.secretFile != ""):
		return config, errors.New("--principal and --secret-file are for a Mesos cluster; name it with --master")
	case (config.Principal == "") != (f.secretFile == ""):
		return config, errors.New("--principal and --secret-file go together")
	case cluster.Agents < 1 || cluster.Agents > app.MaxAgents:
		return config, fmt.Errorf("--agents is %d; give 1 to %d", cluster.Agents, app.MaxAgents)
	case cluster.SimulateGPUs < 0 || cluster.SimulateGPUs > simulated.MaxCount:
		return config, fmt.Errorf("--simulate-gpus is %d; give 0 to %d", cluster.SimulateGPUs, simulated.MaxCount)
	case !within(cluster.CPUs, most) || !within(cluster.Mem, most):
		return config, errors.New("--agent-cpus and --agent-mem must be positive numbers")
	case !slices.Contains(containerizers, cluster.Containerizer):
		return config, fmt.Errorf("--containerizer is %q; give auto, docker or process", cluster.Containerizer)
	case !resourceName.MatchString(config.GPUResource):
		return config, fmt.Errorf("--gpu-resource is %q; give a resource's name, such as %s", config.GPUResource, gpu.DefaultResource)
	case len(config.Roles) == 0:
		return config, errors.New("--role is empty; give a role, or * for unreserved resources")
	case config.UnreachableTimeout < 0:
		return config, errors.New("--unreachable-timeout is negative; give a duration such as 5m")
	}

	var err error
	if master != "" {
		if config.Masters, err = mesos.ParseMasters(master); err != nil {
			return config, fmt.Errorf("--master or %s: %w", masterEnv, err)
		}
	}
	if f.secretFile != "" {
		secret, err := os.ReadFile(f.secretFile)
		if err != nil {
			return config, fmt.Errorf("--secret-file: %w", err)
		}
		config.Secret = strings.TrimRight(strings.TrimPrefix(string(secret), "\uFEFF"), "\r\n")
	}
	if config.User == "" {
		me, err := user.Current()
		if err != nil {
			return config, fmt.Errorf("cannot tell your account's name: %w; give it with --user", err)
		}
		config.User = me.Username
	}
	return config, nil
}

func within(value, most float64) bool { return value >= 0 && value <= most }

package target

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/simulated"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

const masterEnv = "MESOS_MASTER"

// Flags describe a framework, for serve and for a submit without a server.
type Flags struct {
	cmd    *cobra.Command
	term   *cmdutil.Terminal
	config app.Config
	mesosFlags
	// logins are those that Resolve last returned.
	logins *registry.Logins
	// The flags that mean something on any cluster, only on Mesos, and only on the embedded one.
	common, onMesos, embedded *pflag.FlagSet
}

// AddFrameworkFlags adds the flags that Resolve reads. outputRoot is the default that the help names.
func AddFrameworkFlags(cmd *cobra.Command, term *cmdutil.Terminal, outputRoot string) *Flags {
	f := &Flags{cmd: cmd, term: term, common: &pflag.FlagSet{}, onMesos: &pflag.FlagSet{}, embedded: &pflag.FlagSet{}}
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

	f.register(f.onMesos)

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

// AddFlags adds the flags that Choose reads.
func AddFlags(cmd *cobra.Command, term *cmdutil.Terminal) *Flags {
	cmdutil.AddServerFlags(cmd.Flags(), "a server", "none")
	return AddFrameworkFlags(cmd, term, "./"+defaultOutputRoot)
}

// Choose lets a flag beat a variable, which beats the config file; among equals, a server beats a master.
// With a server, it refuses the flags that describe a framework, except those that may be ignored.
func (f *Flags) Choose(mayIgnore ...string) (t Target, err error) {
	if t.Config, err = f.term.ConfigFile(); err != nil {
		return t, err
	}
	var namedBy string
	switch {
	case f.cmd.Flag("server").Value.String() != "":
		namedBy = "--server"
	case given(f.onMesos, f.embedded) != nil:
	case os.Getenv(cmdutil.ServerEnv) != "":
		namedBy = cmdutil.ServerEnv
	case os.Getenv(masterEnv) == "" && t.Config.Server != "":
		namedBy = t.Config.Where("server")
	}
	if namedBy == "" {
		t.Own, err = f.Resolve(t.Config)
		return t, err
	}
	for _, name := range given(f.onMesos, f.embedded, f.common) {
		if !slices.Contains(mayIgnore, name) {
			return t, fmt.Errorf("--%s is the server's to set, and %s names one; leave one out", name, namedBy)
		}
	}
	t.Server, err = f.term.ServerClient(f.cmd)
	return t, err
}

// given returns the names of the sets' flags that the user gave.
func given(sets ...*pflag.FlagSet) (names []string) {
	for _, set := range sets {
		set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				names = append(names, flag.Name)
			}
		})
	}
	return names
}

// withFile returns the flags' values, with the config file's for those that were not given.
func (f *Flags) withFile(file *config.File, onMesos bool) app.Config {
	c := f.config
	c.OutputRoot, c.Executor = cmdutil.FlagOr(f.cmd, "output-root", file.OutputRoot), cmdutil.FlagOr(f.cmd, "executor", file.Executor)
	c.DefaultOutputRoot = c.OutputRoot == ""
	c.Name, c.User = cmdutil.FlagOr(f.cmd, "name", file.Name), cmdutil.FlagOr(f.cmd, "user", file.User)
	c.GPUResource = cmdutil.FlagOr(f.cmd, "gpu-resource", file.GPUResource)
	if !f.common.Changed("role") && file.Roles != nil {
		c.Roles = file.Roles
	}
	c.UnreachableTimeout = cmdutil.ValueOr(f.cmd, "unreachable-timeout", c.UnreachableTimeout, file.UnreachableTimeout)
	c.CopyOutputs, c.CopyEvery = file.Artifacts.CopyOutputs, file.Artifacts.CopyEvery
	c.Jobs, c.Prepull, c.Sharing, c.Namespaces = file.Jobs, file.Prepull, file.Sharing, file.Namespaces
	c.Policy, c.Secrets, c.MaxQueuedTasks, c.MaxRequestRate = file.Policy, secret.Store(file.SecretsDir), file.MaxQueuedTasks, file.MaxRequestRate
	c.Policy.Private = append(file.PrivateFiles(), f.secretFile, f.tls.Key)
	if onMesos { // so that a cluster's file serves for a trial on this machine
		c.Advertise = cmdutil.FlagOr(f.cmd, "advertise", file.Advertise)
	}
	return c
}

// Resolve checks the flags and returns what they describe. A flag beats a variable, which beats the config file.
// It can be called again with another file, though it takes secrets out of the environment.
func (f *Flags) Resolve(file *config.File) (_ app.Config, err error) {
	master, embeddedFlags := f.master, given(f.embedded)
	if embeddedFlags == nil {
		master = cmp.Or(master, os.Getenv(masterEnv), file.Master)
	}
	c := f.withFile(file, master != "")
	cluster := c.Embedded
	const most = 1e9 // also rules out NaN and infinity
	switch containerizers := []string{app.ContainerizerAuto, app.ContainerizerDocker, app.ContainerizerProcess}; {
	case master != "" && embeddedFlags != nil:
		return c, fmt.Errorf("--%s describes the embedded cluster, and --master names another; leave one out", embeddedFlags[0])
	case cluster.Agents < 1 || cluster.Agents > app.MaxAgents:
		return c, fmt.Errorf("--agents is %d; give 1 to %d", cluster.Agents, app.MaxAgents)
	case cluster.SimulateGPUs < 0 || cluster.SimulateGPUs > simulated.MaxCount:
		return c, fmt.Errorf("--simulate-gpus is %d; give 0 to %d", cluster.SimulateGPUs, simulated.MaxCount)
	case !within(cluster.CPUs, most) || !within(cluster.Mem, most):
		return c, errors.New("--agent-cpus and --agent-mem must be positive numbers")
	case !slices.Contains(containerizers, cluster.Containerizer):
		return c, fmt.Errorf("--containerizer is %q; give auto, docker or process", cluster.Containerizer)
	case !config.ResourceName.MatchString(c.GPUResource):
		return c, fmt.Errorf("--gpu-resource is %q; give a resource's name, such as %s", c.GPUResource, gpu.DefaultResource)
	case len(c.Roles) == 0:
		return c, errors.New("--role is empty; give a role, or * for unreserved resources")
	case c.UnreachableTimeout < 0:
		return c, errors.New("--unreachable-timeout is negative; give a duration such as 5m")
	}

	if master != "" {
		err = f.resolveMesos(&c, file, master)
	} else {
		err = f.withoutMesos()
	}
	if err != nil {
		return c, err
	}
	if c.User == "" {
		me, err := user.Current()
		if err != nil {
			return c, fmt.Errorf("cannot tell your account's name: %w; give it with --user", err)
		}
		c.User = me.Username
	}
	f.logins = f.logins.Replaced(file.Registries, file.DockerConfig)
	c.Logins = f.logins
	return c, nil
}

func within(value, most float64) bool { return value >= 0 && value <= most }

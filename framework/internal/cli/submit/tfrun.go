package submit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const imageEnv = "DOCKER_IMAGE"

type tfrunRole struct {
	count, gpus int
	cpus, mem   float64
}

type tfrunOptions struct {
	worker, ps                             tfrunRole
	containerizer, extraConfig, workerLogs string
	forcePull, verbose                     bool
	volumes                                []string
}

var tfrunFlags = fieldFlags{
	"cmd": "the command", "env": "-e", "container": imageEnv, "container.volumes": "-V",
	"tfmesos.roles.worker.instances": "-w", "cpus": "-Cw", "gpus": "-Gw", "mem": "-Mw",
	"tfmesos.roles.ps.instances": "-s", "tfmesos.roles.ps.cpus": "-Cs", "tfmesos.roles.ps.gpus": "-Gs", "tfmesos.roles.ps.mem": "-Ms",
}

func tfrunCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tfrun -w N -s N [flags] -- COMMAND...",
		Short: "Run a command line that was written for douban/tfmesos",
		Long: `Run a command line that was written for douban/tfmesos's tfrun.

A shell runs the command in this folder, on -w workers and -s parameter servers,
in the image $` + imageEnv + `, until every worker has succeeded. It may hold
{ps_hosts}, {worker_hosts}, {job_name} and {task_index}. Ctrl-C kills it.
-m, -n and -r stand for --master, --name and --role.`,
		Example:            "  tfrun -w 2 -s 1 -Gw 1 -- python train.py --ps_hosts {ps_hosts} --job_name {job_name}",
		DisableFlagParsing: true,
	}
	var o tfrunOptions
	flags := cmd.Flags()
	flags.IntVarP(&o.worker.count, "nworker", "w", 0, "`N` workers")
	flags.IntVarP(&o.ps.count, "nserver", "s", 0, "`N` parameter servers")
	flags.Float64Var(&o.worker.cpus, "worker-cpus", 1, "or -Cw: `N` cpus for each worker")
	flags.IntVar(&o.worker.gpus, "worker-gpus", 0, "or -Gw: `N` GPUs for each worker")
	flags.Float64Var(&o.worker.mem, "worker-mem", 1024, "or -Mw: `MIB` of memory for each worker")
	flags.Float64Var(&o.ps.cpus, "server-cpus", 1, "or -Cs: `N` cpus for each parameter server")
	flags.IntVar(&o.ps.gpus, "server-gpus", 0, "or -Gs: `N` GPUs for each parameter server")
	flags.Float64Var(&o.ps.mem, "server-mem", 1024, "or -Ms: `MIB` of memory for each parameter server")
	flags.StringVarP(&o.containerizer, "containerizer_type", "C", "", "the container's `TYPE`: MESOS (the default) or DOCKER")
	flags.BoolVarP(&o.forcePull, "force_pull_image", "f", false, "pull the image even where the agent has it")
	flags.StringArrayVarP(&o.volumes, "volume", "V", nil, "mount `HOST:CONTAINER`; may be repeated")
	flags.StringVarP(&o.extraConfig, "extra_config", "e", "", "JSON `FILE` with an initializer and a finalizer, run before and after the command")
	flags.StringVar(&o.workerLogs, "worker-logs", "", "show only the logs of these `WORKERS`: indexes with commas, or * (default every task's)")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "also show the job that is submitted")
	flags.String("image", "", "the `IMAGE` to run in, in place of $"+imageEnv)
	launcher := addLauncher(cmd, &follow.Printer{Terminal: term}, tfrunFlags)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		words, err := parseLikeArgparse(flags, args)
		switch {
		case err != nil:
			return fmt.Errorf("%w; see tfrun --help", err)
		case flags.Changed("help"):
			return cmd.Help()
		case !flags.Changed("nworker") || !flags.Changed("nserver") || len(words) == 0:
			return errors.New("tfrun takes -w, -s and a command, as in tfrun -w 2 -s 1 -- python train.py; see tfrun --help")
		}
		if err := cmd.Root().PersistentPreRunE(cmd, words); err != nil { // it ran before the flags were read
			return err
		}
		made, err := o.job(words, flags.Changed)
		if err != nil {
			return err
		}
		if flags.Changed("worker-logs") {
			if launcher.Muted, err = o.mutedTasks(); err != nil {
				return err
			}
		}
		if err := launcher.prepare("name", "role"); err != nil {
			return err
		}
		launcher.ignoreUnused(made)
		launcher.killOnInterrupt, launcher.verbose = true, o.verbose
		return launcher.launch(made)
	}
	return cmd
}

// job makes the job. Without --upload, its command starts in this process's working folder.
func (o tfrunOptions) job(words []string, given func(flag string) bool) (*madeJob, error) {
	kind := cmp.Or(strings.ToUpper(o.containerizer), "MESOS")
	switch {
	case kind != "MESOS" && kind != "DOCKER":
		return nil, fmt.Errorf("-C is %q; give MESOS or DOCKER, and put a space between -Cw or -Cs and its value", o.containerizer)
	case o.worker.count < 0 || o.ps.count < 0 || o.worker.count+o.ps.count == 0:
		return nil, errors.New("-w and -s count tasks; give at least one")
	case o.worker.cpus == 0:
		return nil, errors.New("-Cw: 0 is too few; give the CPU cores for each worker, such as 4 or 0.5")
	}
	made := newMadeJob(words)
	made.GPUs, made.Mem = o.worker.gpus, o.worker.mem
	ps := madeRole{Instances: o.ps.count, Mem: &o.ps.mem, GPUs: &o.ps.gpus}
	if given("worker-cpus") {
		made.CPUs = o.worker.cpus
	}
	if given("worker-cpus") || given("server-cpus") { // or else it would inherit the workers'
		ps.CPUs = &o.ps.cpus
	}
	made.setGang(o.worker.count, ps)
	if image := os.Getenv(imageEnv); image != "" {
		made.container().Type, made.container().Docker.Image = kind, image
	}
	if o.forcePull {
		made.container().Docker.ForcePull = true
	}
	if err := made.addVolumes(o.volumes); err != nil {
		return nil, err
	}

	made.Cmd = undoubleBraces(strings.Join(words, " "))
	if !given("upload") {
		dir, err := os.Getwd()
		if err != nil {
			return nil, fmt.Errorf("cannot tell the working folder: %w", err)
		}
		made.Env["TFRUN_DIR"] = dir
		made.Cmd = `cd "$TFRUN_DIR" 2>/dev/null || echo "tfrun: warning: this task cannot enter $TFRUN_DIR, so it starts in $PWD;` +
			` mount that folder with -V, or add --upload ." >&2` + "\n" + made.Cmd
	}
	return made, o.addExtraConfig(made)
}

var formatParts = regexp.MustCompile(`\{\{|\}\}|\{(ps_hosts|worker_hosts|job_name|task_index)\}`)

// undoubleBraces reads {{ and }} as Python's str.format does, in a line that it would accept.
// Any other line, such as one with ${HOME} or JSON, was not written for it.
func undoubleBraces(line string) string {
	if strings.ContainsAny(formatParts.ReplaceAllString(line, ""), "{}") {
		return line
	}
	return formatParts.ReplaceAllStringFunc(line, func(part string) string {
		if len(part) == 2 {
			return part[:1]
		}
		return part
	})
}

// addExtraConfig puts the initializer and the finalizer around the command. A failure of either is the task's.
func (o tfrunOptions) addExtraConfig(made *madeJob) error {
	if o.extraConfig == "" {
		return nil
	}
	data, err := os.ReadFile(o.extraConfig)
	if err != nil {
		return fmt.Errorf("-e: %w", err)
	}
	const example = `{"initializer": "./before.sh", "finalizer": "./after.sh"}`
	report := diag.NewReport(o.extraConfig)
	text, ok := doc.Decode(data, report)
	if !ok {
		return report.Err()
	}
	tree, ok := doc.ParseJSON(text, report)
	if !ok {
		return report.Err()
	}
	fields, _ := doc.Root(tree, report).Fields(example, nil)
	if before, _ := fields.Get("initializer").Text(); before != "" {
		made.Env["TFRUN_INITIALIZER"] = before
		made.Cmd = `/bin/sh -c "$TFRUN_INITIALIZER" || exit` + "\n" + made.Cmd
	}
	if after, _ := fields.Get("finalizer").Text(); after != "" {
		made.Env["TFRUN_FINALIZER"] = after
		made.Cmd = "(\n" + made.Cmd + "\n)\n" + `status=$?; /bin/sh -c "$TFRUN_FINALIZER" && exit $status`
	}
	return report.Err()
}

func (o tfrunOptions) mutedTasks() (func(client.Task) bool, error) {
	all, shown := o.workerLogs == "*", map[int]bool{}
	for text := range strings.SplitSeq(o.workerLogs, ",") {
		index, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil && !all {
			return nil, fmt.Errorf("--worker-logs is %q; give workers' indexes such as 0,1, or '*' in quotes", o.workerLogs)
		}
		shown[index] = true
	}
	return func(task client.Task) bool { return task.Role != job.DefaultRole || !all && !shown[task.Index] }, nil
}

// ignoreUnused warns of the parts of an old command line that cannot apply, and drops them: a framework's
// name and role where a server is the framework, and a container's settings where there is no image.
func (l *launcher) ignoreUnused(made *madeJob) {
	server, added := l.where.Server, l.reader.Options
	if server != nil && (l.cmd.Flags().Changed("name") || l.cmd.Flags().Changed("role")) {
		l.Say("warning: -n and -r are ignored: the server at %s is the framework", server.URL())
	}
	if server == nil && made.Container != nil && cmp.Or(made.Container.Docker.Image, added.Image, added.DefaultImage) == "" {
		l.Say("warning: -V and -f are ignored: %s is not set, so the tasks run on their hosts", imageEnv)
		made.Container = nil
	}
}

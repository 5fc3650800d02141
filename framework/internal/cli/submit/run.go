package submit

import (
	"crypto/sha256"
	_ "embed" // for the server's program
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	pb "github.com/tfmesos/tfmesos/proto"
)

// The memory of a task, in MiB. CUDA's libraries take more of it than TensorFlow itself.
const (
	runMem    = 2048
	runGPUMem = 4096
)

type runOptions struct {
	id, mem           string
	requirements      string
	timeout           string
	priority          int
	cpus              float64
	gpus, workers, ps int
	env, volumes      []string
	servers           bool
}

// runFlags names the flag behind each field of the job that run makes.
var runFlags = fieldFlags{
	"id": "--id", "args": "the command", "cpus": "--cpus", "mem": "--mem", "gpus": "--gpus", "env": "--env",
	"container": "--image", "container.volumes": "--volume", "tfmesos.requirements": "--requirements",
	"tfmesos.roles.worker.instances": "--workers", "tfmesos.roles.ps.instances": "--ps", "tfmesos.timeout": "--timeout", "tfmesos.priority": "--priority",
}

func runCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command as a job, without a job file",
		Long: `Run a command as a job, without a job file, and follow it to its end.

No shell reads the command: its words reach the program as they are. It runs
where submit would run it, and --upload brings your code along. With -it the
command, or else a shell, runs on your terminal, and run exits with its code.`,
		Example: `  tfmesos run --gpus 1 --image ` + pb.TensorFlowGPUImage + ` --upload . -- python train.py
  tfmesos run --upload . --requirements requirements.txt -- python train.py
  tfmesos run --workers 4 --ps 1 --gpus 1 --upload . -- python train.py --task {task_index}
  tfmesos run --detach --timeout 8h --priority 10 --gpus 1 --upload . -- python train.py
  tfmesos run -it --gpus 1
  tfmesos run --servers --workers 2 --ps 1`,
	}
	var o runOptions
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	o.addTaskFlags(flags)
	flags.IntVar(&o.workers, "workers", 0, "make a gang with `N` workers")
	flags.IntVar(&o.ps, "ps", 0, "make a gang with `N` parameter servers, and one worker unless --workers is given")
	flags.BoolVar(&o.servers, "servers", false, "in place of a command, run bare TensorFlow servers and print their targets")
	jobfile.AddSweepFlags(cmd)
	launcher := addLauncher(cmd, follow.AddSortFlag(cmd, term), runFlags)
	flags.BoolVarP(&launcher.detach, "detach", "d", false, "leave the job with the server, print its id and return")
	launcher.addKeyFlag()
	makeJob := launcher.addTerminalFlags(&o)

	cmd.RunE = func(_ *cobra.Command, words []string) error {
		made, err := makeJob(words)
		if err != nil {
			return err
		}
		if launcher.key != "" && !flags.Changed("id") { // a repeat must be the same job
			made.ID = fmt.Sprintf("%s%.3x", made.ID[:strings.LastIndex(made.ID, "-")+1], sha256.Sum256([]byte(launcher.key)))
		}
		if !flags.Changed("upload") && made.Container == nil {
			warnOfLocalFiles(term, words)
		}
		if err := launcher.prepare(); err != nil {
			return err
		}
		// Nobody comes back for servers that were left with their GPUs.
		launcher.killOnInterrupt = o.servers
		return launcher.launch(made)
	}
	return cmd
}

// addTaskFlags adds those that notebook has too.
func (o *runOptions) addTaskFlags(flags *pflag.FlagSet) {
	flags.String("image", "", "the Docker `IMAGE` to run in (default the config file's, or none)")
	flags.IntVar(&o.gpus, "gpus", o.gpus, "`N` GPUs for each task but a ps")
	flags.Float64Var(&o.cpus, "cpus", 1, "`N` cpus for each task")
	flags.StringVar(&o.mem, "mem", "", fmt.Sprintf("memory for each task: `MIB`, or a size such as 8g (default %d, or %d with GPUs)", runMem, runGPUMem))
	flags.StringArrayVarP(&o.env, "env", "e", nil, jobfile.EnvUsage)
	flags.StringArrayVarP(&o.volumes, "volume", "v", nil, "mount `HOST[:CONTAINER][:ro]`; may be repeated")
	flags.StringVar(&o.requirements, "requirements", "", "first install the packages of this pip requirements `FILE`, a path within --upload")
	flags.StringVar(&o.id, "id", "", "the job's `ID` (default one made from the command)")
	flags.StringVar(&o.timeout, "timeout", o.timeout, "fail the job this long after its command has started: a `DURATION` such as 2h, or seconds")
	flags.IntVar(&o.priority, "priority", 0, "the job's priority in the queue, an `N` from -1000 to 1000; the highest goes first")
}

func (o runOptions) job(cmd *cobra.Command, words []string) (*madeJob, error) {
	given := cmd.Flags().Changed
	switch {
	case o.servers && len(words) > 0:
		return nil, errors.New("--servers takes the place of a command; leave one out")
	case !o.servers && (len(words) == 0 || words[0] == ""):
		return nil, errors.New("run takes a command, as in tfmesos run -- python train.py; see tfmesos run --help")
	case o.workers < 0 || o.ps < 0 || given("workers") && o.workers == 0 && o.ps == 0:
		return nil, errors.New("--workers and --ps count tasks; give at least one")
	case o.cpus == 0:
		return nil, errors.New("--cpus: 0 is too few; give the CPU cores for each task, such as 4 or 0.5")
	}
	made := newMadeJob(words)
	made.Args, made.GPUs, made.Mem = words, o.gpus, runMem
	made.Extension.Requirements, made.Extension.Timeout, made.Extension.Priority = o.requirements, o.timeout, o.priority
	if given("cpus") {
		made.CPUs = o.cpus
	}
	if o.servers {
		made.ID, made.Cmd = madeID([]string{"servers"}), serverCommand()
	}
	if given("id") {
		made.ID = o.id
	}
	if o.gpus > 0 {
		made.Mem = runGPUMem
	}
	var err error
	if given("mem") {
		if made.Mem, err = parseMiB(o.mem); err != nil {
			return nil, err
		}
	}
	if o.servers || given("workers") || given("ps") {
		if !given("workers") {
			o.workers = 1
		}
		ps := madeRole{Instances: o.ps}
		if !given("mem") {
			ps.Mem = new(float64(runMem))
		}
		made.setGang(o.workers, ps)
	}
	env, err := jobfile.Variables(o.env)
	if err != nil {
		return nil, err
	}
	maps.Copy(made.Env, env)
	return made, made.addVolumes(o.volumes)
}

func parseMiB(text string) (float64, error) {
	if mib, err := strconv.ParseFloat(text, 64); err == nil {
		return mib, nil // which the job's checks judge
	}
	size, err := units.RAMInBytes(text)
	if err != nil || size < 0 || size == math.MaxInt64 { // an overflow gives one or the other
		return 0, fmt.Errorf("--mem is %q; give MiB, or a size such as 8g", text)
	}
	return float64(size) / units.MiB, nil
}

// warnOfLocalFiles speaks up if the command names a file in this folder, which its task will not find.
func warnOfLocalFiles(term *cmdutil.Terminal, words []string) {
	for i, word := range words {
		onPath := i == 0 && !strings.Contains(word, "/")
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && filepath.IsLocal(word) && !onPath {
			term.Say("warning: %s is a file here, and the command starts in another folder; add --upload . to bring it along", word)
			return
		}
	}
}

//go:embed runserver.py
var serverProgram string

// serverCommand returns the line of shell that starts a bare TensorFlow server.
// Like the device check, it takes the first folder on PATH that has a Python.
func serverCommand() string {
	return `python=python3; IFS=:
for program in $(for dir in $PATH; do printf '%s/python3:%s/python:' "$dir" "$dir"; done); do
  if [ -x "$program" ]; then python=$program; break; fi
done
exec "$python" - <<'END'
` + serverProgram + "END\n"
}

package task

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// NVIDIA's images set up CUDA's forward compatibility in their ENTRYPOINT, a
// script that prints a banner on standard output and then execs its arguments.
const nvidiaEntrypoint = "nvidia_entrypoint.sh"

// NVIDIAEntrypoints returns the places of that script, the current one first.
func NVIDIAEntrypoints() []string {
	return []string{"/opt/nvidia/" + nvidiaEntrypoint, "/usr/local/bin/" + nvidiaEntrypoint}
}

// callsEntrypoint matches a command line that runs or sources the script.
const callsEntrypoint = `(?m)(^|[;&|(])\s*(\w+=\S*\s+)*((exec|source|\.|\S*sh)\s+)*["']?([^\s=]*/)?nvidia_entrypoint\.sh`

// A plan is how the task's programs start.
type plan struct {
	// command is empty if there is nothing to run.
	command []string
	// entrypoint is what the probe must run through to see the command's environment, or "".
	entrypoint string
}

// newPlan decides what the task runs, and has it pass through NVIDIA's entrypoint
// once, unless the image's own ENTRYPOINT leaves that out.
func newPlan(launch *pb.Launch, host Host, env run.Env) plan {
	var p plan
	fromImage := false
	switch {
	case launch.Cmd != "": // Docker's arguments are then only a placeholder
		p.command = []string{shell, "-c", launch.Cmd}
	case len(launch.Args) > 0:
		p.command = launch.Args
	case !launch.CheckOnly:
		p.command, fromImage = host.Argv, true
	}

	i := slices.IndexFunc(host.Entrypoints, func(path string) bool {
		_, err := env.LookPath(path)
		return err == nil
	})
	if !launch.Container || i < 0 {
		return p
	}
	if !runsEntrypoint(p.command) {
		if fromImage {
			return p
		}
		p.command = slices.Concat([]string{host.Entrypoints[i]}, p.command)
	}
	if !runsEntrypoint(launch.Python) {
		p.entrypoint = host.Entrypoints[i]
	}
	return p
}

// runsEntrypoint also sees the script behind a shell or an init, as in "tini -- nvidia_entrypoint.sh".
func runsEntrypoint(argv []string) bool {
	for i, arg := range argv {
		launched := i == 0 || slices.Contains([]string{"--", "sh", "bash", "env", "tini", "dumb-init"}, filepath.Base(argv[i-1]))
		if launched && filepath.Base(arg) == nvidiaEntrypoint || i > 0 && argv[i-1] == "-c" && regexp.MustCompile(callsEntrypoint).MatchString(arg) {
			return true
		}
	}
	return false
}

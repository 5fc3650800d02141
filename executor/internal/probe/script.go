package probe

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
)

// outputBytes is how much is kept of each of the script's streams.
const outputBytes = 256 << 10

// An answer is all that came of running the script with one interpreter.
type answer struct {
	findings
	python   []string // nil if there is no Python
	startErr error
	exit     run.Exit
	log      string
}

// gpus returns the listed GPUs. An XLA_GPU is listed even after a fallback to the CPU.
func (a answer) gpus() []*pb.Device {
	return slices.DeleteFunc(slices.Clone(a.Devices), func(d *pb.Device) bool { return d.GetType() != "GPU" })
}

// neverRan reports whether the interpreter, or its wrapper, gave up before the script began.
func (a answer) neverRan() bool {
	return !a.Started && !a.Listed && !a.exit.Stopped && !a.exit.SIGKILLed()
}

// ask runs the script with the first interpreter that has the most preferred
// library. If none has any, it returns the answer of one that at least ran.
func (c Check) ask(ctx context.Context) answer {
	var best answer
	wanted := libraries
	for _, python := range c.interpreters() {
		a := c.runScript(ctx, python, wanted)
		switch {
		case a.exit.Survivors, a.exit.Stopped:
			return a
		case !a.Absent && !a.neverRan():
			if best, wanted = a, libraries[:a.rank()%len(libraries)]; len(wanted) == 0 {
				return a
			}
		case !best.Started:
			best = a
		}
	}
	return best
}

func (c Check) interpreters() [][]string {
	if python := c.Launch.GetPython(); len(python) > 0 {
		return [][]string{python}
	}
	if c.Entrypoint != "" { // it may change PATH, so it does the search
		return [][]string{{"python3"}, {"python"}}
	}
	var found [][]string
	for _, name := range []string{"python3", "python"} {
		path, err := c.Env.LookPath(name)
		if err == nil && (found == nil || !sameInterpreter(found[0][0], path)) {
			found = append(found, []string{path})
		}
	}
	// An environment that has only "python" still comes before the system's "python3".
	folders := filepath.SplitList(c.Env["PATH"])
	position := func(python []string) int {
		return slices.IndexFunc(folders, func(dir string) bool { return filepath.Clean(dir) == filepath.Dir(python[0]) })
	}
	slices.SortStableFunc(found, func(a, b []string) int { return position(a) - position(b) })
	return found
}

// sameInterpreter also compares folders: a virtual environment's Python is a link to the system's.
func sameInterpreter(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y) && filepath.Dir(a) == filepath.Dir(b)
}

func (c Check) runScript(ctx context.Context, python []string, wanted []library) answer {
	env := maps.Clone(c.Env)
	env["TF_CPP_MIN_LOG_LEVEL"] = "0"         // some explanations are only INFO
	env["TF_CPP_VMODULE"] = "dso_loader=1"    // recent releases otherwise do not name a missing library
	env["TF_FORCE_GPU_ALLOW_GROWTH"] = "true" // the check needs little of the GPU's memory

	marker := "tfmesos-" + rand.Text() + ":"
	stdout, stderr := run.NewTail(outputBytes), run.NewTail(outputBytes)
	// Secrets are hidden before anything is cut short, which could leave a part of one.
	mask := secret.NewMask(c.Launch.GetSecrets())
	maskedOut, maskedErr := mask.Writer(stdout), mask.Writer(stderr)
	lines := &findingsWriter{marker: marker, rest: maskedOut}

	var sources []string
	for _, l := range wanted {
		sources = append(sources, l.source)
	}
	argv := slices.Concat(python, []string{"-c", program(), strings.Join(sources, ","), strconv.Itoa(len(c.Allocation.GPUs)), c.operation(), marker})
	if c.Entrypoint != "" {
		argv = slices.Insert(argv, 0, c.Entrypoint)
	}

	a := answer{python: python}
	process, err := run.Start(run.Spec{
		Argv: argv, Env: env, Stdout: lines, Stderr: maskedErr, Inherit: c.Locks,
	})
	if err != nil {
		a.startErr = err
		return a
	}
	a.exit = process.Wait(run.Ending{Term: ctx.Done(), Kill: ctx.Done()})
	a.findings = lines.result()
	a.Error = mask.Text(a.Error)
	_, _ = maskedOut.Flush(), maskedErr.Flush() // into memory
	// Some wrappers merge the two streams.
	if a.log = stderr.String(); strings.TrimSpace(a.log) == "" {
		a.log = stdout.String()
	}
	return a
}

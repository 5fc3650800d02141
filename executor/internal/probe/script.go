package probe

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
)

// outputBytes is how much is kept of each of the script's streams.
const outputBytes = 256 << 10

// An answer is all that came of running the script with one interpreter.
type answer struct {
	findings
	python   interpreter.Python // with no Argv if there is none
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

func (c Check) runScript(ctx context.Context, python interpreter.Python, wanted []library) answer {
	env := maps.Clone(python.Env)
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
	argv := slices.Concat(python.Argv, []string{"-c", program(), strings.Join(sources, ","), strconv.Itoa(len(c.Allocation.GPUs)), c.operation(), marker})
	if c.Entrypoint != "" && python.Dir == "" { // one that was found in the command has been through it
		argv = slices.Insert(argv, 0, c.Entrypoint)
	}

	a := answer{python: python}
	process, err := run.Start(run.Spec{
		Argv: argv, Env: env, Dir: python.Dir, Stdout: lines, Stderr: maskedErr, Inherit: c.Locks,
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

// command returns the words that start the interpreter.
func (a answer) command() string { return shorten(strings.Join(a.python.Argv, " ")) }

package probe

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	dryRunTimeout = 30 * time.Second
	dryRunBytes   = 4 << 20
)

// askInterpreters returns at least one answer, and all must pass. It asks the interpreter in tfmesos.python; or else
// those that the command starts; or else those of the programs that it starts, and the one on its PATH.
func (c Check) askInterpreters(ctx context.Context) []answer {
	if argv := c.Launch.GetPython(); len(argv) > 0 {
		return []answer{c.runScript(ctx, interpreter.Python{Argv: argv, Env: c.Env}, libraries)}
	}
	var own, tools []interpreter.Python
	for _, python := range c.dryRun(ctx) {
		if python.Tool {
			tools = append(tools, python)
		} else {
			own = append(own, python)
		}
	}

	var answers []answer
	var best answer
	for _, python := range own {
		a := c.runScript(ctx, python, libraries)
		if a.hasLibrary() || a.endsTheSearch() {
			answers = append(answers, a)
		} else if !best.Started {
			best = a
		}
		if a.endsTheSearch() || a.hasLibrary() && len(c.Allocation.GPUs) == 0 {
			break
		}
	}
	if len(answers) > 0 {
		return answers
	}
	if a := c.askFirst(ctx, tools); a.hasLibrary() || a.endsTheSearch() {
		return []answer{a}
	}
	if len(own) == 0 {
		best = c.askFirst(ctx, c.onPath())
	}
	return []answer{best}
}

func (a answer) hasLibrary() bool { return a.python.Argv != nil && !a.Absent && !a.neverRan() }

func (a answer) endsTheSearch() bool { return a.exit.Survivors || a.exit.Stopped }

// askFirst runs the script with the first interpreter that has the most preferred
// library. If none has any, it returns the answer of one that at least ran.
func (c Check) askFirst(ctx context.Context, pythons []interpreter.Python) answer {
	var best answer
	wanted := libraries
	for _, python := range pythons {
		a := c.runScript(ctx, python, wanted)
		switch {
		case a.endsTheSearch():
			return a
		case a.hasLibrary():
			if best, wanted = a, libraries[:a.rank()%len(libraries)]; len(wanted) == 0 {
				return a
			}
		case !best.Started:
			best = a
		}
	}
	return best
}

// dryRun returns the interpreters that the command starts, as far as that can be told beforehand. It takes
// another executor process, which can pass through the entrypoint, and which no script can make this one crash with.
func (c Check) dryRun(ctx context.Context) []interpreter.Python {
	if len(c.Command) == 0 || c.Executor == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	marker, stdout := "tfmesos-"+rand.Text()+":", run.NewTail(dryRunBytes)
	argv := slices.Concat([]string{c.Executor, interpreter.Subcommand, marker}, c.Command)
	if c.Entrypoint != "" {
		argv = slices.Insert(argv, 0, c.Entrypoint)
	}
	process, err := run.Start(run.Spec{Argv: argv, Env: c.Env, Stdout: stdout, Stderr: io.Discard})
	if err != nil {
		return nil
	}
	process.Wait(run.Ending{Term: ctx.Done(), Kill: ctx.Done()})

	var found []interpreter.Python
	for line := range strings.Lines(stdout.String()) {
		var python interpreter.Python
		if _, record, marked := strings.Cut(line, marker); marked && json.Unmarshal([]byte(record), &python) == nil {
			found = append(found, c.withTaskGPUs(python))
		}
	}
	return found
}

// withTaskGPUs undoes a command's own choice among its GPUs, since the check is of them all.
func (c Check) withTaskGPUs(python interpreter.Python) interpreter.Python {
	if devices, ok := c.Env["CUDA_VISIBLE_DEVICES"]; ok {
		python.Env["CUDA_VISIBLE_DEVICES"] = devices
	}
	return python
}

// onPath returns the interpreters on the job's PATH.
func (c Check) onPath() []interpreter.Python {
	var found []interpreter.Python
	for _, name := range []string{"python3", "python"} {
		path, err := c.Env.LookPath(name)
		if c.Entrypoint != "" { // it may change PATH, so it does the search
			path, err = name, nil
		}
		if err == nil && (found == nil || !sameInterpreter(found[0].Argv[0], path)) {
			found = append(found, interpreter.Python{Argv: []string{path}, Env: c.Env})
		}
	}
	// An environment that has only "python" still comes before the system's "python3".
	folders := filepath.SplitList(c.Env["PATH"])
	position := func(python interpreter.Python) int {
		return slices.IndexFunc(folders, func(dir string) bool { return filepath.Clean(dir) == filepath.Dir(python.Argv[0]) })
	}
	slices.SortStableFunc(found, func(a, b interpreter.Python) int { return position(a) - position(b) })
	return found
}

// isOffPath reports whether an interpreter was found in the command, and is not what its name means on the job's PATH.
func (c Check) isOffPath(python interpreter.Python) bool {
	if python.Dir == "" {
		return false
	}
	path, _ := c.Env.LookPath(filepath.Base(python.Argv[0]))
	return path != python.Argv[0] || !interpreter.IsPython(path)
}

// sameInterpreter also compares folders: a virtual environment's Python is a link to the system's.
func sameInterpreter(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y) && filepath.Dir(a) == filepath.Dir(b)
}

// Package interpreter finds the Python interpreters that a command will start, without running it.
//
// The command goes through a dry run. A shell in this process evaluates its variables, folders,
// conditions and sourced files, and follows it into scripts, but writes no file and starts no
// program, except for a few queries such as dirname.
package interpreter

import (
	"context"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// Subcommand is the executor's argument for Find, which runs in a process of its own.
const Subcommand = "find-interpreters"

const (
	// maxFound bounds the imports that a check makes, and maxDepth the scripts and wrappers within one another.
	maxFound  = 8
	maxDepth  = 16
	maxScript = 1 << 20
)

// A Python is an interpreter, as a command starts it.
type Python struct {
	// Argv takes the interpreter's own arguments after it.
	Argv []string
	Env  run.Env
	Dir  string
	// Tool is set for the interpreter of an installed program, such as torchrun or aws, which may have no part in the training.
	Tool bool
}

// searchVariables decide which library an interpreter imports, and what that one loads.
var searchVariables = []string{"PATH", "PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"}

// Key is the same for two that are sure to give the same answer to a check.
func (p Python) Key() string {
	parts := slices.Clone(p.Argv)
	for _, name := range searchVariables {
		parts = append(parts, p.Env[name])
	}
	return strings.Join(parts, "\x00")
}

var pythonName = regexp.MustCompile(`^(python|pypy)(\d[\d.]*[a-z]?)?$`)

// IsPython reports whether a program is named as an interpreter is.
func IsPython(path string) bool { return pythonName.MatchString(filepath.Base(path)) }

// Find calls found for each interpreter that a command starts. It leaves out those that
// the command may start in another environment than a dry run can tell.
func Find(ctx context.Context, argv []string, env run.Env, dir string, found func(Python)) {
	d := &dryRun{found: found, seen: map[string]bool{}}
	d.follow(ctx, call{argv: argv, env: env, dir: dir, stdout: io.Discard})
}

type dryRun struct {
	steps atomic.Int32
	// entered has each folder that the command has changed to.
	entered sync.Map

	mu    sync.Mutex // a shell's pipelines and background jobs are goroutines
	found func(Python)
	seen  map[string]bool
}

// A call is one start of a program.
type call struct {
	argv   []string
	env    run.Env
	dir    string
	stdout io.Writer
	depth  int
	tool   bool
}

// with returns the call that this one hands over to.
func (c call) with(argv ...string) call {
	c.argv, c.depth = argv, c.depth+1
	return c
}

func (c call) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

// look returns the file that a program's name stands for, or "".
func (c call) look(program string) string {
	path, _ := interp.LookPathDir(c.dir, expand.ListEnviron("PATH="+c.env["PATH"]), program)
	if path == "" {
		return ""
	}
	return c.path(path)
}

func (d *dryRun) follow(ctx context.Context, c call) {
	if len(c.argv) == 0 || c.depth > maxDepth {
		c.printUnknown()
		return
	}
	switch name, query := filepath.Base(c.argv[0]), c.query(); {
	case IsPython(name):
		d.python(c)
	case slices.Contains(shells, name):
		d.shell(ctx, c)
		return
	case query != "":
		d.steps.Add(stepsPerProgram)
		c.runQuery(ctx, query)
		return
	case name == "env":
		d.follow(ctx, c.behindEnv())
		return
	case slices.Contains(wrappers, name):
		d.follow(ctx, c.behindWrapper())
		return
	case runners[name] != nil:
		if argv := c.behindRunner(); argv != nil && d.standIn(c.dir) == c.dir { // it goes by the files of its folder
			d.add(c, argv)
		}
	default:
		if d.script(ctx, c) {
			return
		}
	}
	c.printUnknown()
}

func (c call) printUnknown() { _, _ = io.WriteString(c.stdout, unknown+"\n") }

// setupModules prepare an environment for some other command.
var setupModules = []string{"pip", "venv", "virtualenv", "ensurepip"}

// python adds an interpreter, with those of its options that change where it looks for modules.
func (d *dryRun) python(c call) {
	path := c.look(c.argv[0])
	if strings.Contains(c.argv[0], "/") {
		path = c.path(c.argv[0]) // the command may be about to make it
	}
	argv := []string{path}
	for i, arg := range c.argv[1:] {
		if arg == "-m" && i+2 < len(c.argv) && slices.Contains(setupModules, c.argv[i+2]) {
			return
		}
		if !strings.HasPrefix(arg, "-") || arg == "-c" || arg == "-m" || arg == "-" {
			break
		}
		if strings.ContainsAny(arg, "EISs") && strings.Trim(arg, "-EISsBOu") == "" {
			argv = append(argv, arg)
		}
	}
	if path != "" {
		d.add(c, argv)
	}
}

func (d *dryRun) add(c call, argv []string) {
	p := Python{Argv: argv, Env: maps.Clone(c.env), Dir: d.standIn(c.dir), Tool: c.tool}
	key := p.Key()
	if strings.Contains(key, unknown) || strings.Contains(c.argv[0], unknown) {
		return
	}
	if p.Tool {
		key += "\x00tool"
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.seen[key] && len(d.seen) < maxFound {
		d.seen[key] = true
		d.found(p)
	}
}

// script follows a program's #! line, and reports whether it has one.
func (d *dryRun) script(ctx context.Context, c call) bool {
	path := c.look(c.argv[0])
	line, ok := strings.CutPrefix(run.FirstLine(path), "#!")
	if words := strings.Fields(line); ok && len(words) > 0 {
		c.tool = filepath.Base(filepath.Dir(path)) == "bin"
		d.follow(ctx, c.with(slices.Concat(words, []string{path}, c.argv[1:])...))
		return true
	}
	return false
}

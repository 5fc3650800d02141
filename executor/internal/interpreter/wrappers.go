package interpreter

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// wrappers start the command that follows their own arguments, and change nothing that Python depends on.
var wrappers = strings.Fields(`chrt dumb-init flock horovodrun ionice mpiexec mpirun nice nohup nsys numactl
	nvidia_entrypoint.sh setsid stdbuf taskset time timeout tini unbuffer xargs xvfb-run`)

// behindWrapper returns the call of the first argument that names a program.
func (c call) behindWrapper() call {
	for i, arg := range c.argv[1:] {
		if IsPython(arg) || !strings.HasPrefix(arg, "-") && c.look(arg) != "" {
			return c.with(c.argv[i+1:]...)
		}
	}
	return c.with()
}

// behindEnv returns the call that env makes.
func (c call) behindEnv() call {
	c.env = maps.Clone(c.env)
	for args := c.argv[1:]; len(args) > 0; args = args[1:] {
		name, value, assigns := strings.Cut(args[0], "=")
		switch arg := args[0]; {
		case arg == "-S" || arg == "--":
		case arg == "-i" || arg == "-":
			c.env = run.Env{"PATH": run.DefaultPath}
		case arg == "-u" && len(args) > 1:
			args = args[1:]
			delete(c.env, args[0])
		case arg == "-C" && len(args) > 1:
			args = args[1:]
			c.dir = c.path(args[0])
		case strings.HasPrefix(arg, "-"):
			return c.with()
		case assigns:
			c.env[name] = value
		default:
			return c.with(args...)
		}
	}
	return c.with()
}

var condaOptions = strings.Fields("-n --name -p --prefix --cwd -r --root-prefix -e --env -a --attach --label")

// runners start a command in an environment that they manage, as in "conda run". Each has its options that take a value.
var runners = map[string][]string{
	"conda": condaOptions, "mamba": condaOptions, "micromamba": condaOptions,
	"pdm":    strings.Fields("-p --project --venv"),
	"pipenv": {},
	"pixi":   strings.Fields("-e --environment --manifest-path"),
	"poetry": strings.Fields("-C --directory -P --project"),
	"uv": strings.Fields(`-p --python -w --with --with-editable --with-requirements --extra --no-extra --group --no-group --only-group
		--env-file --package --project --directory --config-file --cache-dir --index --default-index -i --index-url --extra-index-url -f --find-links`),
}

// behindRunner returns the words that have the runner start Python in place of its command, or nil.
// They end before the first word that could be that command, so they never run it.
func (c call) behindRunner() []string {
	valued, path := runners[filepath.Base(c.argv[0])], c.look(c.argv[0])
	argv, runs := []string{path}, false
	for args := c.argv[1:]; len(args) > 0 && path != ""; args = args[1:] {
		switch arg := args[0]; {
		case slices.Contains(valued, arg) && len(args) > 1:
			argv, args = append(argv, arg, args[1]), args[1:]
		case arg == "-m" || arg == "--module" || arg == "--script": // uv's, for what follows
		case strings.HasPrefix(arg, "-"), arg == "run" && !runs:
			argv, runs = append(argv, arg), runs || arg == "run"
		case !runs || c.namesItsOwnPackages(arg):
			return nil
		case IsPython(arg):
			return append(argv, arg)
		default:
			return append(argv, "python")
		}
	}
	return nil
}

// namesItsOwnPackages reports whether a script has the inline metadata from which a runner makes an environment for it alone.
func (c call) namesItsOwnPackages(script string) bool {
	return strings.Contains(readScript(c.path(script)), "# /// script")
}

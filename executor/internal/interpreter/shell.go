package interpreter

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// unknown is the output of every program that a dry run does not start.
const unknown = "tfmesos_unknown_output"

// maxSteps ends a loop that only a real program would end. A program that is started takes as long as many steps.
const maxSteps, stepsPerProgram = 10_000, 30

var shells = []string{"sh", "bash", "dash", "ash"}

// errLost ends the dry run of a shell whose environment is no longer known.
var errLost = errors.New("the dry run cannot follow the command")

// shell makes a dry run of a shell's command line or script.
func (d *dryRun) shell(ctx context.Context, c call) {
	args, isLine := c.argv[1:], false
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch option := args[0]; {
		case option == "--login", !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "li"):
			return // it reads profiles first
		case strings.HasPrefix(option, "--"):
		case strings.HasSuffix(option, "o") && len(args) > 1:
			args = args[1:]
		default:
			isLine = isLine || strings.Contains(option, "c")
		}
	}
	if len(args) == 0 {
		return
	}
	source := args[0]
	if !isLine {
		source = readScript(c.path(args[0]))
	} else if args = args[1:]; len(args) == 0 {
		args = c.argv[:1]
	}

	// A shell reads as far as it runs. What follows an exec may be in another language, as in pip's scripts.
	script := &syntax.File{Name: args[0]}
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(portable(source, args[0]))) {
		if err != nil {
			break
		}
		script.Stmts = append(script.Stmts, statement)
	}
	runner, err := interp.New(
		interp.Env(expand.ListEnviron(c.env.List()...)), interp.Dir(c.dir), interp.Params(append([]string{"--"}, args[1:]...)...),
		interp.StdIO(nil, c.stdout, io.Discard), interp.CallHandler(d.step),
		interp.OpenHandler(openCopy), interp.ProcSubstHandler(substituteProcess), interp.StatHandler(d.stat), interp.AccessHandler(d.access),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, argv []string) error {
				d.follow(ctx, c.in(interp.HandlerCtx(ctx), argv))
				return nil
			}
		}))
	if err == nil {
		_ = runner.Run(ctx, script) // what it has found until it fails stands
		runner.WaitBackground()
	}
}

// in returns a call that this one, a shell, makes.
func (c call) in(shell interp.HandlerContext, argv []string) call {
	c = c.with(argv...)
	c.dir, c.stdout, c.env = shell.Dir, shell.Stdout, run.Env{}
	for name, variable := range shell.Env.Each { // a name comes again for each scope that sets it
		if variable.Exported && variable.IsSet() && variable.Kind == expand.String {
			c.env[name] = variable.Str
		} else {
			delete(c.env, name)
		}
	}
	return c
}

// step sees each command of a shell, and stops at one that changes the environment in a way that it cannot know.
func (d *dryRun) step(ctx context.Context, argv []string) ([]string, error) {
	// The second follows "export $(cat .env)".
	if d.steps.Add(1) > maxSteps || interp.HandlerCtx(ctx).Env.Get(unknown).Exported {
		return nil, errLost
	}
	switch name := argv[0]; {
	case name == unknown, name == "module", name == "ml", name == "spack":
		return nil, errLost
	case name == "ulimit", name == "trap": // this shell fails at them, which would end a script under set -e
		return []string{"true"}, nil
	case len(argv) == 1:
	case (name == "cd" || name == "pushd") && !strings.Contains(argv[len(argv)-1], unknown):
		d.entered.Store(filepath.Clean(call{dir: interp.HandlerCtx(ctx).Dir}.path(argv[len(argv)-1])), true)
	case name == "eval":
		return evaluate(strings.Join(argv[1:], " "))
	case name == "." || name == "source":
		c := call{}.in(interp.HandlerCtx(ctx), argv)
		text := cmp.Or(readScript(c.path(argv[1])), readScript(c.look(argv[1])))
		if _, err := evaluate(text); err != nil || text == "" { // the command may be about to make it
			return nil, errLost
		}
	}
	return argv, nil
}

func evaluate(text string) (argv []string, err error) {
	text = portable(text, unknown)
	_, err = syntax.NewParser().Parse(strings.NewReader(text), "")
	return []string{"eval", text}, err
}

var (
	escapedDeclaration = regexp.MustCompile(`\\(export|local)\b`)
	foreignExpansion   = regexp.MustCompile(`\$\{[(.][^}]*\}`) // zsh's or ksh's
	bashSource         = regexp.MustCompile(`\$BASH_SOURCE\b|\$\{BASH_SOURCE(\[0\])?(:?-[^}]*)?\}`)
)

// portable rewrites the forms that Bash takes and this shell does not. The activation scripts of conda, mamba and uv have them.
func portable(text, path string) string {
	text = escapedDeclaration.ReplaceAllString(text, "$1")
	text = foreignExpansion.ReplaceAllLiteralString(text, unknown)
	return bashSource.ReplaceAllLiteralString(text, path)
}

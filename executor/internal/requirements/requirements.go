// Package requirements installs a job's pip requirements file for the Python that its command starts, and caches the result.
//
// The packages go in a folder of their own, which takes the place of the user's site-packages. A virtual environment has
// none, and finds them through PYTHONPATH. So the interpreter stays the image's, however the command starts it.
package requirements

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/plain"
)

const (
	timeout   = time.Hour
	tailBytes = 32 << 10

	scriptFile = "install.py"
	// runScript keeps the modules in the working folder from hiding Python's own.
	runScript = `import sys; sys.path[:] = filter(None, sys.path); ` +
		`sys.version_info < (3, 6) and sys.exit('ERROR: tfmesos.requirements needs Python 3.6 or later, and ' + sys.executable + ' is older.'); ` +
		`import runpy; runpy.run_path(sys.argv[1], run_name='__main__')`
)

//go:embed install.py
var script []byte

// An Installation gives one task its requirements.
type Installation struct {
	Launch *pb.Launch
	// Sandbox has the upload. The task may write there.
	Sandbox string
	// Env is the command's, which Run changes.
	Env run.Env
	// Pythons returns those that the command may start with Env as it is.
	Pythons func(context.Context) []interpreter.Python
	// Locks are inherited by pip, since a build may touch the GPUs.
	Locks []*os.File
	// Log takes what pip prints.
	Log       io.Writer
	Say, Warn func(format string, args ...any)

	workspace
}

// A target is an interpreter, with what the script says of it.
type target struct {
	interpreter.Python `json:"-"`
	// Key is empty if an installation is good for one task only.
	Key               string
	UserSite, Library bool
}

// Run installs the packages, or takes them from the cache. It returns a function to call at the task's end.
// If ctx ends first, the failure means nothing.
func (in *Installation) Run(ctx context.Context) (remove func(), failure *pb.Outcome) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cached, err := in.open()
	if err != nil {
		return func() {}, in.explain(err)
	}
	if cached {
		in.prune() // the disk may be full of what killed tasks have left
		defer in.prune()
	}
	if err := cmp.Or(os.WriteFile(filepath.Join(in.dir, scriptFile), script, 0o600), os.Mkdir(in.temp(), 0o700)); err != nil {
		return in.close, in.explain(err)
	}
	python, failure := in.choose(ctx)
	switch {
	case failure != nil:
	case cached && python.Key != "":
		failure = in.installOnce(ctx, python)
	default:
		failure = in.install(ctx, python)
	}
	if failure == nil {
		failure = in.activate(ctx, python)
	}
	return in.close, failure
}

// open takes a folder in the agent's cache, or else in the sandbox.
func (in *Installation) open() (cached bool, err error) {
	err = errors.New("no task on its host could make the folder")
	if dir := in.Launch.Requirements.CacheDir; dir != "" {
		if in.workspace, err = openWorkspace(dir); err == nil {
			return true, nil
		}
	}
	in.Warn("The agent has no cache for the job's requirements (%v), so each task installs them anew.", err)
	dir, err := os.MkdirTemp(in.Sandbox, ".tfmesos-requirements-")
	if err == nil {
		in.workspace, err = openWorkspace(dir)
	}
	return false, err
}

func (in *Installation) temp() string { return filepath.Join(in.dir, "tmp") }

// choose prefers a Python that has TensorFlow, PyTorch or JAX, and then one that is not some installed program's.
func (in *Installation) choose(ctx context.Context) (chosen target, failure *pb.Outcome) {
	for _, python := range in.Pythons(ctx) {
		found, marker, stdout := target{Python: python}, "tfmesos-"+rand.Text()+":", run.NewTail(tailBytes)
		if failed := in.runScript(ctx, python, "describe", marker, stdout, io.Discard); failed != nil {
			failure = cmp.Or(failure, failed)
			continue
		}
		_, answer, _ := strings.Cut(stdout.String(), marker)
		switch {
		case json.NewDecoder(strings.NewReader(answer)).Decode(&found) != nil:
		case found.Library:
			return found, nil
		case chosen.Argv == nil && !python.Tool:
			chosen = found
		}
	}
	if chosen.Argv != nil {
		return chosen, nil
	}
	return chosen, cmp.Or(failure, in.fail("the command starts no Python, and none is on the job's PATH; use an image that has one, or name it in tfmesos.python"))
}

func (in *Installation) installOnce(ctx context.Context, python target) *pb.Outcome {
	image := cmp.Or(in.Env[pb.ImageDigestVariable], in.Launch.Requirements.Image)
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(python.Key+image)))
	held, err := in.lock(ctx, key, func() { in.Say("waiting for another task on this agent to install its requirements") })
	if err != nil {
		return in.explain(err)
	}
	defer held.Close()
	if in.restore(key) {
		in.Say("the packages of %s are in this agent's cache", in.Launch.Requirements.File)
		return nil
	}
	if failure := in.install(ctx, python); failure != nil {
		return failure
	}
	if err := in.save(key); err != nil {
		in.Warn("The job's requirements could not be cached on the agent (%v).", err)
	}
	return nil
}

func (in *Installation) install(ctx context.Context, python target) *pb.Outcome {
	in.Say("installing the packages of %s for %s", in.Launch.Requirements.File, strings.Join(python.Argv, " "))
	return in.runScript(ctx, python.Python, "install", in.packages(), in.Log, in.Log)
}

// activate shows the packages to the command, and fails one that would hide them again.
func (in *Installation) activate(ctx context.Context, python target) *pb.Outcome {
	prepend := func(name, dir string) { in.Env[name] = strings.TrimSuffix(dir+":"+in.Env[name], ":") }
	prepend("PATH", filepath.Join(in.packages(), "bin"))
	variable := "PYTHONUSERBASE"
	if python.UserSite {
		in.Env[variable] = in.packages()
	} else {
		variable = "PYTHONPATH"
		prepend(variable, filepath.Join(in.packages(), "tfmesos"))
	}
	for _, now := range in.Pythons(ctx) {
		if slices.Equal(now.Argv, python.Argv) && !strings.Contains(now.Env[variable], in.packages()) {
			return in.fail(`the command replaces %s, through which Python finds them; set it in the job's "env" instead`, variable)
		}
	}
	return nil
}

func (in *Installation) runScript(ctx context.Context, python interpreter.Python, action, argument string, stdout, stderr io.Writer) *pb.Outcome {
	env, tail := maps.Clone(python.Env), run.NewTail(tailBytes)
	env["TMPDIR"] = in.temp()
	// Secrets are hidden before anything is cut short, which could leave a part of one.
	mask := secret.NewMask(in.Launch.Secrets)
	maskedOut, maskedErr := mask.Writer(stdout), mask.Writer(io.MultiWriter(tail, stderr))
	process, err := run.Start(run.Spec{
		Argv: slices.Concat(python.Argv, []string{
			"-c", runScript, filepath.Join(in.dir, scriptFile), action, filepath.Join(in.Sandbox, pb.UploadFolder), in.Launch.Requirements.File, argument,
		}),
		Env: env, Dir: python.Dir, Stdout: maskedOut, Stderr: maskedErr, Inherit: in.Locks,
	})
	if err != nil {
		return in.fail("%s cannot start (%v); name the command's interpreter in tfmesos.python", python.Argv[0], err)
	}
	exit := process.Wait(run.Ending{Term: ctx.Done(), Kill: ctx.Done()})
	_, _ = maskedOut.Flush(), maskedErr.Flush() // a full disk costs log lines, and not the task

	var failure *pb.Outcome
	switch {
	case exit.Stopped:
		failure = in.explain(ctx.Err())
	case exit.Code == 0:
		return nil
	case exit.OOM.Ours(in.Launch.Container):
		failure = in.fail("pip ran out of memory; raise %s", report.Memory(in.Launch.MemMib))
	case strings.Contains(tail.String(), "No space left on device"):
		failure = in.explain(syscall.ENOSPC)
	default:
		failure = in.fail("%s", cmp.Or(lastError(tail.String()), python.Argv[0]+" "+exit.String()))
	}
	failure.StderrTail = tail.String()
	return failure
}

func (in *Installation) explain(err error) *pb.Outcome {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return in.fail("that took more than an hour; build an image that has the slow ones")
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return cause.DiskFull.Because("There is no room for the job's requirements; free some space on the agent, under /var/tmp.")
	}
	return in.fail("%v", err)
}

func (in *Installation) fail(format string, args ...any) *pb.Outcome {
	return cause.Requirements.Because("The packages of %s cannot be installed: %s.", in.Launch.Requirements.File, strings.TrimSuffix(fmt.Sprintf(format, args...), "."))
}

var (
	errorLabel = regexp.MustCompile(`^((?i:error):|×) `)
	// private matches an address's login or query, which other users must not read in a reason.
	private = regexp.MustCompile(`(://)[^/\s]*@|\?\S+`)
)

// lastError returns the line of pip's output that says best why it failed.
func lastError(output string) string {
	var last, lastError string
	for line := range strings.Lines(plain.Text(output)) {
		if errorLabel.MatchString(line) && !strings.Contains(line, "ResolutionImpossible") { // which only points to the manual
			lastError = errorLabel.ReplaceAllString(strings.TrimSpace(line), "")
		}
		last = cmp.Or(strings.TrimSpace(line), last)
	}
	return private.ReplaceAllString(cmp.Or(lastError, last), "$1")
}

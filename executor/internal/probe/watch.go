package probe

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// The pause between looks grows from minPause to maxPause in the command's first minute. An import takes seconds.
	minPause, maxPause = 100 * time.Millisecond, 2 * time.Second
	// maxRechecks bounds the installations that are checked after a command.
	maxRechecks = 4
)

// An installation is a library in a folder, with the path on which it finds CUDA's.
type installation struct{ source, folder, libraryPath string }

func installationOf(source, folder string, python interpreter.Python) installation {
	return installation{source, folder, python.Env["LD_LIBRARY_PATH"]}
}

// compiledPart matches a file that a process maps as it imports a library, and gives the package's folder and name.
var compiledPart = regexp.MustCompile(`^(.*)/(tensorflow|torch|jaxlib)(?:_core)?/(?:python/_pywrap_|_C\.|xla_extension\.|_jax\.)[^/]*$`)

var sourceOfPackage = map[string]string{"tensorflow": sourceTensorFlow, "torch": "pytorch", "jaxlib": "jax"}

// An importer is a process of the command that has imported a library.
type importer struct {
	installation
	python  interpreter.Python
	library library
	// checked is set if that installation has passed the check, and has not changed since.
	checked bool
}

// A Watch notes which libraries a running command imports. The check cannot
// foresee one that the command installs, or that make or another program starts.
type Watch struct {
	check  Check
	before Result
	// live is by process id, and ended has one of each installation.
	live  map[int]importer
	ended map[installation]importer
	// hidden and shown are set once an importer has been seen that was started without the task's GPUs, and with them.
	hidden, shown bool
}

// NewWatch returns a watch over the command that has passed a check, or nil if the job does not want one.
func NewWatch(c Check, before Result) *Watch {
	if c.Launch.GetCheck() != pb.Check_CHECK_ENFORCE || len(c.Launch.GetPython()) > 0 || len(c.Allocation.GPUs) == 0 || c.lacksPlugin() {
		return nil
	}
	return &Watch{check: c, before: before, ended: map[installation]importer{}}
}

// Run watches the executor's descendants until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	for start := time.Now(); wait.Sleep(ctx, min(max(time.Since(start)/30, minPause), maxPause)); {
		w.note(descendants(os.Getpid()))
	}
	w.note(nil)
}

func (w *Watch) note(pids []int) {
	live := map[int]importer{}
	for _, pid := range pids {
		known, ok := w.live[pid]
		if known.source != sourceTensorFlow { // it may yet import a library that comes first
			if now, found := w.inspect(pid); found {
				known, ok = now, true
			}
		}
		if ok {
			live[pid] = known
		}
	}
	for pid, i := range w.live {
		if _, ok := live[pid]; ok {
			continue
		}
		if earlier, ok := w.ended[i.installation]; ok && earlier.checked || !ok && len(w.ended) < maxRechecks {
			w.ended[i.installation] = i
		}
	}
	w.live = live
}

// descendants is cheaper than a listing of every process of the host, but may miss one for a moment.
func descendants(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(append(pids, child), descendants(child)...)
			}
		}
	}
	return pids
}

// inspect returns the most preferred library that a Python process has imported.
func (w *Watch) inspect(pid int) (found importer, ok bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return found, false
	}
	// A process that ends meanwhile leaves these empty.
	program, _ := process.Executable()
	if !interpreter.IsPython(program) {
		return found, false
	}
	regions, _ := process.ProcMaps()
	rank, previous := len(libraries), ""
	var folder, file string
	for _, region := range regions {
		if region.Pathname == previous {
			continue
		}
		previous = region.Pathname
		if m := compiledPart.FindStringSubmatch(region.Pathname); m != nil {
			if r := (findings{Library: sourceOfPackage[m[2]]}).rank(); r < rank {
				rank, folder, file = r, m[1], region.Pathname
			}
		}
	}
	argv, _ := process.CmdLine()
	environ, _ := process.Environ()
	dir, _ := process.Cwd()
	if file == "" || len(argv) == 0 || dir == "" {
		return found, false
	}

	env := run.ParseEnv(environ)
	if w.check.hidesGPUs(env) {
		w.hidden = true
	} else if len(env) > 0 {
		w.shown = true
	}
	python := w.check.withTaskGPUs(interpreter.Python{Argv: argv[:1], Env: env, Dir: dir})
	if !interpreter.IsPython(argv[0]) { // it has changed its title; only its own name leads to a virtual environment
		python.Argv = []string{program}
	} else if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) {
		python.Argv = []string{filepath.Join(dir, argv[0])}
	}
	found = importer{installation: installationOf(libraries[rank].source, folder, python), python: python, library: libraries[rank]}
	found.checked = slices.Contains(w.before.passed, found.installation) && !changedSince(file, w.before.began)
	return found, true
}

// hidesGPUs reports whether CUDA finds no GPU in this environment. It stops at the first entry that names none.
func (c Check) hidesGPUs(env run.Env) bool {
	list, set := env["CUDA_VISIBLE_DEVICES"]
	first, _, _ := strings.Cut(list, ",")
	index, err := strconv.Atoi(first)
	return set && (first == "" || err == nil && (index < 0 || c.Launch.GetContainer() && index >= len(c.Allocation.GPUs)))
}

func changedSince(path string, when time.Time) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) != nil || time.Unix(stat.Ctim.Unix()).After(when)
}

// Recheck follows a command that has succeeded, and was not seen to use a GPU. It checks the libraries that the
// command imported and the check did not. It returns a listing if there is a new one, and why the task has failed, if so.
// It adds a warning to usage for a library that can no longer be checked.
func (w *Watch) Recheck(ctx context.Context, usage *pb.GPUUsage) (listing *pb.Listing, failure *pb.Outcome) {
	if len(usage.GetUsed()) > 0 {
		return nil, nil
	}
	c, anyPassed := w.check, false
	if w.hidden && !w.shown {
		return nil, cause.GPUUnused.Because(`The command ran without its %s, which it hid by setting CUDA_VISIBLE_DEVICES; `+
			`leave that variable as tfmesos sets it, or ask for no "gpus".`, c.Allocation.Noun())
	}
	limited, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	for _, i := range slices.SortedFunc(maps.Values(w.ended), func(a, b importer) int { return strings.Compare(a.folder, b.folder) }) {
		if i.checked {
			anyPassed = true
			continue
		}
		a := c.runScript(limited, i.python, []library{i.library})
		if a.endsTheSearch() || !a.Imported || a.Folder != i.folder {
			usage.Warnings = append(usage.Warnings, fmt.Sprintf("The command may have run on the CPU. It imported the %s in %s, "+
				"which could be checked neither before it nor after; name its interpreter in tfmesos.python.", i.library.name, shorten(i.folder)))
			continue
		}
		switch result := c.judge(a, c.checkNodes(ctx)); {
		case result.Mismatch == nil && failure == nil:
			anyPassed, listing = true, result.Listing
		case result.Mismatch == nil:
			anyPassed = true
		case failure == nil:
			listing = result.Listing
			failure = cause.GPUUnused.Because("The command ran without its %s, as a check after its end has shown. %s", c.Allocation.Noun(), result.Mismatch.Reason)
		}
	}
	// With no samples to say otherwise, the work may have been done by a library that passes.
	if failure != nil && anyPassed && usage.GetUnknown() {
		usage.Warnings = append(usage.Warnings, strings.Replace(failure.Reason, "The command ran", "A part of the command ran", 1))
		return nil, nil
	}
	return listing, failure
}

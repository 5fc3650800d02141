package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// giveUp only keeps a broken test from hanging.
const giveUp = 2 * time.Minute

// await returns once the condition holds. Describe says what was seen instead.
func await(t testing.TB, what string, holds func() bool, describe ...func() string) {
	t.Helper()
	deadline := time.Now().Add(giveUp)
	for poll := time.Tick(20 * time.Millisecond); !holds(); <-poll {
		if time.Now().After(deadline) {
			for _, describe := range describe {
				t.Log(describe())
			}
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// output collects what a running process writes.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// process is a program that a test started, and that ends with the test.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // wait reports the exit code
	}()
	t.Cleanup(func() {
		endedItself := p.ended()
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		select {
		case <-p.exited:
		case <-time.After(giveUp):
			t.Errorf("%s ignored SIGTERM", cmd.Path)
			_ = cmd.Process.Kill()
		}
		if _, panicked, found := strings.Cut(p.stderr.String(), `msg="internal error`); found { // which it may have got over
			t.Errorf("%s had an internal error%.3000s", cmd.Path, panicked)
		}
		if log := p.stderr.String(); t.Failed() && (!endedItself || cmd.ProcessState.ExitCode() != 0) {
			t.Logf("%q wrote:\n%s", cmd.Args, log[max(0, len(log)-6000):])
		}
	})
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait returns the exit code.
func (p *process) wait() int {
	p.t.Helper()
	await(p.t, p.cmd.Path+" to exit", p.ended)
	return p.cmd.ProcessState.ExitCode()
}

// stop returns once the signal has ended the process.
func (p *process) stop(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	p.wait()
}

// pressCtrlC signals the whole process group, as a terminal does.
func (p *process) pressCtrlC() {
	require.NoError(p.t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
}

// awaitOutput returns the submatches of the pattern, once the process has written it.
func (p *process) awaitOutput(pattern string) []string {
	p.t.Helper()
	var match []string
	await(p.t, "the output "+pattern, func() bool {
		ended := p.ended()
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String())
		return match != nil || ended
	})
	require.NotNil(p.t, match, "%s ended without writing %s", p.cmd.Path, pattern)
	return match
}

// expect waits for an exit code.
func (p *process) expect(code int) *process {
	p.t.Helper()
	require.Equal(p.t, code, p.wait(), "the exit code of %q, which printed:\n%s", p.cmd.Args, &p.stdout)
	return p
}

// decode reads standard output, which must be one JSON value.
func (p *process) decode(value any) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.stdout.String()), value), p.stdout.String())
}

func (p *process) jobs() []client.Job {
	p.t.Helper()
	var list client.JobList
	p.decode(&list)
	return list.Jobs
}

// tfmesos starts the command in dir.
func tfmesos(t testing.TB, dir string, env []string, args ...string) *process {
	t.Helper()
	cmd := exec.Command(filepath.Join(binDir, "tfmesos"), args...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "PATH="+binDir+":"+os.Getenv("PATH")), env...)
	return start(t, cmd)
}

// processesWith returns the ids of the processes, on the host or in a container, whose command line holds the text.
func processesWith(text string) []string {
	var found []string
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(text)) {
			found = append(found, filepath.Base(filepath.Dir(file)))
		}
	}
	return found
}

// scratch returns a folder with a plain path, which any user can enter.
func scratch(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e-")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // a container may have left root's files
	return dir
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

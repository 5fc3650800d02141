package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// filterTime is how long the reader of a pipe may go on after its writers, to pass on what they wrote last.
const filterTime = time.Second

// shells pass no signal on, and run a trap only once their foreground child has ended.
var shells = []string{"sh", "ash", "bash", "busybox", "csh", "dash", "fish", "ksh", "mksh", "tcsh", "zsh"}

// A terminator sends each descendant SIGTERM once, at a time when nothing that is saving its work can need it:
//
//   - A program's own children, such as data loaders, get it only when that program has gone. Stopping them is its business.
//   - The children of a shell, or of a program that ignores SIGTERM, get it with their parent.
//   - The reader of a pipe, such as tee, gets it only after the writers, unless it has a handler.
//   - The shell of a terminal ignores it, and so gets SIGHUP once its children have gone.
//
// A job's own stop signal takes the place of SIGTERM, but for a process that ignores it, as a shell's background jobs do SIGINT.
type terminator struct {
	signal syscall.Signal
	// unasked says that the program has ended by itself, so that a pipe's writers may only just have gone.
	unasked bool
	// signalled has the name of each process that was sent SIGTERM.
	signalled map[processID]string
	// filters has the time until which each reader of a pipe is spared.
	filters map[processID]time.Time
}

// A processID tells a process from a later one with the same pid.
type processID struct {
	pid   int
	start uint64
}

func idOf(p procfs.ProcStat) processID { return processID{p.PID, p.Starttime} }

func newTerminator(unasked bool, signal syscall.Signal) *terminator {
	if unasked || signal == 0 {
		signal = syscall.SIGTERM
	}
	return &terminator{signal: signal, unasked: unasked, signalled: map[processID]string{}, filters: map[processID]time.Time{}}
}

// round signals those whose turn has come. It leaves alone what a signalled process has started since, such as a trap's cp.
func (t *terminator) round(all []procfs.ProcStat) {
	written, children := map[string]bool{}, map[int][]procfs.ProcStat{}
	var queue []procfs.ProcStat
	for _, p := range all {
		written[pipeOf(p.PID, syscall.Stdout)], written[pipeOf(p.PID, syscall.Stderr)] = true, true
		children[p.PPID] = append(children[p.PPID], p)
		if _, waiting := t.filters[idOf(p)]; waiting || p.PPID == os.Getpid() {
			queue = append(queue, p)
		}
	}
	var due []int
	for i := 0; i < len(queue); i++ {
		p := queue[i]
		if _, done := t.signalled[idOf(p)]; done {
			if p.Session == p.PID && p.TTY != 0 && len(children[p.PID]) == 0 && slices.Contains(shells, programOf(p.PID)) {
				_ = syscall.Kill(p.PID, syscall.SIGHUP) // it may just have exited
			}
			continue
		}
		if t.spares(p, written) {
			continue
		}
		if programOf(p.PID) == "timeout" { // it would pass the signal to its whole group, and ends with its child anyway
			queue = append(queue, children[p.PID]...)
			continue
		}
		t.signalled[idOf(p)], due = p.Comm, append(due, p.PID)
		if slices.Contains(shells, programOf(p.PID)) || inSet(p.PID, "SigIgn", t.signalFor(p.PID)) {
			queue = append(queue, children[p.PID]...)
		}
	}
	for _, pid := range due { // a shell comes before its children, so that it does not go on to its next command
		_ = syscall.Kill(pid, t.signalFor(pid)) // it may just have exited
	}
}

func (t *terminator) signalFor(pid int) syscall.Signal {
	if t.signal != syscall.SIGTERM && inSet(pid, "SigIgn", t.signal) {
		return syscall.SIGTERM
	}
	return t.signal
}

func (t *terminator) spares(p procfs.ProcStat, written map[string]bool) bool {
	input := pipeOf(p.PID, syscall.Stdin)
	_, known := t.filters[idOf(p)]
	if input == "" && !known || inSet(p.PID, "SigCgt", t.signal) { // a filter closes its input just before it exits
		return false
	}
	if input != "" && written[input] || t.unasked && !known {
		t.filters[idOf(p)] = time.Now().Add(filterTime)
	}
	return time.Now().Before(t.filters[idOf(p)])
}

// names returns those of the signalled processes that are among pids, sorted and each once.
func (t *terminator) names(pids map[int]bool) []string {
	var names []string
	for id, name := range t.signalled {
		if pids[id.pid] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// pipeOf identifies the pipe or FIFO that is a process's descriptor, or returns "".
func pipeOf(pid, fd int) string {
	var stat syscall.Stat_t
	if syscall.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino)
}

// programOf goes by the executable, since a process that runs a script takes the script's name.
func programOf(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return filepath.Base(strings.TrimSuffix(path, " (deleted)"))
}

// inSet reports whether a signal is in one of the signal sets of a process's status.
func inSet(pid int, set string, signal syscall.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		if digits, ok := strings.CutPrefix(line, set+":"); ok {
			bits, _ := strconv.ParseUint(strings.TrimSpace(digits), 16, 64)
			return bits&(1<<(signal-1)) != 0
		}
	}
	return false
}

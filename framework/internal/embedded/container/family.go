package container

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	killTimeout = 10 * time.Second
	killPoll    = 5 * time.Millisecond
)

// A family is the processes that stem from one executor: its descendants, the
// members of their sessions, and any that carry its marker in their environment.
// The marker finds a daemon that has left both its session and its parent.
type family struct {
	marks   func(variable string) bool
	born    uint64         // when the executor started
	members map[int]uint64 // start times by pid, which tell a reused pid apart
}

// killFamily kills an unreaped session leader and its family, and waits until they are dead.
func killFamily(leader int, marker string) error {
	proc, err := procfs.NewProc(leader)
	if err != nil {
		return err
	}
	stat, err := proc.Stat()
	if err != nil {
		return err
	}
	marks := func(variable string) bool { return variable == marker }
	return (&family{marks: marks, born: stat.Starttime, members: map[int]uint64{leader: stat.Starttime}}).kill()
}

// KillStrays kills what stems from any executor whose sandbox lies under the folder. An
// executor ends its task when its cluster dies, but not if it dies too, or is stuck.
func KillStrays(sandboxes string) error {
	marks := func(variable string) bool { return strings.HasPrefix(variable, "MESOS_DIRECTORY="+sandboxes+"/") }
	return (&family{marks: marks, members: map[int]uint64{}}).kill()
}

func (f *family) kill() error {
	for deadline := time.Now().Add(killTimeout); ; {
		known := len(f.members)
		alive, err := f.scan()
		switch {
		case err != nil || len(alive) == 0:
			return err
		case time.Now().After(deadline):
			signalAll(alive, syscall.SIGKILL)
			return fmt.Errorf("processes %v are still alive", alive)
		case len(f.members) > known:
			// Freeze until no more turn up: killing a parent would cut the trail to its children.
			signalAll(alive, syscall.SIGSTOP)
		default:
			signalAll(alive, syscall.SIGKILL)
			time.Sleep(killPoll)
		}
	}
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // a survivor shows in the next scan
	}
}

// scan adds newly found members, and returns those that are alive.
func (f *family) scan() ([]int, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	candidates := map[int]procfs.ProcStat{}
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil || stat.Starttime < f.born || proc.PID == os.Getpid() {
			continue
		}
		candidates[proc.PID] = stat
		if started, known := f.members[proc.PID]; known && started == stat.Starttime {
			continue
		}
		delete(f.members, proc.PID)
		if env, err := proc.Environ(); err == nil && slices.ContainsFunc(env, f.marks) {
			f.members[proc.PID] = stat.Starttime
		}
	}

	isMember := func(pid int) bool { _, ok := f.members[pid]; return ok }
	for grew := true; grew; {
		grew = false
		for pid, stat := range candidates {
			if !isMember(pid) && (isMember(stat.PPID) || isMember(stat.Session)) {
				f.members[pid], grew = stat.Starttime, true
			}
		}
	}
	maps.DeleteFunc(candidates, func(pid int, stat procfs.ProcStat) bool {
		// A process whose main thread has ended shows as a zombie while its other threads run.
		return !isMember(pid) || (stat.State == "Z" && stat.NumThreads <= 1)
	})
	return slices.Sorted(maps.Keys(candidates)), nil
}

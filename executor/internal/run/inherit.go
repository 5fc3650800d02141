package run

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	umask      = 0o022
	openFiles  = 1 << 16
	stackBytes = 8 << 20
)

// ResetInherited keeps the umask, the descriptors and the ignored signals that this process was started with from the programs that it starts.
func ResetInherited() {
	unix.Umask(umask)
	// Unlike an ignored signal, a handled one is not passed on. Go handles the others already.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			unix.CloseOnExec(fd)
		}
	}
}

// ResetLimits replaces the soft limits that this process was started with, as far as the hard ones allow.
func ResetLimits() {
	const none = unix.RLIM_INFINITY
	for resource, soft := range map[int]uint64{
		unix.RLIMIT_NOFILE: openFiles, unix.RLIMIT_STACK: stackBytes, unix.RLIMIT_CORE: 0,
		unix.RLIMIT_AS: none, unix.RLIMIT_CPU: none, unix.RLIMIT_DATA: none, unix.RLIMIT_FSIZE: none, unix.RLIMIT_MEMLOCK: none, unix.RLIMIT_NPROC: none,
	} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil {
			continue
		}
		// A hard limit is the operator's bound on a task, but one on descriptors is usually meant for the server alone.
		if resource == unix.RLIMIT_NOFILE && unix.Setrlimit(resource, &unix.Rlimit{Cur: soft, Max: max(soft, limit.Max)}) == nil {
			continue
		}
		limit.Cur = min(soft, limit.Max)
		_ = unix.Setrlimit(resource, &limit) // within the hard limit, this is always allowed
	}
}

// resetThread gives a child that is forked before restore is called no blocked signal and, if that is allowed, the normal priority.
func resetThread() (restore func()) {
	runtime.LockOSThread()
	var blocked unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, &blocked)
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, nil)
		runtime.UnlockOSThread()
	}
}

package embedded

import (
	"fmt"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// shortageLasts is how long the cluster takes no task after one that it had to turn back.
const shortageLasts = 2 * time.Second

type shortage struct {
	err error
	at  time.Time
}

// maxExecutors leaves descriptors for the rest of the process, whose API takes up to a quarter of them.
func maxExecutors(agents int) int {
	const perExecutor, perAgent, others = 6, 2, 32
	return max(1, (descriptors()/4*3-others-perAgent*agents)/perExecutor)
}

// maxStrangers is how many connections without a credential the master and the agents keep.
func maxStrangers() int { return min(max(descriptors()/16, 1), 512) }

func descriptors() int {
	const plenty = 1 << 20
	limit := syscall.Rlimit{Cur: plenty}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, plenty))
}

func (c *Cluster) errTooManyExecutors() error {
	return fmt.Errorf("the limit on open files has room for only %d tasks at once; raise it with ulimit -n, or systemd's LimitNOFILE", cap(c.executors))
}

func (c *Cluster) admit() (release func(), err error) {
	if err := c.dir.repair(); err != nil {
		return nil, err
	}
	select {
	case c.executors <- struct{}{}:
		return func() { <-c.executors }, nil
	default:
		return nil, c.errTooManyExecutors()
	}
}

func (c *Cluster) turnedBack(err error) {
	if last := c.shortage.Swap(&shortage{err, time.Now()}); last == nil || time.Since(last.at) > time.Minute {
		c.log.Warnf("cannot launch a task for now, and will try again: %v", err)
	}
}

// Unavailable says why no task could be launched now, or returns "". It makes the work directory again if that has been removed.
func (c *Cluster) Unavailable() string {
	err := c.dir.repair()
	if err == nil {
		err = disk.Check(c.dir.path)
	}
	if err == nil && len(c.executors) == cap(c.executors) {
		err = c.errTooManyExecutors()
	}
	if last := c.shortage.Load(); err == nil && last != nil && time.Since(last.at) < shortageLasts {
		err = last.err
	}
	if err != nil {
		return fmt.Sprintf("its machine cannot launch a task for now: %v", err)
	}
	return ""
}

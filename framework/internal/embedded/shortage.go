package embedded

import (
	"fmt"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// shortageLasts is how long the cluster takes no task after one that it had to turn back.
const shortageLasts = 2 * time.Second

type shortage struct {
	err error
	at  time.Time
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
	if last := c.shortage.Load(); err == nil && last != nil && time.Since(last.at) < shortageLasts {
		err = last.err
	}
	if err != nil {
		return fmt.Sprintf("its machine cannot launch a task for now: %v", err)
	}
	return ""
}

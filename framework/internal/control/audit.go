package control

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Audit records an action that is no change to the scheduler's state. A record with no time gets the present one.
func (c *Control) Audit(records ...audit.Record) error {
	return c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		for i := range records {
			if records[i].At.IsZero() {
				records[i].At = now
			}
		}
		return s.Apply(now, scheduler.Audit(records))
	})
}

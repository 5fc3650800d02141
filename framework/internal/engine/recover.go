package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// A batch that fails has changed the scheduler's memory and nothing else. So the engine does what a crash and
// a new start would: it drops the scheduler and its connection, and makes both again. Meanwhile tasks run
// on, Mesos keeps their updates, and readers are served.

const (
	// The wait before connecting again doubles up to maxBackoff, while failures come within forgetAfter of one another.
	maxBackoff  = 16 * time.Second
	forgetAfter = time.Minute
)

// Recovery is what undoing a batch takes.
type Recovery struct {
	// Restore returns a scheduler in the stored state.
	Restore func() (*scheduler.Scheduler, error)
	// Probe reports whether a small change could be saved now.
	Probe func() error
}

// RecoverWith has the engine go on after a failed batch, which would otherwise stop it. Call it before Run.
func (e *Engine) RecoverWith(r Recovery) { e.recovery = &r }

// outage is what the engine knows of its last failed batch.
type outage struct {
	at      time.Time
	backoff time.Duration
	// unwritable is why every change is refused, or nil.
	unwritable error
}

// contain turns a panic into an error, and logs where it came from.
func (e *Engine) contain(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			e.log.WithField("stack", string(debug.Stack())).Errorf("internal error: %v", value)
			err = fmt.Errorf("internal error: %v; the server has changed nothing, and its log has the details", value)
		}
	}()
	return do()
}

// rollBack replaces the scheduler with one in the stored state.
func (e *Engine) rollBack(failure error) error {
	if e.recovery == nil {
		return failure
	}
	e.disconnect()
	restored, err := e.recovery.Restore()
	if err != nil {
		return errors.Join(failure, err)
	}
	e.scheduler, e.logged = restored, loggedTasks{}
	e.scheduler.Step(time.Now(), msg.Disconnected{Why: failure.Error()})
	e.log.Errorf("%v; tasks run on, and scheduling resumes as soon as it can", failure)

	o := &e.outage
	if o.backoff = min(max(2*o.backoff, time.Second), maxBackoff); time.Since(o.at) > forgetAfter {
		o.backoff = 0
	}
	o.at = time.Now()
	e.probe()
	return nil
}

func (e *Engine) probe() {
	if e.outage.unwritable = e.recovery.Probe(); e.outage.unwritable != nil {
		e.outage.unwritable = refusal.CannotStore.Because("the server has changed nothing, since it %v", e.outage.unwritable)
	}
}

// mayResume reports whether it is time to connect again.
func (e *Engine) mayResume() bool {
	if e.outage.unwritable != nil {
		e.probe()
	}
	return e.outage.unwritable == nil && time.Since(e.outage.at) >= e.outage.backoff
}

// A process that has been stopped for longer than suspendedAfter gives the news of that time catchUp to arrive.
const suspendedAfter, catchUp = 3 * time.Second, 3 * time.Second

// clock holds the scheduler's timers back after a suspension, so that no task times out whose result is already on its way.
type clock struct{ last, heldUntil time.Time }

// tick reports whether timers may fire. It lets one tick through between two holds, so that a slow engine still has timers.
func (c *clock) tick(now time.Time) bool {
	if !c.last.IsZero() && now.Sub(c.last) > suspendedAfter && c.heldUntil.IsZero() {
		c.heldUntil = now.Add(catchUp)
	}
	if c.last = now; now.Before(c.heldUntil) {
		return false
	}
	c.heldUntil = time.Time{}
	return true
}

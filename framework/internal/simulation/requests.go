package simulation

import (
	"context"
	"iter"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// request runs a user's call of package control as a coroutine, which sleeps in Update while the rest of the world goes on.
func (s *server) request(call func(*control.Control)) {
	if !s.up {
		return
	}
	var resume func()
	next, _ := iter.Pull(func(yield func(input) bool) {
		s.sleep = yield
		call(s.control)
	})
	resume = func() {
		if in, waits := next(); waits {
			sleep := s.sleep
			s.enqueue(input{apply: in.apply, reply: func() { s.sleep = sleep; resume() }})
		}
	}
	resume()
}

// Update implements control.Engine.
func (s *server) Update(change func(*scheduler.Scheduler, time.Time) error) (err error) {
	before := s.crashes
	if s.up {
		s.sleep(input{apply: func() { err = change(s.scheduler, s.now()) }})
	}
	if !s.up || s.crashes != before {
		return refusal.Stopped
	}
	return err
}

// View implements control.Engine. No request runs during a step, so all that it sees is stored.
func (s *server) View(read func(*scheduler.Scheduler) error) error { return read(s.scheduler) }

// Await implements control.Engine for a user who does not wait.
func (s *server) Await(context.Context, func(*scheduler.Scheduler) bool) error { return nil }

// Watch implements control.Engine.
func (s *server) Watch(watcher func(msg.Changes, time.Duration)) { s.watcher = watcher }

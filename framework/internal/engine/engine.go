// Package engine runs the scheduler: one goroutine feeds it events and
// requests, stores the changes that they cause, and only then acts on them.
// A batch that cannot be stored, or that panics, is undone.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// maxBatch bounds how many inputs share one commit.
const maxBatch = 1024

// Cluster is the connection to Mesos.
type Cluster interface {
	// Run delivers events until ctx ends or the connection fails for good.
	Run(ctx context.Context, frameworkID string, deliver func(msg.Event)) error
	// Send must not block.
	Send([]msg.Call)
	Explain(context.Context, msg.Inquiry) msg.Status
}

// Store makes changes durable.
type Store interface {
	Save(msg.Changes) error
}

// Engine is safe for concurrent use.
type Engine struct {
	recovery *Recovery
	store    Store
	cluster  Cluster
	log      *logrus.Logger
	watchers []func(msg.Changes, time.Duration)

	inbox   chan input
	stopped chan struct{}

	// Only Run's goroutine uses the rest.
	scheduler *scheduler.Scheduler
	// changed is closed and replaced after each batch that may have changed something.
	changed chan struct{}
	// connection is nil after a failed batch, until it is time to try again.
	connection *connection
	outage     outage
	clock      clock
	logged     loggedTasks
}

// input is an event or a request. Apply runs in its turn, and finish once its batch is stored, or has failed and been undone.
type input struct {
	apply  func(now time.Time)
	finish func(failure error)
	// from is an event's connection.
	from *connection
}

// New returns an engine that does nothing until Run.
func New(s *scheduler.Scheduler, store Store, cluster Cluster, log *logrus.Logger) *Engine {
	return &Engine{
		scheduler: s, store: store, cluster: cluster, log: log, logged: loggedTasks{},
		inbox: make(chan input, maxBatch), stopped: make(chan struct{}), changed: make(chan struct{}),
	}
}

// Watch adds a function that is given the changes of each commit once they are stored, and how long
// storing took. It runs on the scheduler's goroutine, so it must be quick. Call Watch before Run.
func (e *Engine) Watch(watcher func(msg.Changes, time.Duration)) {
	e.watchers = append(e.watchers, watcher)
}

// Run serves until ctx ends, when it returns nil, or until the connection fails for good, or a batch fails and cannot be undone.
func (e *Engine) Run(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	defer e.disconnect()
	defer close(e.stopped)
	defer fail(nil)

	e.connect(ctx, fail)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		var first input
		select {
		case <-ctx.Done():
			if parent.Err() != nil {
				return nil
			}
			return context.Cause(ctx)
		case <-ticker.C:
			if e.connection == nil && e.mayResume() {
				e.connect(ctx, fail)
			}
			if !e.clock.tick(time.Now()) || e.connection == nil {
				continue
			}
			first = e.event(e.connection, msg.Tick{})
		case first = <-e.inbox:
		}
		if err := e.process(e.batch(first)); err != nil {
			return err
		}
	}
}

// connection is one Run of the cluster, with the inquiries that its events have led to.
type connection struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

func (e *Engine) connect(ctx context.Context, fail func(error)) {
	c, frameworkID := &connection{}, e.scheduler.Connection().FrameworkID
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.workers.Go(func() {
		if err := e.cluster.Run(c.ctx, frameworkID, func(event msg.Event) { e.deliver(c, event) }); err != nil && c.ctx.Err() == nil {
			fail(err)
		}
	})
	e.connection = c
}

func (e *Engine) disconnect() {
	if c := e.connection; c != nil {
		c.cancel()
		c.workers.Wait()
		e.connection = nil
	}
}

// batch returns first with whatever else is ready.
func (e *Engine) batch(first input) []input {
	batch := []input{first}
	for len(batch) < maxBatch && len(e.inbox) > 0 {
		batch = append(batch, <-e.inbox)
	}
	return batch
}

// process returns an error only if the engine cannot go on.
func (e *Engine) process(batch []input) error {
	// A scheduler that has been restored knows nothing of the connection before it.
	batch = slices.DeleteFunc(batch, func(in input) bool { return in.from != nil && in.from != e.connection })
	failure := e.outage.unwritable
	if failure == nil && slices.ContainsFunc(batch, func(in input) bool { return in.apply != nil }) {
		if failure = e.contain(func() error { return e.step(batch) }); failure != nil {
			if err := e.rollBack(failure); err != nil {
				return err
			}
		}
		close(e.changed)
		e.changed = make(chan struct{})
	}
	for _, in := range batch {
		if in.finish != nil {
			in.finish(failure)
		}
	}
	return nil
}

// step applies a batch, stores it, and acts on it. It fails only if nothing has been stored.
func (e *Engine) step(batch []input) error {
	start := time.Now()
	for _, in := range batch {
		if in.apply != nil {
			in.apply(time.Now())
		}
	}
	effects, took, err := Commit(e.scheduler, e.store, e.cluster.Send)
	if err != nil {
		return refusal.CannotStore.Because("the server has changed nothing, since it %v", err)
	}
	if !effects.Changes.Empty() || len(effects.Changes.Sampled)+len(effects.Changes.Lists) > 0 {
		for _, watcher := range e.watchers {
			_ = e.contain(func() error { watcher(effects.Changes, took); return nil }) // it has been logged
		}
	}
	_ = e.contain(func() error { logChanges(e.log, effects.Changes, start, e.logged); return nil }) // as above
	for _, inquiry := range effects.Inquiries {
		c := e.connection
		c.workers.Go(func() { e.deliver(c, e.cluster.Explain(c.ctx, inquiry)) })
	}
	return nil
}

// Commit stores what the scheduler's steps have changed, and only then sends their calls. It also returns how long storing took.
func Commit(s *scheduler.Scheduler, store Store, send func([]msg.Call)) (effects msg.Effects, took time.Duration, err error) {
	effects = s.Flush()
	if !effects.Changes.Empty() {
		start := time.Now()
		if err := store.Save(effects.Changes); err != nil {
			return effects, 0, err
		}
		took = time.Since(start)
	}
	send(effects.Calls)
	return effects, took, nil
}

func (e *Engine) event(from *connection, event msg.Event) input {
	return input{from: from, apply: func(now time.Time) { e.scheduler.Step(now, event) }}
}

func (e *Engine) deliver(from *connection, event msg.Event) {
	select {
	case e.inbox <- e.event(from, event):
	case <-from.ctx.Done():
	}
}

// request queues an input, and returns once it is finished or the engine has stopped.
func (e *Engine) request(apply func(time.Time), finish func(failure error)) error {
	done := make(chan struct{})
	select {
	case e.inbox <- input{apply: apply, finish: func(failure error) { finish(failure); close(done) }}:
	case <-e.stopped:
	}
	select {
	case <-done:
	case <-e.stopped:
	}
	select {
	case <-done:
		return nil
	default:
		return refusal.Stopped
	}
}

// Update calls change with the scheduler, and returns once what it did is stored, or has been undone.
func (e *Engine) Update(change func(s *scheduler.Scheduler, now time.Time) error) error {
	var result error
	apply := func(now time.Time) { result = change(e.scheduler, now) }
	if err := e.request(apply, func(failure error) { result = cmp.Or(failure, result) }); err != nil {
		return err
	}
	return result
}

// View calls read with the scheduler, at a moment when all of its state is
// stored. Read must copy whatever it keeps.
func (e *Engine) View(read func(s *scheduler.Scheduler) error) error {
	var result error
	if err := e.request(nil, func(error) { result = e.contain(func() error { return read(e.scheduler) }) }); err != nil {
		return err
	}
	return result
}

// Await returns once done reports true, which it is asked as in View after each change.
func (e *Engine) Await(ctx context.Context, done func(s *scheduler.Scheduler) bool) error {
	for {
		var finished bool
		var changed <-chan struct{}
		err := e.View(func(s *scheduler.Scheduler) error {
			finished, changed = done(s), e.changed
			return nil
		})
		if err != nil || finished {
			return err
		}
		select {
		case <-changed:
		case <-e.stopped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

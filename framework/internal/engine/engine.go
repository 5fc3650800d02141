// Package engine runs the scheduler: one goroutine feeds it events and
// requests, stores the changes that they cause, and only then acts on them.
package engine

import (
	"context"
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
	scheduler *scheduler.Scheduler
	store     Store
	cluster   Cluster
	log       *logrus.Logger
	watchers  []func(msg.Changes, time.Duration)

	inbox   chan input
	stopped chan struct{}
	// changed is closed and replaced after each batch that may have changed something.
	changed chan struct{}
}

// input is an event or a request. Apply runs in its turn, and finish once its batch is stored.
type input struct {
	apply  func(now time.Time)
	finish func()
}

// New returns an engine that does nothing until Run.
func New(s *scheduler.Scheduler, store Store, cluster Cluster, log *logrus.Logger) *Engine {
	return &Engine{
		scheduler: s, store: store, cluster: cluster, log: log,
		inbox: make(chan input, maxBatch), stopped: make(chan struct{}), changed: make(chan struct{}),
	}
}

// Watch adds a function that is given the changes of each commit once they are stored, and how long
// storing took. It runs on the scheduler's goroutine, so it must be quick. Call Watch before Run.
func (e *Engine) Watch(watcher func(msg.Changes, time.Duration)) {
	e.watchers = append(e.watchers, watcher)
}

// Run serves until ctx ends, when it returns nil, or until the store or the connection fails.
func (e *Engine) Run(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(e.stopped)
	defer fail(nil)

	frameworkID := e.scheduler.Connection().FrameworkID
	workers.Go(func() {
		if err := e.cluster.Run(ctx, frameworkID, e.deliver); err != nil {
			fail(err)
		}
	})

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
			first = e.event(msg.Tick{})
		case first = <-e.inbox:
		}
		inquiries, err := e.process(e.batch(first))
		if err != nil {
			return err
		}
		for _, inquiry := range inquiries {
			workers.Go(func() { e.deliver(e.cluster.Explain(ctx, inquiry)) })
		}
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

func (e *Engine) process(batch []input) ([]msg.Inquiry, error) {
	start, stepped := time.Now(), false
	for _, in := range batch {
		if in.apply != nil {
			in.apply(time.Now())
			stepped = true
		}
	}
	effects, took, err := Commit(e.scheduler, e.store, e.cluster.Send)
	if err != nil {
		return nil, err
	}
	if !effects.Changes.Empty() || len(effects.Changes.Sampled) > 0 {
		for _, watcher := range e.watchers {
			watcher(effects.Changes, took)
		}
	}
	logChanges(e.log, effects.Changes, start)

	if stepped {
		close(e.changed)
		e.changed = make(chan struct{})
	}
	for _, in := range batch {
		if in.finish != nil {
			in.finish()
		}
	}
	return effects.Inquiries, nil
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

func (e *Engine) event(event msg.Event) input {
	return input{apply: func(now time.Time) { e.scheduler.Step(now, event) }}
}

func (e *Engine) deliver(event msg.Event) {
	select {
	case e.inbox <- e.event(event):
	case <-e.stopped:
	}
}

// request queues an input, and returns once it is finished or the engine has stopped.
func (e *Engine) request(apply func(time.Time), finish func()) error {
	done := make(chan struct{})
	select {
	case e.inbox <- input{apply, func() { finish(); close(done) }}:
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

// Update calls change with the scheduler, and returns once what it did is stored.
func (e *Engine) Update(change func(s *scheduler.Scheduler, now time.Time) error) error {
	var result error
	if err := e.request(func(now time.Time) { result = change(e.scheduler, now) }, func() {}); err != nil {
		return err
	}
	return result
}

// View calls read with the scheduler, at a moment when all of its state is
// stored. Read must copy whatever it keeps.
func (e *Engine) View(read func(s *scheduler.Scheduler) error) error {
	var result error
	if err := e.request(nil, func() { result = read(e.scheduler) }); err != nil {
		return err
	}
	return result
}

// Await returns once done reports true, which it is asked as in View after each change.
func (e *Engine) Await(ctx context.Context, done func(s *scheduler.Scheduler) bool) error {
	for {
		var finished bool
		var changed <-chan struct{}
		if err := e.request(nil, func() { finished, changed = done(e.scheduler), e.changed }); err != nil || finished {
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

// Package control holds what users and operators can ask of tfmesos, and the rules
// for each request. The API only decodes requests for it, and encodes its answers.
//
// A change goes to the scheduler as commands, and returns once it is stored. Reading goes
// to a copy of the records, and asks the scheduler only for what is never stored.
package control

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Engine runs the scheduler. Package engine has the real one, and says what the methods do.
type Engine interface {
	Update(change func(*scheduler.Scheduler, time.Time) error) error
	View(read func(*scheduler.Scheduler) error) error
	Await(ctx context.Context, done func(*scheduler.Scheduler) bool) error
	Watch(watcher func(msg.Changes, time.Duration))
}

// Config holds the operator's rules, and what carrying them out takes.
type Config struct {
	// Rules are those at the start.
	Rules Rules
	// Keyring knows each user's account. It may be nil.
	Keyring *auth.Keyring
	// Fit, if set, fits a job to the cluster, with a warning for each change, or refuses it.
	Fit func(*job.Spec) (warnings []string, err error)
	// CanKeep, if set, refuses new work while the server could not keep it.
	CanKeep func() error

	Outputs Outputs
	Uploads *upload.Store
	// Results, if set, takes the place of a catalog that has no limits and is not stored.
	Results *results.Catalog
	// ReadAudit, if set, searches the audit log.
	ReadAudit func(audit.Query) ([]audit.Record, error)
	// Now and NewID, if set, take the place of the clock and of random ids.
	Now   func() time.Time
	NewID func() string
	// Go, if set, takes the place of the go statement for the writing of lists.
	Go func(func())
}

// Control is safe for concurrent use.
type Control struct {
	// Records is up to date with every change that has returned.
	Records *view.Records

	config  Config
	rules   atomic.Pointer[Rules]
	engine  Engine
	reasons reasons
	agents  cached[[]client.Agent]
	head    cached[[]string]
	// keysInUse has a channel for each idempotency key whose request is under way, which is closed at its end.
	keysInUse sync.Map
	// removing keeps results from being removed while a job that needs them is being admitted.
	removing sync.RWMutex
	lists    listQueue
	// standing is held for each Standing, and for a pause after it.
	standing sync.Mutex
}

// New returns the control of an engine that has yet to run, and whose scheduler starts from stored.
func New(config Config, engine Engine, stored msg.Snapshot) *Control {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.NewID == nil {
		config.NewID = randomID
	}
	if config.Go == nil {
		config.Go = func(work func()) { go work() }
	}
	if config.Results == nil {
		config.Results = results.New(results.Limits{})
	}
	config.Results.Note(stored.Runs)
	engine.Watch(func(changes msg.Changes, _ time.Duration) { config.Results.Note(changes.Runs) })
	c := &Control{Records: view.NewRecords(stored), config: config, engine: engine}
	c.rules.Store(&config.Rules)
	engine.Watch(func(changes msg.Changes, _ time.Duration) {
		c.restoreAfterRollouts(changes.Runs)
		c.Records.Apply(changes)
		c.queueLists(changes.Lists)
	})
	c.startCopies(stored.Runs)
	return c
}

func randomID() string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	return hex.EncodeToString(random[:])
}

// apply is for the server's own commands. A user's go through update.
func (c *Control) apply(command scheduler.Command) error {
	return c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error { return s.Apply(now, command) })
}

// ask returns what read finds in the scheduler, which must be a copy.
func ask[T any](c *Control, read func(*scheduler.Scheduler) (T, error)) (value T, err error) {
	err = c.engine.View(func(s *scheduler.Scheduler) (err error) {
		value, err = read(s)
		return err
	})
	return value, err
}

// Connection says how far the scheduler has come with Mesos.
type Connection = scheduler.Connection

// Connection fails only if the scheduler has stopped.
func (c *Control) Connection() (Connection, error) {
	return ask(c, func(s *scheduler.Scheduler) (Connection, error) { return s.Connection(), nil })
}

// Ready returns once the scheduler has subscribed and knows its agents.
func (c *Control) Ready(ctx context.Context) error {
	return c.engine.Await(ctx, func(s *scheduler.Scheduler) bool { return s.Connection().Offline == "" && s.Connection().KnowsAgents })
}

// CanKeep refuses while the server could not keep new work.
func (c *Control) CanKeep() error {
	if c.config.CanKeep == nil {
		return nil
	}
	return c.config.CanKeep()
}

// Interrupt stops every task, to run again at no cost when the server is back, and launches no more.
// It returns once they have ended, or fails soon after the longest grace period.
func (c *Control) Interrupt() error {
	const toReport = 5 * time.Second
	var grace time.Duration
	err := c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		grace, _ = s.LongestGrace()
		return s.Apply(now, scheduler.Interrupt{})
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace+toReport)
	defer cancel()
	return c.engine.Await(ctx, func(s *scheduler.Scheduler) bool {
		_, found := s.LongestGrace()
		return !found
	})
}

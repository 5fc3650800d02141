package simulation

import (
	"errors"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// crashPoint is a place between two effects of one commit.
type crashPoint string

const (
	beforeWrite crashPoint = "before a write"
	afterWrite  crashPoint = "after a write"
	amidCalls   crashPoint = "between two calls"
)

var errCrashed = errors.New("crashed")

// server is the process tfmesos serve: the scheduler with the engine's loop and the connection around it.
type server struct {
	actor
	config scheduler.Config
	// nextSharing takes the place of the config's once the present commit is stored.
	nextSharing *sharing.Config
	disk        store.Records
	// scheduler holds what the disk does, except during a step. After a crash it is already the next one.
	scheduler *scheduler.Scheduler
	control   *control.Control
	watcher   func(msg.Changes, time.Duration)
	// sleep suspends the request that is running until its input has had its step.
	sleep func(input) bool

	// copies is set where outputs are copied. Copying has the end of each attempt whose copy this process has begun.
	copies      bool
	copying     map[string]time.Time
	outputsLost map[string]bool // by run

	up      bool
	crashes int // each voids the process's timers
	crashAt crashPoint
	inbox   []input
	// frameworkID is the connection's own copy.
	frameworkID string
	stream      *stream
}

// input is an event or a request. Reply, if set, runs once the batch is stored, or the process has crashed.
type input struct{ apply, reply func() }

func reply(batch []input) {
	for _, in := range batch {
		if in.reply != nil {
			in.reply()
		}
	}
}

// stream is one subscription, with the calls that are made under it.
type stream struct {
	calls, events wire
	// inFlight calls have been sent. Once the stream breaks, only so many more arrive.
	inFlight int
}

func newServer(w *world) *server {
	s := &server{actor: w.newActor("server"), disk: NewDisk()}
	s.config = scheduler.Config{UnreachableTimeout: s.between(5*time.Second, 40*time.Second), Fleet: fleet.Config{Server: s.chance(0.5), InstallExecutor: true}}
	s.config.Sharing = s.drawSharing()
	s.copies, s.outputsLost = s.chance(0.3), map[string]bool{}
	s.load()
	s.start()
	s.every(time.Second, func() { s.deliver(msg.Tick{}) })
	return s
}

func (s *server) load() {
	snapshot, err := s.disk.Load()
	s.require(err == nil, RunsSurvive, "the store cannot be read: %v", err)
	s.scheduler = scheduler.New(s.config, snapshot)
	s.control = control.New(control.Config{
		Rules: control.Rules{Sharing: s.config.Sharing}, Outputs: folders{s}, Now: s.now, NewID: func() string { return s.newID("r") + "x" }, // none starts with another
		Go: func(work func()) {
			s.later(s.between(0, time.Second), func() { s.request(func(*control.Control) { work() }) })
		},
	}, s, snapshot)
	s.oracle.loaded(snapshot)
}

func (s *server) start() {
	s.log("scheduler", "starts")
	s.up, s.copying = true, map[string]time.Time{}
	s.frameworkID = s.scheduler.Connection().FrameworkID
	s.later(s.between(0, 100*time.Millisecond), s.subscribe)
}

// later sets a timer that dies with the process.
func (s *server) later(wait time.Duration, fire func()) {
	before := s.crashes
	s.after(wait, func() {
		if s.crashes == before {
			fire()
		}
	})
}

func (s *server) crash(where crashPoint) { s.crashFor(where, s.outage()) }

func (s *server) crashFor(where crashPoint, outage time.Duration) {
	s.log("FAULT", "the scheduler crashes %s", where)
	s.counts["scheduler crashes "+string(where)]++
	unanswered := s.inbox
	s.up, s.crashes, s.crashAt, s.inbox, s.nextSharing = false, s.crashes+1, "", nil, nil
	s.disconnect()
	s.load()
	s.oracle.ledger.beforeRestart = s.oracle.ledger.past
	reply(unanswered)
	s.after(outage, s.start)
}

func (s *server) subscribe() {
	if !s.master.up {
		s.later(s.between(100*time.Millisecond, 3*time.Second), s.subscribe)
		return
	}
	if s.frameworkID != "" && s.frameworkID != s.master.frameworkID {
		s.frameworkID = ""
		s.deliver(msg.FrameworkRemoved{})
	}
	opened := &stream{}
	s.stream, s.frameworkID = opened, s.master.subscribe(opened, s.frameworkID)
	s.deliver(msg.Subscribed{FrameworkID: s.frameworkID})

	var list func()
	list = func() {
		if s.stream == opened {
			agents := s.master.listAgents()
			// It is a request of its own, so events may overtake the answer.
			s.transmit(&wire{}, func() { s.receive(opened, agents) })
			s.later(10*time.Second, list)
		}
	}
	list()
}

// disconnect loses the events under way, and any number of the last calls.
func (s *server) disconnect() {
	old := s.stream
	if old == nil {
		return
	}
	s.stream = nil
	if s.chance(0.5) {
		old.inFlight = s.intN(old.inFlight + 1)
	}
	s.transmit(&old.calls, func() { s.master.unsubscribe(old) })
	if s.up {
		s.deliver(msg.Disconnected{Why: "the connection broke"})
		s.later(s.between(10*time.Millisecond, 5*time.Second), s.subscribe)
	}
}

func (s *server) receive(from *stream, event msg.Event) {
	if from == s.stream {
		s.deliver(event)
	}
}

func (s *server) deliver(event msg.Event) {
	s.enqueue(input{apply: func() {
		s.traceEvent(event)
		s.scheduler.Step(s.now(), event)
	}})
}

// enqueue drops the input if the process is down. Those that come close together share a commit.
func (s *server) enqueue(in input) {
	if !s.up {
		return
	}
	if s.inbox = append(s.inbox, in); len(s.inbox) == 1 {
		s.later(s.between(0, 10*time.Millisecond), s.step)
	}
}

func (s *server) step() {
	batch := s.inbox
	s.inbox = nil
	s.counts["steps"]++
	for _, in := range batch {
		in.apply()
	}
	effects, _, _ := engine.Commit(s.scheduler, s, s.send) // it fails only by a crash
	if !s.up {
		effects = msg.Effects{}
	}
	s.watcher(effects.Changes, 0)
	reply(batch)
	for _, inquiry := range effects.Inquiries {
		explained := inquiry.Status
		explained.Unexplained = false
		s.later(s.between(0, 2*time.Second), func() { s.deliver(explained) })
	}
	s.oracle.check()
	if s.up {
		s.copyOutputs()
	}
}

// Save implements engine.Store. A commit is atomic, as bbolt's is.
func (s *server) Save(changes msg.Changes) error {
	if s.crashAt == beforeWrite {
		s.crash(beforeWrite)
	}
	if !s.up {
		return errCrashed
	}
	err := s.disk.Save(changes)
	s.require(err == nil, RunsSurvive, "a record cannot be written: %v", err)
	s.traceChanges(changes)
	if s.oracle.advanceLedger(); s.nextSharing != nil {
		s.config.Sharing, s.nextSharing = *s.nextSharing, nil
	}
	s.oracle.stored(changes)
	if s.crashAt == afterWrite {
		s.crash(afterWrite)
		return errCrashed
	}
	return nil
}

func (s *server) send(calls []msg.Call) {
	over, interrupted := s.stream, s.crashAt == amidCalls && len(calls) > 1
	if interrupted {
		calls = calls[:1+s.intN(len(calls)-1)]
	}
	for _, call := range calls {
		s.traceCall(call)
		if over == nil {
			continue
		}
		over.inFlight++
		s.transmit(&over.calls, func() {
			if over.inFlight > 0 {
				over.inFlight--
				s.master.call(over, call)
			}
		})
	}
	if interrupted {
		s.crash(amidCalls)
	}
}

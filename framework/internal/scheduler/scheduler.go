// Package scheduler is the state machine at the centre of tfmesos. Events and
// requests go in with the time at which they happened, and Effects come out.
// It does no I/O, reads no clock and starts no goroutine, so the same inputs
// always give the same effects.
package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Config holds the scheduler's settings.
type Config struct {
	// UnreachableTimeout is how long a task may be out of touch before it counts as lost.
	UnreachableTimeout time.Duration
	// DiscoverAll has every GPU agent discovered, and kept so. Otherwise only those are that a waiting task needs to be.
	DiscoverAll bool
	// InstallExecutor has the executor verified and kept on an agent before its first task. Otherwise every launch fetches it.
	InstallExecutor bool
	// NoContainers is set for a cluster that runs every task as a plain process.
	NoContainers bool
	// Prepull adds to the standing list of images, without being stored.
	Prepull []string
	Sharing sharing.Config
}

// Scheduler is not safe for concurrent use.
type Scheduler struct {
	config Config
	now    time.Time

	frameworkID string
	// offline says why there is no subscription, and is empty while there is one.
	offline      string
	suppressed   bool
	wantOffers   bool // something changed that an offer refused earlier might now suit
	revivedAt    time.Time
	nextFullSync time.Time
	subscribedAt time.Time
	// Where the master lists no agents, offers are taken now and then to learn of them.
	listenUntil, listenAgain time.Time
	surveyed                 bool

	// hoard holds the unused offers that are kept for a gang, until hoardUntil.
	hoard      []*placement.Offer
	hoardUntil time.Time

	lastSeq     uint64
	runs        map[string]*run // by run id
	submissions map[string]*submission
	latest      map[string]*submission  // by job id
	dependants  map[string][]*run       // the live ones that have not been launched, by the job id that they depend on and by Seq
	timed       []*run                  // the active ones that have a timeout, by Seq
	held        map[*job.Task]time.Time // waiting tasks that may not launch before then

	lines    map[lineKey]*line
	accounts *sharing.Accounts
	launches int // so far
	demand   placement.Demand
	// reservations are those of the last round, which planned them at plannedAt.
	reservations map[*line][]reservation
	plannedAt    time.Time

	// byHost is nil once an agent has come or gone, and unrated is set until their Scarcity follows.
	byHost  []*agent
	unrated bool

	attempts map[string]*attempt // all, by Mesos task id
	open     map[string]*attempt // those that are Open
	agents   map[string]*agent
	ledger   ledger
	fleet    msg.Fleet
	history  msg.History

	steps      []*Step          // those that have not ended, oldest first
	launched   map[string]*Step // by Mesos task id
	serial     int              // counts steps and operations
	operations map[string]*Operation
	inquests   []*inquest
	services   services

	effects msg.Effects
	changed map[any]bool // the runs and tasks in effects
}

// New returns a scheduler in the stored state, with no subscription.
func New(config Config, stored msg.Snapshot) *Scheduler {
	s := &Scheduler{
		config:      config,
		frameworkID: stored.FrameworkID,
		offline:     "connecting",
		runs:        map[string]*run{},
		submissions: map[string]*submission{},
		latest:      map[string]*submission{},
		dependants:  map[string][]*run{},
		lines:       map[lineKey]*line{},
		accounts:    sharing.NewAccounts(config.Sharing),
		attempts:    map[string]*attempt{},
		open:        map[string]*attempt{},
		agents:      map[string]*agent{},
		ledger:      newLedger(),
		fleet:       stored.Fleet,
		history:     stored.History,
		held:        map[*job.Task]time.Time{},
		launched:    map[string]*Step{},
		operations:  map[string]*Operation{},
		changed:     map[any]bool{},
	}
	for _, r := range stored.Runs {
		s.add(r)
	}
	return s
}

// Step applies one event.
func (s *Scheduler) Step(now time.Time, event msg.Event) {
	s.now = now
	switch e := event.(type) {
	case msg.Subscribed:
		s.subscribed(e.FrameworkID)
	case msg.Disconnected:
		s.offline, s.hoard = e.Why, nil
	case msg.Rescind:
		s.hoard = slices.DeleteFunc(s.hoard, func(offer *placement.Offer) bool { return offer.ID == e.OfferID })
	case msg.FrameworkRemoved:
		s.frameworkRemoved()
	case msg.Offers:
		s.offered(e.Offers)
	case msg.Agents:
		s.listed(e)
	case msg.AgentRemoved:
		delete(s.agents, e.AgentID)
		s.agentsChanged()
	case msg.Status:
		s.update(e)
	case msg.Sampled:
		s.sampled(e)
	case msg.Tick:
		s.tick()
	}
}

// Flush returns what the steps since the last call have asked for.
func (s *Scheduler) Flush() msg.Effects {
	s.tendServices()
	if len(s.hoard) > 0 && (s.wantOffers || !s.now.Before(s.hoardUntil)) {
		s.offered(nil)
	}
	if s.offline == "" {
		s.askForOffers()
	}
	effects := s.effects
	s.effects = msg.Effects{}
	if len(s.changed) > 0 {
		s.changed = map[any]bool{} // clear would cost as much as the largest batch ever
	}
	return effects
}

func (s *Scheduler) call(call msg.Call) {
	if s.offline == "" {
		s.effects.Calls = append(s.effects.Calls, call)
	}
}

func (s *Scheduler) setFrameworkID(id string) {
	if id != s.frameworkID {
		s.frameworkID, s.effects.Changes.FrameworkID = id, &id
	}
}

func (s *Scheduler) saveRun(r *run) {
	if !s.changed[r] {
		s.changed[r] = true
		s.effects.Changes.Runs = append(s.effects.Changes.Runs, r.Run)
	}
}

func (s *Scheduler) save(r *run, task *job.Task) {
	if !s.changed[task] {
		s.changed[task] = true
		s.effects.Changes.Tasks = append(s.effects.Changes.Tasks, msg.TaskOf{Run: r.Run, Task: task})
	}
}

// setTaskState is the one place where a task changes state. It keeps the queue
// in step, and ends the run with its last task.
func (s *Scheduler) setTaskState(r *run, task *job.Task, state job.TaskState) {
	if task.State == job.TaskQueued {
		s.dequeue(r, task)
	}
	task.State = state
	s.save(r, task)
	switch {
	case state == job.TaskQueued:
		s.enqueue(r, task)
	case state.Ended():
		r.unended--
		s.settle(r)
	}
}

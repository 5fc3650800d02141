// Package scheduler is the state machine at the centre of tfmesos. Events and
// commands go in with the time at which they happened, and Effects come out.
// It does no I/O, reads no clock and starts no goroutine, so the same inputs
// always give the same effects.
//
// Each of its parts is a package with one job, and owns its own state. This package
// only passes each input to the parts that it concerns, in the right order.
package scheduler

import (
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/lifecycle"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/plan"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/rollout"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Config holds the scheduler's settings.
type Config struct {
	// UnreachableTimeout is how long a task may be out of touch before it counts as lost.
	UnreachableTimeout time.Duration
	Fleet              fleet.Config
	Sharing            sharing.Config
}

// Scheduler is not safe for concurrent use. Each part uses only those above it.
type Scheduler struct {
	config Config

	driver    *driver.Driver       // calls to Mesos, and the timers of its tasks
	state     *state.State         // the records
	fleet     *fleet.Fleet         // agents, their GPUs and system tasks
	diagnoses *diagnosis.Diagnoses // whether a host or a job is at fault
	queues    *queue.Queues        // the order of waiting runs
	planner   *plan.Planner        // launches, reservations and preemption
	lifecycle *lifecycle.Lifecycle // statuses, stops and restarts
	rollouts  *rollout.Rollouts    // services

	inquiries   []msg.Inquiry
	interrupted bool
}

// New returns a scheduler in the stored state, with no subscription.
func New(config Config, stored msg.Snapshot) *Scheduler {
	d, records := &driver.Driver{Offline: "connecting"}, state.New(stored, config.Sharing)
	s := &Scheduler{config: config, driver: d, state: records, fleet: fleet.New(config.Fleet, d, records)}
	s.diagnoses = diagnosis.New(d, records, s.fleet, diagnosis.Hooks{
		WhyNever:   func(r *state.Run) string { return s.planner.WhyNever(r) },
		Excluded:   func(r *state.Run) { s.queues.Rejoin(r) },
		FailTask:   func(r *state.Run, task *job.Task) { s.lifecycle.FailTask(r, task) },
		ChecksGone: func(r *state.Run) { s.lifecycle.Finish(r) },
	})
	s.queues = queue.New(d, records, s.diagnoses.HasExclusions)
	s.planner = &plan.Planner{Driver: d, State: records, Fleet: s.fleet, Queues: s.queues, Diagnoses: s.diagnoses}
	s.lifecycle = lifecycle.New(d, records, s.fleet, s.queues, s.diagnoses, config.UnreachableTimeout)
	s.rollouts = rollout.New(s.planner, s.lifecycle)
	return s
}

func (s *Scheduler) setTime(now time.Time) {
	s.driver.Now = now
	s.state.SetTime(now)
}

// Step applies one event.
func (s *Scheduler) Step(now time.Time, event msg.Event) {
	s.setTime(now)
	switch e := event.(type) {
	case msg.Subscribed:
		s.state.SetFrameworkID(e.FrameworkID)
		s.driver.Subscribed()
		s.fleet.Resubscribed()
		s.lifecycle.Resubscribed()
		s.tick()
	case msg.Disconnected:
		s.driver.Disconnected(e.Why)
	case msg.FrameworkRemoved:
		s.state.SetFrameworkID("")
		s.lifecycle.FrameworkRemoved()
	case msg.Offers:
		s.cycle(e.Offers)
	case msg.Rescind:
		s.driver.Rescind(e.OfferID)
	case msg.Agents:
		s.fleet.List(e)
	case msg.AgentRemoved:
		s.fleet.Lose(e.AgentID)
	case msg.Status:
		s.update(e)
	case msg.Sampled:
		s.lifecycle.Sampled(e)
	case msg.Tick:
		s.tick()
	}
}

// Flush ends a batch of events and commands. It does the work that is cheaper once for
// them all, which may take a cycle, and returns what the batch has asked for.
func (s *Scheduler) Flush() msg.Effects {
	// Each revival has every agent offered again, so a large cluster spaces them. In between, Mesos offers what has come free.
	const revivePerAgent = 500 * time.Microsecond
	s.rollouts.Reconcile()
	if s.driver.KeptOffersAreDue() {
		s.cycle(nil)
		s.rollouts.Reconcile() // the cycle may have ended an instance
	}
	s.driver.AskForOffers(s.queues.Len() == 0 && !s.fleet.WantsOffers(), s.fleet.Interval(revivePerAgent))
	effects := msg.Effects{Changes: s.state.Flush(), Calls: s.driver.Flush(), Inquiries: s.inquiries}
	s.inquiries = nil
	return effects
}

// update acknowledges a status, and passes it to the owner of its task.
func (s *Scheduler) update(status msg.Status) {
	a, ref := s.state.Attempt(status.TaskID), msg.TaskRef{TaskID: status.TaskID, AgentID: status.AgentID}
	system := s.fleet.SystemTask(status.TaskID)
	if status.Unexplained && (system != nil || a != nil && !a.State.Ended()) {
		sandbox, _ := s.Sandbox(status.TaskID) // the task is known
		s.inquiries = append(s.inquiries, msg.Inquiry{Status: status, Sandbox: sandbox})
		return
	}
	if status.UUID != nil {
		s.driver.Send(msg.Acknowledge{TaskRef: ref, UUID: status.UUID})
	}
	switch {
	case system != nil:
		s.fleet.Update(system, status)
	case a != nil:
		s.lifecycle.Update(a, status)
	case status.State.Alive():
		// Reconciliation also lists the opener for which an attempt may be waiting.
		if waiting := s.state.Attempt(strings.TrimSuffix(status.TaskID, msg.OpenerSuffix)); waiting == nil || waiting.State.Ended() {
			s.driver.StopUnknown(status)
		}
	}
}

// tick fires the timers that are due. None runs without a subscription, since silence then says nothing about a task.
func (s *Scheduler) tick() {
	if s.driver.Offline != "" {
		return
	}
	s.queues.Tick()
	s.fleet.TickLocks()
	s.fleet.TickAgents()
	s.fleet.TickHosts()
	s.diagnoses.Tick()
	if !s.config.Fleet.Server && s.fleet.KnowsAgents() {
		s.failForFaults()
	}
	s.fleet.TickSystemTasks()
	s.lifecycle.Tick()
	if s.planner.WantsToPreempt() {
		s.cycle(nil)
	}
	s.driver.Reconcile()
}

// failForFaults fails the runs that only faulty GPUs could run. A scheduler that ends with its jobs will not see those mended.
func (s *Scheduler) failForFaults() {
	fault := s.fleet.AnyFault()
	if fault == "" {
		return
	}
	for _, r := range s.planner.NeedFaultyGPUs() {
		if r.Unended == len(r.Waiting) && r.Service == nil && s.diagnoses.Attempts(r) == nil {
			s.lifecycle.Terminate(r, job.Failed, "it cannot run without a GPU that is faulty: "+fault)
		}
	}
}

// Package plan decides what the offers of a cycle are used for: which waiting tasks
// launch where, for which others room is reserved, and which running ones must give way.
package plan

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// launchesPerCycle bounds one commit, and the memory and the pause that go with it. The offers that are left go to the next cycle.
const launchesPerCycle = 4096

// Planner owns the reservations. It changes no record, but through the Actions that it is given.
type Planner struct {
	Driver    *driver.Driver
	State     *state.State
	Fleet     *fleet.Fleet
	Queues    *queue.Queues
	Diagnoses *diagnosis.Diagnoses

	// reservations are those of the last cycle, which worked them out at reservedAt.
	reservations map[*queue.Queue][]reservation
	reservedAt   time.Time
}

// Actions carries out each decision at once, since the next one depends on it.
type Actions interface {
	// Launch gives each of the tasks its place.
	Launch(r *state.Run, tasks []*job.Task, places []placement.Placement)
	Preempt(victim *state.Attempt, by *state.Run)
}

// Result says what to do with the offers that a cycle has left unused.
type Result struct {
	// Full is set if the cycle ended before it had tried them for every task.
	Full bool
	// GangWaits is set if a gang could use more offers at once.
	GangWaits bool
}

// cycle is one walk through the queues with the offers at hand.
type cycle struct {
	p       *Planner
	actions Actions
	offers  []*placement.Offer
	board   *placement.Board
	// lastLaunch is the value of State.Launches at which the cycle is full.
	lastLaunch int
	gangWaits  bool
	searches   map[*queue.Queue]*search
	reserver
}

// search is what a cycle knows of one queue.
type search struct {
	// stuck is set once a task of the queue has found no offer.
	stuck bool
	// request is for all the queue's runs, unless it is for one that has agents to avoid.
	request    *placement.Request
	requestFor *state.Run
	// reserved counts the tasks or gangs for which room is reserved. The requests that found it are kept, by whether they preempt.
	reserved int
	requests map[bool]*placement.Request
	// passed counts the queue's reservations from the last cycle that this one has come past.
	passed int
}

// Place serves the waiting tasks in the queues' order. What it launches is taken out of the offers.
func (p *Planner) Place(offers []*placement.Offer, actions Actions) Result {
	c := &cycle{
		p: p, actions: actions, offers: offers, board: placement.NewBoard(offers),
		lastLaunch: p.State.Launches + launchesPerCycle, searches: map[*queue.Queue]*search{},
		reserver: reserver{before: p.reservations, renews: p.Driver.Now.Sub(p.reservedAt) >= p.Fleet.Interval(reservePerAgent)},
	}
	p.reservations = nil
	p.Queues.Walk(c.visit)
	c.askForUnreserved()
	return Result{Full: c.full(), GangWaits: c.gangWaits}
}

func (c *cycle) full() bool { return c.p.State.Launches >= c.lastLaunch }

func (c *cycle) visit(at *queue.Cursor) queue.Progress {
	if c.full() {
		return queue.QueueDone
	}
	s := c.searches[at.Queue]
	if s == nil {
		s = &search{}
		c.searches[at.Queue] = s
	}
	progress := c.serve(at, s)
	if s.request != nil && (s.stuck || progress == queue.QueueDone || len(at.Queue.Runs) == 0) {
		c.board.Done(s.request)
	}
	return progress
}

// serve launches the queue's next task or gang, or else reserves room for it.
func (c *cycle) serve(at *queue.Cursor, s *search) queue.Progress {
	r := at.Run
	if r.LacksFiles() {
		c.p.Queues.Leave(r) // until it has them
		return queue.NextRun
	}
	if r.SweepIsFull(s.reserved) {
		if len(r.Spec.Pair) > 0 { // such experiments start in any order, so a later one may have its place already
			return queue.NextRun
		}
		return queue.QueueDone
	}
	task := c.p.nextReady(r, at.Passed)
	if task == nil {
		return queue.NextRun
	}
	if c.p.Queues.AtLimit(at, c.p.neverFits) {
		return queue.QueueDone
	}
	if !s.stuck && (r.Spec.Gang && c.launchGang(r) || !r.Spec.Gang && c.launchTask(at, s, task)) {
		return queue.Served
	}
	if s.stuck = true; !c.reserve(at, s) {
		return queue.QueueDone
	}
	r.Account.Reserve(r.AtOnce())
	at.Passed++
	s.reserved++
	return queue.Served
}

// nextReady returns the run's first task that may launch, after skipping so many, or nil. A gang counts as one.
func (p *Planner) nextReady(r *state.Run, skip int) *job.Task {
	delayed := func(task *job.Task) bool {
		return !p.Queues.BackoffUntil(task).IsZero() || p.Diagnoses.Awaited(task) || task.Copying()
	}
	if r.Spec.Gang && (skip > 0 || slices.ContainsFunc(r.Waiting, delayed)) {
		return nil
	}
	for _, task := range r.Waiting {
		if !delayed(task) {
			if skip--; skip < 0 {
				return task
			}
		}
	}
	return nil
}

// launchTask uses an agent that has the executor and the image, or else prepares those
// where the queue's tasks would go. No GPU is claimed during a pull.
func (c *cycle) launchTask(at *queue.Cursor, s *search, task *job.Task) bool {
	r, role := at.Run, &at.Run.Spec.Roles[0]
	var own *state.Run
	if len(r.LostOn)+len(role.Constraints) > 0 || c.p.Diagnoses.HasExclusions(r) || c.p.Diagnoses.Attempts(r) != nil {
		own = r
	}
	if s.request == nil || s.requestFor != own {
		if s.request != nil {
			c.board.Done(s.request)
		}
		s.request, s.requestFor = c.offerRequest(r, role, c.p.Fleet.Availability), own
	}

	s.request.Usable = c.prepared(r, role) // each run that forces a pull needs one of its own
	place, ok := c.board.Place(s.request)
	if ok {
		c.launch(r, []*job.Task{task}, []placement.Placement{place})
	} else if role.Container != nil || c.p.Fleet.Config.InstallExecutor {
		c.prepareAgents(r, role, at.Queue.Tasks)
	}
	return ok
}

// launch has the rest of the cycle go by new prices once it has taken many of the free GPUs, or a large sweep would use up the cheapest model.
func (c *cycle) launch(r *state.Run, tasks []*job.Task, places []placement.Placement) {
	gpus := 0
	for _, task := range tasks {
		gpus += r.Spec.Role(task.Role).GPUs
	}
	if c.actions.Launch(r, tasks, places); c.p.Fleet.GPUsTaken(gpus) {
		c.board.Repriced()
	}
}

// prepareAgents prepares the best agents for so many tasks, less those that are being prepared.
func (c *cycle) prepareAgents(r *state.Run, role *job.Role, tasks int) {
	f, chosen, request := c.p.Fleet, map[*fleet.Agent]bool{}, c.offerRequest(r, role, c.p.Fleet.Availability)
	request.Usable = func(offer *placement.Offer) bool {
		on := f.Agent(offer.Agent.ID)
		return !f.Prepared(on, role, r.SubmittedAt) && !chosen[on] && !f.Pulling(on, role.Image())
	}
	if !slices.ContainsFunc(c.offers, func(offer *placement.Offer) bool {
		return request.Usable(offer) && !f.AwaitsOnlyExecutor(f.Agent(offer.Agent.ID), role, r.SubmittedAt)
	}) {
		return // each is installing or pulling already, and a large cluster would be ranked anew for every queue
	}
	defer c.board.Done(request)
	for range tasks - f.CountPulls(role.Image()) {
		place, ok := c.board.Best(request)
		if !ok {
			return
		}
		on := f.Agent(place.Offer.Agent.ID)
		chosen[on] = true
		f.Prepare(on, role, r.SubmittedAt)
	}
}

// prepared selects the offers of agents that have the executor and the image.
func (c *cycle) prepared(r *state.Run, role *job.Role) func(*placement.Offer) bool {
	f := c.p.Fleet
	return func(offer *placement.Offer) bool { return f.Prepared(f.Agent(offer.Agent.ID), role, r.SubmittedAt) }
}

// offerRequest is a request that may use reserved room where that delays nobody.
func (c *cycle) offerRequest(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
	request := c.p.request(r, role, ledger)
	request.Backfills = func(offer *placement.Offer) bool { return c.p.mayBackfill(&r.Spec, c.byAgent[offer.Agent.ID]) }
	return request
}

// request returns one for a role of the run, with all that the run has met so far.
func (p *Planner) request(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
	request := p.requestAlone(r, role, ledger)
	if len(role.Constraints) > 0 {
		request.CountOthers(p.agentsOf(p.otherDefinitions(r)))
	}
	return request
}

// otherDefinitions returns the launched attempts of the other runs of a service, which count against its constraints.
func (p *Planner) otherDefinitions(r *state.Run) (attempts []*state.Attempt) {
	v := p.State.Service(r.Spec.ID)
	if v == nil {
		return nil
	}
	for _, other := range append(slices.Clip(v.Old), v.Current) {
		for _, task := range other.Tasks {
			if other != r && task.Launched() {
				attempts = append(attempts, other.Last(task))
			}
		}
	}
	return attempts
}

// agentsOf returns that of each attempt. Of one that is away, only the hostname is known.
func (p *Planner) agentsOf(attempts []*state.Attempt) []*placement.Agent {
	agents := make([]*placement.Agent, len(attempts))
	for i, a := range attempts {
		if on := p.Fleet.Agent(a.AgentID); on != nil {
			agents[i] = &on.Agent
		} else {
			agents[i] = &placement.Agent{Hostname: a.Host, Attributes: a.Fields}
		}
	}
	return agents
}

// requestAlone is request, as if the job had no other run.
func (p *Planner) requestAlone(r *state.Run, role *job.Role, ledger placement.Ledger) *placement.Request {
	var peers []map[string]string
	if len(role.Constraints) > 0 && (!r.Spec.Gang || r.OnlyHelpersWait()) { // otherwise a gang is placed anew as a whole
		for _, task := range r.Tasks {
			if task.Role == role.Name && task.Launched() {
				peers = append(peers, task.Last().Fields)
			}
		}
	}
	request := placement.NewRequest(role, peers, ledger)
	request.Excludes = p.excludes(r)
	if diagnosed := p.Diagnoses.Attempts(r); len(r.LostOn)+len(diagnosed) > 0 {
		request.Avoid = func(on *placement.Agent) int {
			count := r.LostOn[on.ID]
			for _, a := range diagnosed {
				if a.AgentID == on.ID {
					count++
				}
			}
			return count
		}
	}
	if role.Container != nil {
		request.Cost = func(on *placement.Agent) int { return p.Fleet.ImageCost(on.ID, role.Image()) }
	}
	return request
}

func (p *Planner) excludes(r *state.Run) func(*placement.Agent) bool {
	return func(on *placement.Agent) bool { return p.Diagnoses.Excludes(r, on.ID) }
}

// Needs says what the waiting tasks need to know of agents' GPUs.
func (p *Planner) Needs() (needs fleet.Needs) {
	for q := range p.Queues.All() {
		for i := range q.Runs[0].Spec.Roles {
			role := &q.Runs[0].Spec.Roles[i]
			needs.IDs, needs.Models = needs.IDs || role.GPUs > 0, needs.Models || role.IsPicky()
		}
	}
	return needs
}

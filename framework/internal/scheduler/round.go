package scheduler

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// launchesPerRound bounds one commit, and the memory and the pause that go with it. The offers that are left go to the next round.
const launchesPerRound = 4096

// round is one walk through the queue with the offers at hand.
type round struct {
	*Scheduler
	offers   []*placement.Offer
	board    *placement.Board
	launches map[*placement.Offer][]msg.Launch
	// wantsMore is set if a gang could use more offers at once.
	wantsMore bool
	// lastLaunch is the value of Scheduler.launches at which the round is full.
	lastLaunch int
	// preempted attempts are killed after the launches, since one may be among those:
	// Mesos would answer that it is gone, and then start it.
	preempted []*attempt
	// stranded attempts are on agents that could not get the executor. They are not sent, and end after the round.
	stranded []*attempt
	planner
}

// seeker is what a round knows of one line.
type seeker struct {
	// stuck is set once a task of the line has found no offer.
	stuck bool
	// request is for the line's runs, but for one that has agents to shun.
	request    *placement.Request
	requestFor *run
	// reserved counts the tasks or gangs for which room is held, and plans has the requests that found it.
	reserved int
	plans    map[reach]*placement.Request
}

func (o *round) full() bool { return o.Scheduler.launches >= o.lastLaunch }

// serve launches the line's next task or gang, or else holds room for it.
func (o *round) serve(t *turn) progress {
	if o.full() {
		return lineDone
	}
	result := o.serveRun(t, t.run)
	if t.request != nil && (t.stuck || result == lineDone || len(t.line.runs) == 0) {
		o.board.Done(t.request)
	}
	return result
}

func (o *round) serveRun(t *turn, r *run) progress {
	if o.whyDependent(r) != "" {
		o.leaveLine(r)
		return runDone
	}
	if r.sweepIsFull(t.reserved) {
		return lineDone
	}
	task := o.nextReady(r, t.passed)
	if task == nil {
		return runDone
	}
	gpus := r.Spec.GPUsAtOnce()
	if t.line.limitedBy = t.line.account.LimitedBy(gpus); t.line.limitedBy != nil {
		o.awaitLimit(r)
		return lineDone
	}

	if !t.stuck {
		if r.Spec.Gang && o.launchGang(t) || !r.Spec.Gang && o.launchTask(t, task) {
			return served
		}
		t.stuck = true
	}
	if !o.reserve(t) {
		return lineDone
	}
	t.line.account.Reserve(gpus)
	t.passed++
	t.reserved++
	return served
}

// launchTask uses an agent that has the executor and the image, or else prepares those
// where the line's tasks would go. No GPU is claimed during a pull.
func (o *round) launchTask(t *turn, task *job.Task) bool {
	r, role := t.run, &t.run.Spec.Roles[0]
	var own *run
	if len(r.lostOn)+len(r.avoided)+len(role.Constraints) > 0 || o.hasInquest(r) {
		own = r
	}
	if t.request == nil || t.requestFor != own {
		if t.request != nil {
			o.board.Done(t.request)
		}
		t.request, t.requestFor = o.offerRequest(t, role, o.holdOrHealth), own
		t.request.Usable = o.isPrepared(t, role)
	}

	place, ok := o.board.Place(t.request)
	if ok {
		o.send(o.newAttempt(r, task, place), place)
	} else if role.Container != nil || o.config.InstallExecutor {
		o.prepareFor(t, role)
	}
	return ok
}

func (o *round) send(a *attempt, place placement.Placement) {
	if o.agents[a.AgentID].executor.unavailable() {
		o.stranded = append(o.stranded, a)
		return
	}
	o.launches[place.Offer] = append(o.launches[place.Offer], o.launch(a, place))
}

// offerRequest returns a request that may use held room where that delays nobody.
func (o *round) offerRequest(t *turn, role *job.Role, ledger placement.Ledger) *placement.Request {
	request := o.request(t.run, role, ledger)
	request.Backfills = func(offer *placement.Offer) bool { return o.mayBackfill(&t.run.Spec, o.heldOn[offer.Agent.ID]) }
	return request
}

func (o *round) isPrepared(t *turn, role *job.Role) func(*placement.Offer) bool {
	keyed := withImageKey(role)
	return func(offer *placement.Offer) bool {
		return !o.unprepared(o.agents[offer.Agent.ID], keyed, t.run.SubmittedAt)
	}
}

func (o *round) prepareFor(t *turn, role *job.Role) {
	wanted, chosen := t.line.tasks-len(o.pulls(role.Image())), map[*agent]bool{}
	request, prepared, key := o.offerRequest(t, role, o.holdOrHealth), o.isPrepared(t, role), imageKey(role.Image())
	request.Usable = func(offer *placement.Offer) bool {
		on := o.agents[offer.Agent.ID]
		return !prepared(offer) && !chosen[on] && (on.images[key] == nil || on.images[key].pull == nil)
	}
	defer o.board.Done(request)
	for ; wanted > 0; wanted-- {
		place, ok := o.board.Best(request)
		if !ok {
			return
		}
		on := o.agents[place.Offer.Agent.ID]
		chosen[on] = true
		o.prepare(on, t.run, role)
	}
}

func (s *Scheduler) request(r *run, role *job.Role, ledger placement.Ledger) *placement.Request {
	var peers []map[string]string
	if len(role.Constraints) > 0 && !r.Spec.Gang { // a gang is placed anew as a whole
		for _, task := range r.Tasks {
			if task.Role == role.Name && task.State != job.TaskQueued && !task.State.Ended() {
				peers = append(peers, task.Last().Fields)
			}
		}
	}
	request := placement.NewRequest(role, peers, ledger)
	request.Demand, request.Excludes = &s.demand, s.avoids(r)
	if len(r.lostOn) > 0 || s.hasInquest(r) {
		request.Avoid = func(a *placement.Agent) int { return r.lostOn[a.ID] + s.inquestsOn(r, a.ID) }
	}
	if role.Container != nil {
		image := imageKey(role.Image())
		request.Cost = func(a *placement.Agent) int { return int(s.agents[a.ID].presence(image)) }
	}
	return request
}

package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/queue"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// An estimate plays the queues forward, on a model of the agents and a copy of the accounts. It assumes
// that nothing more is submitted, and that each task runs until its timeout and then uses its whole grace period.
// It leaves out the jobs that wait for a dependency, and so there is none if one of those may start first.

// An estimate gives up after maxSteps, since it occupies the scheduler's goroutine. A step is one comparison of amounts, or the like.
const (
	maxSteps      = 2_000_000
	stepsPerPlace = 20 // to place a task on one agent, or to enter it in the model
)

// estimate is the state of the scheduler at a time to come.
type estimate struct {
	p      *Planner
	target *state.Run
	now    time.Time
	// wakeAt is the next end of a backoff, or never.
	wakeAt time.Time
	steps  int

	cluster  *futureCluster
	accounts *sharing.Accounts
	queues   []*futureQueue
	runs     map[*state.Run]*futureRun
	// active has by how many the active experiments of each sweep have changed.
	active   map[*state.Submission]int
	launches int
}

// futureRun is what has become of a run.
type futureRun struct {
	*state.Run
	account *sharing.Account
	// waiting takes the place of Waiting, active that of Active, and startedAt that of StartedAt.
	waiting   []*job.Task
	active    bool
	startedAt time.Time
	open      int // counts its tasks in the model
	// placedOn has the agent of each task that the estimate has launched, if constraints count them.
	placedOn []*placement.Agent
}

// futureQueue is what is left of a queue.
type futureQueue struct {
	runs    []*state.Run
	account *sharing.Account
	// next is the position of a cycle in runs. Priority and share are what that run is ordered by.
	next, priority int
	share          float64
	// limit has stopped the queue in the last cycle, if one has.
	limit     sharing.Limit
	neverFits *bool
	// reserved is the room for its next task or gang.
	reserved []futurePlace
	// tried is for placeNow.
	tried int
}

// EstimateStart returns when a run that is in a queue would launch its next task, or the zero time if that cannot be known.
// If the reason is a job with no timeout, or one that waits for a dependency, it also returns a sentence that names one.
func (p *Planner) EstimateStart(r *state.Run) (start time.Time, whyNot string) {
	awaitsNews := func(task *job.Task) bool { return p.Diagnoses.Awaited(task) || task.Copying() }
	if p.Driver.Offline != "" || p.Queues.Of(r) == nil || r.LacksFiles() || slices.ContainsFunc(r.Waiting, awaitsNews) ||
		r.Account.LimitIfIdle(r.AtOnce()).Found() {
		return time.Time{}, ""
	}
	e := &estimate{
		p: p, target: r, now: p.Driver.Now, accounts: p.State.CopyAccounts(),
		runs: map[*state.Run]*futureRun{}, active: map[*state.Submission]int{}, launches: p.State.Launches,
	}
	e.cluster = newFutureCluster(p, &e.steps)
	for _, a := range p.State.OpenAttempts() {
		if e.enter(a); e.steps > maxSteps {
			return time.Time{}, ""
		}
	}
	for q := range p.Queues.All() {
		e.queues = append(e.queues, &futureQueue{runs: q.Runs, account: e.accounts.Of(q.Runs[0].Spec.Owner), tried: -1})
	}

	for target := e.run(r); ; {
		waiting := len(target.waiting)
		switch e.cycle(); {
		case e.steps > maxSteps || target.pastTimeout(e.now):
			return time.Time{}, ""
		case len(target.waiting) < waiting:
			return e.result()
		case !e.advance():
			return time.Time{}, e.nameUntimed()
		}
	}
}

func (e *estimate) run(r *state.Run) *futureRun {
	if e.runs[r] == nil {
		e.runs[r] = &futureRun{Run: r, account: e.accounts.Of(r.Spec.Owner), waiting: r.Waiting, active: r.Active, startedAt: r.StartedAt}
	}
	return e.runs[r]
}

func (r *futureRun) pastTimeout(now time.Time) bool {
	return r.Spec.TimeoutSeconds > 0 && !r.startedAt.IsZero() && now.Sub(r.startedAt) >= job.Seconds(r.Spec.TimeoutSeconds)
}

// mayGoFirst reports whether a task of the run that comes to wait may be served before the target.
func (e *estimate) mayGoFirst(r *state.Run) bool {
	if r.Spec.Priority != e.target.Spec.Priority {
		return r.Spec.Priority > e.target.Spec.Priority
	}
	return r.Account != e.target.Account || r.Seq <= e.target.Seq
}

// retriesFirst returns how many more attempts a task may have before the target, or job.Unlimited. Each may fail just before its attemptTimeout.
func (e *estimate) retriesFirst(r *state.Run, task *job.Task) int {
	switch {
	case r.Spec.Restart == job.RestartNever || r.Deferred || !e.mayGoFirst(r):
		return 0
	case r.Spec.Retries == job.Unlimited:
		return job.Unlimited
	case r.Spec.Gang:
		return max(r.Spec.Retries-r.Restarts, 0)
	}
	return max(r.Spec.Retries-task.Restarts, 0)
}

// endOf returns by when a task of the run that starts at that time is gone, or never. It keeps its room for so many retries.
func (r *futureRun) endOf(role *job.Role, start time.Time, retries int) time.Time {
	if r.startedAt.IsZero() {
		r.startedAt = start
	}
	end, grace := never, job.Seconds(role.KillGraceSeconds)
	if r.Spec.TimeoutSeconds > 0 {
		end = r.startedAt.Add(job.Seconds(r.Spec.TimeoutSeconds) + grace)
	}
	if each := r.Spec.AttemptTimeoutSeconds; each > 0 && retries != job.Unlimited && retries < job.MaxTimeoutSeconds/each {
		end = earlier(end, start.Add(job.Seconds(each*(1+retries))+grace))
	}
	return end
}

// enter adds an open attempt to the model.
func (e *estimate) enter(a *state.Attempt) {
	r := e.run(a.Run)
	t := &futureTask{run: r, role: a.Role(), size: a.Size, gpus: a.GPUs, ports: a.Ports, charged: a.Charged(), isReal: true}
	t.start, t.end = a.LaunchedAt, r.endOf(t.role, cmp.Or(a.StartedAt, e.now), e.retriesFirst(a.Run, a.Task))
	// Any other that is being stopped will run again, perhaps before the target.
	outOfTheWay := r.Terminating() || a.Task.Retired || a.PreemptedBy != "" && r.Spec.Priority < e.target.Spec.Priority
	if t.unreachable = a.Unconfirmed || a.State == job.TaskUnreachable; t.unreachable {
		t.end = never
	} else if outOfTheWay {
		t.leaving, t.end = true, earlier(t.end, e.now.Add(job.Seconds(t.role.KillGraceSeconds)))
	}
	r.open++
	e.cluster.add(t, e.cluster.byID[a.AgentID])
}

// advance goes on to the next end of a task or of a backoff, and reports whether there is one.
func (e *estimate) advance() bool {
	next := earlier(e.cluster.nextEnd(), e.wakeAt)
	if next.Equal(never) {
		return false
	}
	if next.After(e.now) { // a task may be overdue
		e.now, e.accounts.Now = next, next
	}
	for _, t := range e.cluster.endUntil(e.now) {
		if t.run.open--; t.charged {
			t.run.account.Charge(sharing.AmountOf(t.role).Times(-1), t.run.Permanent())
		}
		e.finishIfDone(t.run)
	}
	return true
}

// finishIfDone frees the place in its sweep of a run that has nothing left to run.
func (e *estimate) finishIfDone(r *futureRun) {
	if r.pastTimeout(e.now) {
		r.waiting = nil
	}
	if r.active && r.open == 0 && len(r.waiting) == 0 {
		r.active = false
		e.active[r.Of]--
	}
}

// cycle serves the queues in the order that package queue does, until the target has launched a task.
func (e *estimate) cycle() {
	e.wakeAt = never
	e.queues = slices.DeleteFunc(e.queues, func(q *futureQueue) bool {
		for len(q.runs) > 0 && len(e.run(q.runs[0]).waiting) == 0 {
			q.runs = q.runs[1:]
		}
		q.next = 0
		return len(q.runs) == 0
	})
	target := e.run(e.target)
	waiting := len(target.waiting)
	for left, ordered := e.queues, false; len(left) > 0 && len(target.waiting) == waiting && e.steps <= maxSteps; {
		if !ordered {
			e.sort(left)
		}
		q := left[0]
		progress := e.serve(q, len(left) > 1)
		if progress == queue.NextRun {
			q.next++
		}
		if ordered = progress == queue.QueueDone && q.reserved == nil; progress == queue.QueueDone || q.next == len(q.runs) {
			left = left[1:]
		}
	}
	for _, q := range e.queues {
		q.account.ClearReserved()
	}
	e.cluster.clearReserved()
}

func (e *estimate) sort(queues []*futureQueue) {
	for _, q := range queues {
		r := e.run(q.runs[q.next])
		if q.priority, q.share = r.Spec.Priority, q.account.FairShare(); r.Inherits() && len(r.waiting) == len(r.Waiting) {
			q.priority = math.MaxInt
		}
	}
	e.steps += len(queues) * stepsPerPlace / 2
	slices.SortFunc(queues, func(a, b *futureQueue) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.share, b.share),
			cmp.Compare(a.account.LastLaunch, b.account.LastLaunch), state.BySeq(a.runs[a.next], b.runs[b.next]))
	})
}

// serve launches the queue's next task or gang, or else makes room for it as the planner would.
func (e *estimate) serve(q *futureQueue, othersFollow bool) queue.Progress {
	r := e.run(q.runs[q.next])
	e.steps += stepsPerPlace
	if e.finishIfDone(r); len(r.waiting) == 0 || r.LacksFiles() {
		return queue.NextRun
	}
	if !r.active && r.SweepIsFull(e.active[r.Of]) {
		if len(r.Spec.Pair) > 0 {
			return queue.NextRun
		}
		return queue.QueueDone
	}
	ready := e.firstReady(r)
	if ready < 0 {
		return queue.NextRun
	}
	need := r.AtOnce()
	if q.limit = r.account.LimitNow(need); q.limit.Found() {
		if kept := r.NeedOfLimits(); !r.account.WaitsBehindAnother(need) && !r.account.LimitBesideServices(kept).Found() && !e.neverFits(q, r) {
			r.account.ReserveLimits(kept)
		}
		return queue.QueueDone
	}
	if places := e.cluster.placeNow(r, e.now, &q.tried); places != nil {
		q.reserved = nil
		if e.launch(r, ready, places); len(r.waiting) == 0 {
			return queue.NextRun
		}
		return queue.Served
	}

	waited := e.p.Queues.Waited(r.Run) + e.now.Sub(e.p.Driver.Now)
	if places := e.cluster.placeByPreempting(r); places != nil {
		q.reserved = places
		e.preempt(r, places, e.now.Add(max(preemptAfter-waited, 0)))
	} else if large := r.Spec.Gang || need.GPUs() > 1; q.reserved == nil && othersFollow && (large || waited >= overdue) && !e.neverFits(q, r) {
		q.reserved = e.cluster.placeByWaiting(r)
	}
	if q.reserved != nil {
		e.cluster.reserve(q.reserved, e.now)
		r.account.Reserve(need)
	}
	return queue.QueueDone
}

// firstReady returns the index of the run's first waiting task that has no backoff, or -1. A gang waits for all its members.
func (e *estimate) firstReady(r *futureRun) int {
	for i, task := range r.waiting {
		e.steps++
		until := e.p.Queues.BackoffUntil(task)
		if until.After(e.now) {
			if e.wakeAt = earlier(e.wakeAt, until); r.Spec.Gang {
				return -1
			}
		} else if !r.Spec.Gang || i == len(r.waiting)-1 {
			return i
		}
	}
	return -1
}

func (e *estimate) neverFits(q *futureQueue, r *futureRun) bool {
	if q.neverFits == nil {
		e.steps += len(e.cluster.agents) * stepsPerPlace
		q.neverFits = new(e.p.neverFits(r.Run))
	}
	return *q.neverFits
}

// launch starts a gang, or the run's waiting task with that index.
func (e *estimate) launch(r *futureRun, index int, places []futurePlace) {
	retries := e.retriesFirst(r.Run, r.waiting[index])
	switch {
	case r.Spec.Gang:
		r.waiting = nil
	case index == 0:
		r.waiting = r.waiting[1:]
	default:
		r.waiting = slices.Concat(r.waiting[:index], r.waiting[index+1:]) // the list is the real run's
		e.steps += len(r.waiting)
	}
	if !r.active {
		r.active = true
		e.active[r.Of]++
	}
	for _, place := range places {
		t := &futureTask{run: r, role: place.role, size: placement.Need(place.role), gpus: place.gpus, ports: place.ports, charged: true}
		t.start, t.end = e.now, r.endOf(t.role, e.now, retries)
		e.cluster.add(t, place.on)
		r.account.Charge(sharing.AmountOf(t.role), r.Permanent())
		if r.open++; len(t.role.Constraints) > 0 {
			r.placedOn = append(r.placedOn, place.on.whole.Agent)
		}
	}
	e.launches++
	r.account.LastLaunch = e.launches
}

// preempt stops what stands in the way of the places. The model does not run a victim again, so it gives up if one might then go before the target.
func (e *estimate) preempt(r *futureRun, places []futurePlace, at time.Time) {
	for _, victim := range e.cluster.victims(r, places) {
		if victim.run.Spec.Priority >= e.target.Spec.Priority {
			e.steps = maxSteps + 1
		}
		e.cluster.stop(victim, at.Add(job.Seconds(victim.role.KillGraceSeconds)))
	}
}

// nameUntimed names a job that keeps the target from starting, once all that have a timeout have ended. It returns "" if their end would not help.
func (e *estimate) nameUntimed() string {
	r := e.run(e.target)
	places := e.cluster.placeIfAllEnded(r)
	if places == nil {
		return ""
	}
	inTheWay := func(t *futureTask) bool {
		return slices.ContainsFunc(places, func(place futurePlace) bool { return place.on == t.on })
	}
	resource := sharing.CPUs
	if r.GPUsAtOnce() > 0 {
		resource = sharing.GPUs
	}
	own := e.queues[slices.IndexFunc(e.queues, func(q *futureQueue) bool { return slices.Contains(q.runs, r.Run) })]
	if !r.active && r.SweepIsFull(e.active[r.Of]) {
		inTheWay = func(t *futureTask) bool { return t.run.Of == r.Of }
	} else if limit := own.limit; limit.Found() {
		resource = limit.Resource
		inTheWay = func(t *futureTask) bool { return slices.Contains(t.run.account.Charged(), limit.Account) }
	}

	// With none in its own way, it waits behind a job that some other is in the way of.
	untimed := e.cluster.untimed()
	if slices.ContainsFunc(untimed, inTheWay) {
		untimed = slices.DeleteFunc(untimed, func(t *futureTask) bool { return !inTheWay(t) })
	} else if len(untimed) == 0 {
		return ""
	}
	largest := slices.MaxFunc(untimed, func(a, b *futureTask) int {
		return cmp.Compare(sharing.AmountOf(a.role).Of(resource), sharing.AmountOf(b.role).Of(resource))
	})
	if largest.isReal {
		return largest.run.Spec.ID + " is running, and has no timeout."
	}
	return largest.run.Spec.ID + " will start first, and has no timeout."
}

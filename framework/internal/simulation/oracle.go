package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Invariant is something that must always be true.
type Invariant string

// The invariants: the five that the architecture states, and what they rest on.
const (
	OneHolder    Invariant = "no GPU is held by two live tasks"
	ExactGPUs    Invariant = "a command starts on exactly the GPUs that it was given"
	RunsSurvive  Invariant = "an acknowledged run survives any crash"
	OneResult    Invariant = "a run ends in exactly one final state"
	WholeGangs   Invariant = "a gang runs whole or not at all"
	Reasons      Invariant = "every failure and every wait has a true reason"
	StoreThenAct Invariant = "nothing is launched or acknowledged before it is stored"
	TrueRecords  Invariant = "the records tell what happened"
	NoJobLost    Invariant = "a sound job that allows for losses succeeds"
	SameInputs   Invariant = "the experiments of a run read the same runs of each dependency"
	InputsKept   Invariant = "no run is pruned that a live job or service has as its input"
	OutputsFirst Invariant = "no run ends, and no task runs again, before its outputs are copied"
	AtMostOnce   Invariant = "a command that may run only once does"
	Constraints  Invariant = "a constraint holds through every change of a job"
	Quotas       Invariant = "no launch takes a user or a team over its limit"
	FairOrder    Invariant = "tasks start by priority, and then by fair share"
	TrueUse      Invariant = "each user's use is counted, through crashes and pruning"
	Changes      Invariant = "a change to a live job does what it says, and no more"
	Timeouts     Invariant = "a run ends at its timeout, and not before"
	Preemption   Invariant = "no task is preempted needlessly"
	ValidCalls   Invariant = "Mesos would accept every launch"
	WorkEnds     Invariant = "all work ends once the faults stop"
	NoPanic      Invariant = "nothing panics"
)

// slot names a job's task across restarts.
type slot struct {
	runID string
	seq   int
}

// oracle checks the scheduler's records against one another, and against what really runs.
type oracle struct {
	*world
	// runs and fleet are the scheduler's own. Between its steps they are what is stored, which checkStored makes sure of.
	runs  []*job.Run
	fleet msg.Fleet

	acknowledgedRuns []string // their ids
	results          map[string]job.Result
	// launches holds each stored launch, and tasks those that reached the master.
	launches map[string]storedLaunch
	tasks    map[string]*task
	claims   map[[2]string]string // attempt ids, by agent and GPU
	// givenUp holds the attempts that were ever given up as unreachable.
	givenUp, preempted map[string]bool
	busyUntil          map[string]time.Duration // by host
	reads              map[string][]string      // by run, what it has found in the folder of each input
	lists              map[string][]string      // by folder, the runs that its list of experiments names
	begun              map[slot]string          // the id of the attempt whose command has started
	untrue             map[*job.Run]untrueReason
	// shared holds each attempt that readers have been given, as it was then.
	shared     map[*job.Attempt]job.Attempt
	reasonsDue time.Duration
	// progressAt is when a task that is no service's last ended for good.
	progressAt time.Duration
	// excludedUntil is when the longest exclusion from a host that the faults can have caused is over.
	excludedUntil time.Duration
	ledger        ledger
	// changedAt is when a live job or the limits were last changed.
	changedAt time.Time
}

type storedLaunch struct {
	slot
	gpus, gang []string
}

func newOracle(w *world) *oracle {
	return &oracle{
		world: w, results: map[string]job.Result{}, launches: map[string]storedLaunch{}, tasks: map[string]*task{},
		claims: map[[2]string]string{}, givenUp: map[string]bool{}, preempted: map[string]bool{},
		reads: map[string][]string{}, lists: map[string][]string{}, begun: map[slot]string{},
		busyUntil: map[string]time.Duration{}, untrue: map[*job.Run]untrueReason{}, shared: map[*job.Attempt]job.Attempt{},
	}
}

func (o *oracle) run(id string) *job.Run {
	return find(o.runs, func(run *job.Run) bool { return run.ID == id })
}

// record returns the scheduler's record of a task, or nil if it has none.
func (o *oracle) record(t *task) *job.Attempt {
	if run := o.run(t.slot.runID); run != nil && t.slot.seq < len(run.Tasks) {
		return find(run.Tasks[t.slot.seq].Attempts, func(a *job.Attempt) bool { return a.ID == t.TaskID })
	}
	return nil
}

// answered takes the server's answer to a user. Each run in it must be stored, and stay so.
func (o *oracle) answered(answer client.JobList, err error) error {
	for _, j := range answer.Jobs {
		ids := []string{j.Run}
		for _, experiment := range j.Experiments {
			ids = append(ids, experiment.Run)
		}
		for _, id := range ids {
			o.require(o.run(id) != nil, RunsSurvive, "run %s was acknowledged and not stored", id)
		}
		o.acknowledgedRuns = append(o.acknowledgedRuns, ids...)
	}
	return err
}

func (o *oracle) loaded(stored msg.Snapshot) {
	o.runs, o.fleet = slices.Clone(stored.Runs), stored.Fleet
	for _, id := range o.acknowledgedRuns {
		o.require(o.run(id) != nil, RunsSurvive, "run %s is gone", id)
	}
}

func (o *oracle) stored(changes msg.Changes) {
	if changes.Fleet != nil {
		o.fleet = *changes.Fleet
	}
	for _, run := range changes.Runs {
		if o.run(run.ID) == nil {
			o.runs = append(o.runs, run)
		}
	}
	for _, run := range changes.Pruned {
		o.forget(run)
	}
	for _, of := range changes.Tasks {
		for _, attempt := range of.Task.Attempts {
			if attempt.PreemptedBy != "" && !o.preempted[attempt.ID] {
				o.preempted[attempt.ID] = true
				o.checkPreemption(of.Run, attempt)
			}
			// One commit may both give an attempt up and confirm its end, which leaves only the cause.
			o.givenUp[attempt.ID] = o.givenUp[attempt.ID] || attempt.Unconfirmed || attempt.Cause == cause.Unreachable
		}
		if of.Run.Service == nil && of.Task.State.Ended() {
			o.progressAt = o.clock
		}
		o.allowForExclusion(of.Task)
		last := of.Task.Last()
		if last == nil || o.launches[last.ID].runID != "" {
			continue
		}
		launch := storedLaunch{slot: slot{of.Run.ID, of.Task.Seq}, gpus: last.GPUs}
		for _, member := range of.Run.Members() {
			if of.Run.Spec.Gang && !of.Run.Spec.Role(of.Task.Role).Helper {
				o.require(member.Last() != nil, WholeGangs, "%s was launched without %s", last.ID, member.Name())
				launch.gang = append(launch.gang, member.Last().ID)
			}
		}
		o.launches[last.ID] = launch
		o.checkUnique(of.Run, last)
		o.checkDeferred(of.Run)
		if role := of.Run.Spec.Role(of.Task.Role); !o.justChanged() {
			o.checkQuotas(of.Run.Spec.Owner, role)
			o.checkOrder(of.Run, role)
		}
	}
	o.recountRates()
}

// allowForExclusion follows the manual: five minutes off a host, and twice as long after each further failed check there.
func (o *oracle) allowForExclusion(task *job.Task) {
	last, failures := task.Last(), 0
	if last == nil || last.State != job.TaskFailed || o.clock > o.calmAt+time.Minute {
		return
	}
	for _, a := range task.Attempts {
		if a.AgentID == last.AgentID && a.State == job.TaskFailed && a.StartedAt.IsZero() {
			o.excludedUntil = max(o.excludedUntil, o.clock+5*time.Minute<<failures)
			failures = min(failures+1, 8)
		}
	}
}

// forget follows the pruning of a run.
func (o *oracle) forget(pruned *job.Run) {
	o.counts["runs pruned"]++
	o.require(pruned.Result != nil, RunsSurvive, "%s was pruned while %s", pruned.ID, pruned.State())
	for _, run := range o.runs {
		o.checkInputsKept(run, pruned)
	}
	o.runs = slices.DeleteFunc(o.runs, func(run *job.Run) bool { return run == pruned })
	o.acknowledgedRuns = slices.DeleteFunc(o.acknowledgedRuns, func(id string) bool { return id == pruned.ID })
}

// launched checks a task as it reaches the master.
func (o *oracle) launched(t *task) {
	o.counts["launches"]++
	o.require(o.tasks[t.TaskID] == nil, ValidCalls, "the id %s is used twice", t.TaskID)
	o.tasks[t.TaskID] = t

	o.require(t.Executor != "" || t.System == msg.Install, ValidCalls, "%s was launched before its executor was verified", t.TaskID)
	given := gpu.IDs(t.GPUs)
	o.require(t.Isolated && len(given) == 0 || len(slices.Compact(slices.Sorted(slices.Values(given)))) == t.Role.GPUs,
		ExactGPUs, "%s asked for %d and got %v", t.TaskID, t.Role.GPUs, given)
	o.require(t.on.declares == namedSet && slices.Equal(t.Used.GPUItems, given) || t.on.declares != namedSet && t.Used.GPUCount == t.Role.GPUs,
		ExactGPUs, "%s got %v, and takes %+v from Mesos", t.TaskID, given, t.Used)
	if t.System == "" {
		stored, found := o.launches[t.TaskID]
		o.require(found, StoreThenAct, "%s was launched, and the store never had it", t.TaskID)
		o.require(slices.Equal(stored.gpus, given), ExactGPUs, "%s got %v, and claims %v", t.TaskID, given, stored.gpus)
		t.slot, t.gang = stored.slot, stored.gang
	}
}

// collided checks a task that finds its GPU locked by another. The lock is meant for what the scheduler cannot know of:
// its own system tasks from before a crash, and the tasks of a framework that was removed.
func (o *oracle) collided(t *task, c *card) {
	o.require(c.holder.System != "" || c.holder.frameworkID != o.master.frameworkID || t.frameworkID != o.master.frameworkID,
		OneHolder, "%s was given %s, which %s is using", t.TaskID, c.id, c.holder.TaskID)
}

// started checks a command as it starts.
func (o *oracle) started(t *task) {
	if run := o.run(t.slot.runID); run != nil {
		o.checkInputs(run, t)
		o.checkAtMostOnce(run, t)
	}
	for _, id := range t.gang {
		o.require(o.tasks[id] != nil && o.tasks[id].ready, WholeGangs, "%s started before %s had passed its check", t.TaskID, id)
	}
}

// acknowledged checks an update as its agent lets go of it for good.
func (o *oracle) acknowledged(t *task, status msg.Status) {
	record := o.record(t)
	if record == nil {
		return
	}
	o.require(status.Report == nil || record.Report != nil, StoreThenAct, "the device list of %s was acknowledged, and is lost", t.TaskID)
	o.require(!status.State.Ended() || !record.Open(), StoreThenAct, "the end of %s was acknowledged, and its record says %s", t.TaskID, record.State)
	if status.State == job.TaskFinished && !o.givenUp[t.TaskID] && record.State != job.TaskKilled && t.frameworkID == o.master.frameworkID {
		o.require(record.State == job.TaskFinished && record.ExitCode != nil || record.Cause == cause.ResultsLost, TrueRecords,
			"%s has finished, and its record says %s: %s", t.TaskID, record.State, record.Reason)
	}
}

// check follows every step of the scheduler's.
func (o *oracle) check() {
	clear(o.claims)
	for host := range o.fleet.Drained {
		o.markBusy(host)
	}
	for _, run := range o.runs {
		o.checkTimeout(run)
		o.checkRun(run)
	}
	for _, a := range o.agents {
		for _, t := range a.tasks {
			if t.System != "" {
				o.markBusy(a.host)
			} else if t.alive() && t.frameworkID == o.master.frameworkID {
				// One that was given up and has no GPU is forgotten with its run's end, and killed if it returns.
				run := o.run(t.slot.runID)
				forgotten := t.Role.GPUs == 0 && (run == nil || run.Result != nil) && t.wasCutOff
				if record := o.record(t); !forgotten && (record == nil || !record.Open()) {
					o.fail(TrueRecords, "%s is %s, and no record holds its place or its GPUs", t.TaskID, t.state)
				}
			}
		}
	}
	if o.seed%compareEvery == 1 && o.server.up {
		o.checkStored()
	}
	if o.clock >= o.reasonsDue {
		o.reasonsDue = o.clock + 10*time.Second
		o.checkReasons()
		o.checkPresentUse()
	}
}

func isQueued(task *job.Task) bool { return task.State == job.TaskQueued }

func (o *oracle) checkRun(run *job.Run) {
	members, queued, unended := 0, 0, 0
	for _, task := range run.Tasks {
		if run.Spec.Gang && !run.Spec.Role(task.Role).Helper {
			if members++; isQueued(task) {
				queued++
			}
		}
		if !task.State.Ended() {
			unended++
		}
		for _, attempt := range task.Attempts {
			o.checkAttempt(attempt, attempt == task.Last() && task.Launched())
		}
	}
	if queued > 0 && queued < members {
		o.fail(WholeGangs, "%d of the %d members of %s are queued", queued, members, run.ID)
	}

	result, ended := o.results[run.ID]
	switch {
	case ended && (run.Result == nil || run.Result.State != result.State || !run.Result.At.Equal(result.At)):
		o.fail(OneResult, "%s had ended %s, and is now %s", run.ID, result.State, run.State())
	case run.Result != nil && unended > 0:
		o.fail(OneResult, "%s has ended before its tasks", run.ID)
	case run.Result != nil && !ended:
		o.results[run.ID] = *run.Result
		o.checkResult(run)
	}
}

func (o *oracle) checkAttempt(attempt *job.Attempt, current bool) {
	switch state := attempt.State; {
	case current == state.Ended():
		o.fail(TrueRecords, "%s is %s, and is the current attempt of a launched task: %t", attempt.ID, state, current)
	case state.Ended() && state != job.TaskFinished && attempt.Reason == "" && attempt.Cause == "":
		o.fail(Reasons, "%s ended %s with none", attempt.ID, state)
	case state == job.TaskFinished:
		if t := o.tasks[attempt.ID]; t == nil || t.state != job.TaskFinished {
			o.fail(TrueRecords, "%s is recorded as finished, and has not", attempt.ID)
		}
	}
	// Mesos's isolator may reuse a GPU before the news that it is free has arrived.
	if attempt.Open() && !attempt.Isolated {
		for _, id := range attempt.GPUs {
			key := [2]string{attempt.AgentID, id}
			if other := o.claims[key]; other != "" {
				o.fail(OneHolder, "%s and %s both claim %s", other, attempt.ID, id)
			}
			o.claims[key] = attempt.ID
		}
	}
}

// checkResult checks a run's result when it is first stored.
func (o *oracle) checkResult(run *job.Run) {
	result := run.Result
	o.counts["runs "+string(result.State)]++
	o.require(result.State == job.Succeeded || result.Reason != "", Reasons, "%s ended %s with none", run.ID, result.State)
	o.require(result.State != job.Killed || run.KillRequested || run.Service != nil && (run.Service.ReplacedBy != "" || run.Service.Abandoned),
		TrueRecords, "%s ended killed, and nobody killed it", run.ID)
	o.require(result.State == job.Succeeded || !o.users.mustSucceed(run), NoJobLost, "%s ended %s: %s", run.ID, result.State, result.Reason)
	if run.Service != nil && run.Service.TimedOut && run.Service.Abandoned {
		o.counts["rollouts that timed out"]++
	}
	if result.State != job.Succeeded {
		return
	}
	for _, task := range run.Tasks {
		decides := !run.Spec.Gang || task.Role == job.DefaultRole && (task.Index == 0 || run.Spec.Deciders == job.AllWorkers)
		o.require(!decides || slices.ContainsFunc(task.Attempts, func(a *job.Attempt) bool { return a.State == job.TaskFinished }),
			TrueRecords, "%s succeeded, and its %s never finished", run.ID, task.Name())
	}
}

// checkStored compares the scheduler's state with what a restart would read, and with the copy that readers get.
func (o *oracle) checkStored() {
	stored, err := o.server.disk.Load()
	o.require(err == nil && len(stored.Runs) == len(o.runs), RunsSurvive, "the store has %d of %d runs (%v)", len(stored.Runs), len(o.runs), err)
	for _, run := range stored.Runs {
		kept := o.run(run.ID)
		onDisk, _ := json.Marshal([]any{run, run.Tasks}) // Save has shown that they encode
		inMemory, _ := json.Marshal([]any{kept, kept.Tasks})
		o.require(bytes.Equal(onDisk, inMemory), RunsSurvive, "a change was not stored:\nmemory %s\ndisk   %s", inMemory, onDisk)
		copied := o.server.control.Records.Run(run.ID)
		forReaders, _ := json.Marshal([]any{copied, copied.Tasks})
		o.require(bytes.Equal(forReaders, inMemory), TrueRecords, "a change did not reach the readers:\nmemory %s\ncopy   %s", inMemory, forReaders)
		for _, task := range copied.Tasks {
			for _, a := range task.Attempts {
				was, known := o.shared[a]
				o.require(!known || reflect.DeepEqual(was, *a), TrueRecords, "attempt %s changed while readers had it", a.ID)
				o.shared[a] = *a
			}
		}
	}
	o.checkLatest(stored)
	onDisk, _ := json.Marshal(stored.Fleet)
	inMemory, _ := json.Marshal(o.fleet)
	o.require(bytes.Equal(onDisk, inMemory), RunsSurvive, "a change was not stored:\nmemory %s\ndisk   %s", inMemory, onDisk)
}

// unfinished names work that has not ended, or returns "".
func (o *oracle) unfinished() string {
	for _, run := range o.runs {
		if run.Result == nil {
			return fmt.Sprintf("%s of %s is %s: %s", run.ID, run.Spec.ID, run.State(), o.server.scheduler.Explainer()(run.ID))
		}
		for _, task := range run.Tasks {
			for _, attempt := range task.Attempts {
				// Nothing can confirm the end of a task whose agent never returns.
				if attempt.Open() && slices.ContainsFunc(o.agents, func(a *agent) bool { return a.id == attempt.AgentID }) {
					return attempt.ID + " still holds its place"
				}
			}
		}
	}
	for _, a := range o.agents {
		if len(a.tasks) > 0 {
			return fmt.Sprintf("%s is %s on %s, with %d updates unacknowledged", a.tasks[0].TaskID, a.tasks[0].state, a.host, len(a.tasks[0].updates))
		}
	}
	switch m := o.master; {
	case m.stream == nil:
		return "the scheduler is not subscribed"
	case len(m.offers) > 0 || !m.suppressed:
		return "the idle scheduler still holds or gets offers"
	}
	return ""
}

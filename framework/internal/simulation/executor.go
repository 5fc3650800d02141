package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// update is a status as package mesos reads it, with the state that Mesos itself sees in it.
type update struct {
	state  job.TaskState
	status msg.Status
}

// task is a Mesos task with its executor and command: the truth, against which the scheduler's records are checked.
type task struct {
	msg.Launch
	on          *agent
	frameworkID string
	used        amount
	program     program
	// slot is the task that this is an attempt at, and gang those that were launched with it. A system task has neither.
	slot slot
	gang []string

	state   job.TaskState // empty until it reaches its agent
	outcome job.Outcome
	cards   []*card
	// ready is set once its check has passed.
	ready, stopping bool

	updates []update // those not yet acknowledged
	sends   int
}

func newTask(on *agent, launch msg.Launch) *task {
	return &task{
		Launch: launch, on: on, frameworkID: on.master.frameworkID, used: on.amount(launch.Used), program: program(launch.Role.Cmd),
	}
}

func (t *task) ref() msg.TaskRef {
	return msg.TaskRef{TaskID: t.TaskID, AgentID: t.Agent.ID}
}

func (t *task) alive() bool { return t.state != "" && !t.state.Ended() }

// later sets a timer that dies with the executor.
func (t *task) later(wait time.Duration, fire func()) {
	t.on.after(wait, func() {
		if t.alive() {
			fire()
		}
	})
}

func (t *task) stage() {
	t.state, t.on.tasks = job.TaskStaging, append(t.on.tasks, t)
	t.later(t.on.between(100*time.Millisecond, 2*time.Second), t.boot)
}

func (t *task) boot() {
	a := t.on
	failure := func(code cause.Code) {
		t.finish(update{job.TaskFailed, msg.Status{State: job.TaskFailed, Outcome: job.Outcome{Cause: code, Reason: "it did not start"}}})
	}
	switch {
	case t.System == msg.Install && (a.hasExecutor || t.Fetch):
		a.hasExecutor = true
		t.finish(update{job.TaskFinished, msg.Status{State: job.TaskFinished, ExecutorPath: "/executor"}})
	case t.System == msg.Install:
		t.destroy()
	case t.Executor != "" && !a.hasExecutor:
		t.finish(update{job.TaskFailed, msg.Status{
			State: job.TaskLost, Unexplained: true, Outcome: job.Outcome{Cause: cause.ExecutorChanged, Reason: "the executor has gone"},
		}})
	case t.System == msg.Discover:
		t.finish(update{job.TaskFinished, msg.Status{State: job.TaskFinished, Discovery: a.discovery()}})
	case t.System == msg.Pull:
		t.later(a.between(0, 10*time.Second), func() {
			a.hasImage = a.hasImage || t.Image != tfmesospb.EmptyImage
			t.end(job.TaskFinished, job.Outcome{})
		})
	case t.Role.Container != nil && len(t.GPUs) > 0 && a.refuses:
		failure(cause.GPURuntimeFailed)
	case t.Role.Container != nil && t.Image != tfmesospb.EmptyImage && !a.hasImage && !t.Isolated && a.chance(0.5):
		t.finish(update{job.TaskFailed, msg.Status{
			State: job.TaskLost, Unexplained: true, Outcome: job.Outcome{Cause: cause.LaunchTimeout, Reason: "the pull took too long"},
		}})
	case !t.lock():
	case !t.SkipHealth && slices.ContainsFunc(t.cards, func(c *card) bool { return c.lost }):
		failure(cause.GPUFaulty)
	case !t.SkipHealth && slices.ContainsFunc(t.cards, func(c *card) bool { return c.occupied }):
		failure(cause.GPUOccupied)
	case t.System == msg.Check && t.AwaitStart:
		t.report(update{job.TaskStarting, msg.Status{State: job.TaskStarting, Ready: true}})
	default:
		a.hasImage = a.hasImage || t.Role.Container != nil && t.Image != tfmesospb.EmptyImage && !t.Isolated
		t.later(a.between(0, 2*time.Second), t.checkDevices)
	}
}

// lock takes the host-wide lock of each GPU, or ends the task.
func (t *task) lock() bool {
	var wanted []*card
	var busy []string
	for _, device := range t.GPUs {
		c := t.on.card(device.ID)
		if c.holder != nil {
			t.on.oracle.collided(t, c)
		}
		if wanted = append(wanted, c); c.holder != nil || t.on.clock < c.lockedUntil {
			busy = append(busy, c.id)
		}
	}
	if len(busy) > 0 {
		t.on.counts["launches on a locked GPU"]++
		t.finish(update{job.TaskFailed, msg.Status{State: job.TaskQueued, BusyGPUs: busy}})
		return false
	}
	for _, c := range t.on.cards {
		if t.Isolated && c.holder == nil && len(wanted) < t.Role.GPUs {
			wanted = append(wanted, c)
		}
	}
	t.cards = wanted
	for _, c := range wanted {
		c.holder = t
	}
	return true
}

func (t *task) checkDevices() {
	t.ready = !slices.ContainsFunc(t.cards, func(c *card) bool { return c.broken })
	status := msg.Status{State: job.TaskStarting, Ready: t.ready, Report: &job.Report{Source: "tensorflow"}}
	for _, c := range t.cards {
		if t.Isolated {
			status.IsolatedGPUs = append(status.IsolatedGPUs, c.id)
		}
	}
	t.report(update{job.TaskStarting, status})
	switch {
	case !t.ready:
		t.end(job.TaskFailed, job.Outcome{Cause: cause.MissingGPU, Reason: "TensorFlow left a GPU out"})
	case t.System == msg.Check:
		t.end(job.TaskFinished, job.Outcome{})
	case !t.AwaitStart:
		t.release()
	}
}

// release starts the command, if it is waiting to.
func (t *task) release() {
	if t.state != job.TaskStarting || t.stopping {
		return
	}
	if t.System == msg.Check {
		t.checkDevices()
		return
	}
	t.on.oracle.started(t)
	t.report(update{job.TaskRunning, msg.Status{State: job.TaskRunning}})
	if t.Role.Checked() {
		t.later(t.on.between(0, 5*time.Second), func() {
			t.report(update{job.TaskRunning, msg.Status{State: job.TaskRunning, Healthy: new(true)}})
		})
	}
	if t.program != serves {
		t.later(t.on.between(0, pick(t.on, time.Second, 10*time.Second, 40*time.Second)), func() {
			if t.program == fails || t.program == flaky && t.on.chance(0.5) {
				t.exit(1)
			} else {
				t.exit(0)
			}
		})
	}
}

func (t *task) exit(code int) {
	switch {
	case t.stopping:
	case code == 0:
		t.end(job.TaskFinished, job.Outcome{ExitCode: &code})
	default:
		t.end(job.TaskFailed, job.Outcome{Cause: cause.ExitCode, Reason: "the command ended with an error", ExitCode: &code})
	}
}

func (t *task) kill() {
	if t.stopping {
		return
	}
	t.stopping = true
	outcome := job.Outcome{Cause: cause.Killed, Reason: "the task was killed"}
	switch {
	case t.state != job.TaskRunning:
		t.end(job.TaskKilled, outcome)
	case t.on.chance(0.03):
		t.on.counts["executors that ignore a kill"]++
	default:
		outcome.ExitCode = new(143)
		t.later(t.on.between(0, time.Duration(t.Role.KillGraceSeconds)*time.Second), func() { t.end(job.TaskKilled, outcome) })
	}
}

// destroy ends the executor, which cannot report that. Mesos does, as TASK_FAILED.
func (t *task) destroy() {
	t.finish(update{job.TaskFailed, msg.Status{
		State: job.TaskLost, Unexplained: true, Outcome: job.Outcome{Cause: cause.ExecutorDied, Reason: "the executor ended without reporting"},
	}})
}

// shutDown ends a task whose framework has been removed. Nobody hears of it.
func (t *task) shutDown() {
	if t.alive() {
		t.end(job.TaskKilled, job.Outcome{})
	}
	t.on.forget(t)
}

func (t *task) end(state job.TaskState, outcome job.Outcome) {
	t.finish(update{state, msg.Status{State: state, Outcome: outcome}})
}

func (t *task) finish(last update) {
	for _, c := range t.cards {
		c.holder = nil
	}
	wasRunning := t.state == job.TaskRunning
	t.outcome = last.status.Outcome
	t.report(last)
	for _, id := range t.gang { // those that train with it notice, and may be heard of first
		if peer := t.on.oracle.tasks[id]; wasRunning && last.state != job.TaskFinished &&
			peer != nil && peer.state == job.TaskRunning && t.on.chance(0.5) {
			peer.later(t.on.between(0, 2*time.Second), func() { peer.exit(1) })
		}
	}
}

func (t *task) report(u update) {
	t.on.log(t.on.host, "%s is %s %s", t.TaskID, u.state, u.status.Outcome.Cause)
	t.on.chaos.tempt(t.on)
	u.status.TaskID, u.status.AgentID, u.status.UUID = t.TaskID, t.Agent.ID, strconv.AppendInt(nil, int64(t.on.serial), 10)
	t.on.serial++
	if t.state, t.updates = u.state, append(t.updates, u); len(t.updates) == 1 {
		t.on.sendUpdate(t, retryFirst)
	}
}

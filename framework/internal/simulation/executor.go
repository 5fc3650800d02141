package simulation

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// mesosState returns the state that Mesos sees in an update, which package mesos may read as another.
func mesosState(update msg.Status) job.TaskState {
	if update.Unexplained || update.State == job.TaskQueued {
		return job.TaskFailed
	}
	return update.State
}

// task is a Mesos task with its executor and command: the truth, against which the scheduler's records are checked.
type task struct {
	msg.Launch
	on          *agent
	frameworkID string
	used        amount
	// slot is the task that this is an attempt at, and gang those that were launched with it. A system task has neither.
	slot slot
	gang []string

	state job.TaskState // empty until it reaches its agent
	cards []*card
	// ready is set once its check has passed.
	ready, stopping, frozen bool
	// wasCutOff is set once the scheduler has been told that it is unreachable.
	wasCutOff bool

	updates []msg.Status // those not yet acknowledged
	sends   int          // counts the sendings of an update, each of which voids the retry of the one before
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
	needsImage := t.Role.Container != nil && t.Image != tfmesospb.EmptyImage && !t.Isolated
	switch {
	case t.System == msg.Install && (a.hasExecutor || t.Fetch):
		a.hasExecutor = true
		t.finish(msg.Status{State: job.TaskFinished, ExecutorPath: "/executor"})
	case t.System == msg.Install:
		t.destroy()
	case t.Executor != "" && !a.hasExecutor:
		t.endUnreported(cause.ExecutorChanged, "the executor has gone")
	case t.System == msg.Discover:
		t.finish(msg.Status{State: job.TaskFinished, Discovery: a.discovery()})
	case t.System == msg.Pull:
		t.later(a.between(0, 10*time.Second), func() {
			a.hasImage = a.hasImage || t.Image != tfmesospb.EmptyImage
			t.end(job.TaskFinished, job.Outcome{})
		})
	case t.Role.Container != nil && len(t.GPUs) > 0 && a.refuses:
		t.end(job.TaskFailed, job.Outcome{Cause: cause.GPURuntimeFailed, Reason: "it did not start"})
	case needsImage && !a.hasImage && a.chance(0.5):
		t.endUnreported(cause.LaunchTimeout, "the pull took too long")
	case !t.lock():
	case !t.SkipHealth && slices.ContainsFunc(t.cards, func(c *card) bool { return c.lost }):
		t.end(job.TaskFailed, job.Outcome{Cause: cause.GPUFaulty, Reason: "it did not start"})
	case !t.SkipHealth && slices.ContainsFunc(t.cards, func(c *card) bool { return c.occupied }):
		t.end(job.TaskFailed, job.Outcome{Cause: cause.GPUOccupied, Reason: "it did not start"})
	case t.System == msg.Check && t.AwaitStart:
		t.report(msg.Status{State: job.TaskStarting, Ready: true})
	default:
		a.hasImage = a.hasImage || needsImage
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
		t.finish(msg.Status{State: job.TaskQueued, BusyGPUs: busy})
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
	t.report(status)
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
	t.report(msg.Status{State: job.TaskRunning})
	if t.Role.Checked() {
		t.later(t.on.between(0, 5*time.Second), func() {
			t.report(msg.Status{State: job.TaskRunning, Healthy: new(true)})
		})
	}
	if t.Role.Cmd != serves {
		t.later(t.on.between(0, pick(t.on, time.Second, 10*time.Second, 40*time.Second)), func() {
			if t.Role.Cmd == fails || t.Role.Cmd == flaky && t.on.chance(0.5) {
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
	t.later(time.Second, func() {
		if !t.frozen {
			t.report(msg.Status{State: t.state, Stopping: true})
		}
	})
	if t.stopping {
		return
	}
	t.stopping = true
	outcome := job.Outcome{Cause: cause.Killed, Reason: "the task was killed"}
	switch {
	case t.state != job.TaskRunning:
		t.end(job.TaskKilled, outcome)
	case t.on.chance(0.03):
		t.frozen = t.on.chance(0.5)
		t.on.counts["executors that ignore a kill"]++
	default:
		outcome.ExitCode = new(143)
		t.later(t.on.between(0, time.Duration(t.Role.KillGraceSeconds)*time.Second), func() { t.end(job.TaskKilled, outcome) })
	}
}

func (t *task) destroy() {
	t.endUnreported(cause.ExecutorDied, "the executor ended without reporting")
}

// endUnreported ends a task whose executor cannot report that. Mesos does, as TASK_FAILED.
func (t *task) endUnreported(code cause.Code, reason string) {
	t.finish(msg.Status{State: job.TaskLost, Unexplained: true, Outcome: job.Outcome{Cause: code, Reason: reason}})
}

// shutDown ends a task whose framework has been removed. Nobody hears of it.
func (t *task) shutDown() {
	if t.alive() {
		t.end(job.TaskKilled, job.Outcome{})
	}
	t.on.forget(t)
}

func (t *task) end(state job.TaskState, outcome job.Outcome) {
	t.finish(msg.Status{State: state, Outcome: outcome})
}

func (t *task) finish(last msg.Status) {
	for _, c := range t.cards {
		c.holder = nil
	}
	wasRunning := t.state == job.TaskRunning
	t.report(last)
	for _, id := range t.gang { // those that train with it notice, and may be heard of first
		if peer := t.on.oracle.tasks[id]; wasRunning && last.State != job.TaskFinished &&
			peer != nil && peer.state == job.TaskRunning && t.on.chance(0.5) {
			peer.later(t.on.between(0, 2*time.Second), func() { peer.exit(1) })
		}
	}
}

func (t *task) report(update msg.Status) {
	t.state = mesosState(update)
	t.on.log(t.on.host, "%s is %s %s", t.TaskID, t.state, update.Outcome.Cause)
	t.on.chaos.mayStrikeSoon(t.on)
	update.TaskID, update.AgentID, update.UUID = t.TaskID, t.Agent.ID, []byte(t.on.newID("update-"))
	if t.updates = append(t.updates, update); len(t.updates) == 1 {
		t.on.sendUpdate(t, retryFirst)
	}
}

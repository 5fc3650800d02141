package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Update applies a status to its attempt. Updates may repeat, and the master's may overtake the agent's.
func (l *Lifecycle) Update(a *state.Attempt, status msg.Status) {
	t := l.timersOf(a)
	l.driver.Heard(&t.Task, a.State)
	l.driver.Answered(&t.Task, status)
	l.note(a, status)
	if !a.Run.Spec.Gang && a.Task.State == job.TaskQueued && a.Task.Last() == a.Attempt && worthKeeping(a, status) {
		l.takeBack(a)
	}
	switch {
	case !a.State.Ended():
		l.advance(a, t, status)
	case a.Unconfirmed && status.State.Alive():
		l.kill(a)
	case status.State.Alive():
		l.driver.StopUnknown(status)
	case status.State == job.TaskUnreachable:
		t.KillWasLost()
	default:
		l.confirmEnd(a, status)
	}
}

// note records what the executor says of its GPUs, its metrics, its address and its health. The executor
// itself ends a task that fails its health checks too often, so that happens while the scheduler is away too.
func (l *Lifecycle) note(a *state.Attempt, status msg.Status) {
	// The last status has a new report if a library was checked after the command.
	if status.Report != nil && (a.Report == nil || status.State.Ended() && a.Open()) {
		a.Edit().Report = status.Report
	}
	if len(status.Logged) > 0 && a.ExitCode == nil {
		a.Edit().Logged, a.Edit().LoggedAt = status.Logged, cmp.Or(a.EndedAt, l.driver.Now)
	}
	if !a.Open() {
		return
	}
	if len(a.GPUs) == 0 && len(status.IsolatedGPUs) > 0 {
		a.Claim(status.IsolatedGPUs)
	}
	if a.ContainerIP == "" && status.ContainerIP != "" {
		a.Edit().ContainerIP = status.ContainerIP
	}
	if a.ImageDigest == "" && status.ImageDigest != "" && a.Role().Container != nil {
		a.Edit().ImageDigest = status.ImageDigest
	}
	if status.Healthy != nil && (a.Healthy == nil || *a.Healthy != *status.Healthy) {
		record := a.Edit()
		record.Healthy, record.HealthReason, record.HealthAt = status.Healthy, status.HealthReason, l.driver.Now
	}
}

// advance applies a status to a live attempt.
func (l *Lifecycle) advance(a *state.Attempt, t *timers, status msg.Status) {
	switch {
	case status.Secondhand:
		l.driver.AwaitDetails(&t.Task, status, !a.Run.Stopping())
	case status.State == job.TaskQueued:
		l.fleet.FoundLocked(a.AgentID, status.BusyGPUs)
		l.withdraw(a, 0)
	case status.State.Ended():
		launched := fleet.Launched{AgentID: a.AgentID, Role: a.Role(), AskedAt: a.Run.SubmittedAt, At: a.LaunchedAt}
		if backoff, again := l.fleet.Relaunch(launched, &status.Outcome); again {
			l.withdraw(a, backoff)
		} else {
			a.Edit().NoOutputs = status.NoOutputs
			l.end(a, status.State, status.Outcome, status.Usage)
		}
	case status.State == job.TaskUnreachable:
		if t.DetailsWontCome(); t.unreachableSince.IsZero() {
			t.unreachableSince = l.driver.Now
		}
		l.setState(a, job.TaskUnreachable)
		l.stop(a)
	default:
		t.unreachableSince = time.Time{}
		l.progress(a, status.State)
		if !a.Ready && (status.Ready || a.State == job.TaskRunning) {
			a.Edit().Ready = true
			l.diagnoses.Passed(a)
			l.startGang(a.Run)
		}
	}
}

// progress moves an attempt forward, never back.
func (l *Lifecycle) progress(a *state.Attempt, to job.TaskState) {
	switch {
	case !a.StartedAt.IsZero():
		to = job.TaskRunning
	case to == job.TaskRunning:
		if a.Edit().StartedAt = l.driver.Now; a.Run.StartedAt.IsZero() {
			a.Run.Edit().StartedAt = l.driver.Now
		}
	case a.State == job.TaskStarting:
		to = job.TaskStarting
	}
	if to != job.TaskStaging {
		l.fleet.Started(a)
	}
	l.setState(a, to)
}

func (l *Lifecycle) setState(a *state.Attempt, to job.TaskState) {
	if a.State != to {
		a.Edit().State = to
		l.setTaskState(a.Run, a.Task, to)
		l.driver.Heard(&l.timersOf(a).Task, to)
	}
}

// confirmEnd applies the news that an attempt which had ended here has ended there.
func (l *Lifecycle) confirmEnd(a *state.Attempt, status msg.Status) {
	if a.Unconfirmed {
		l.Close(a)
	}
	// Only the master's word was known; now the executor's has come.
	if a.State == status.State && a.ExitCode == nil && status.Outcome.ExitCode != nil {
		outcome := status.Outcome
		if outcome.Warnings = slices.Concat(outcome.Warnings, a.Warnings); a.Run.CopyOutputs && !a.Copying {
			outcome.KeptDir = "" // it came too late for the last copy, as those warnings say
		}
		a.Edit().Outcome, a.Edit().Usage = outcome, lastUsage(a, status.Usage)
	}
}

package fleet

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// This file takes a system task from its offer to its last status.

const (
	// offerTimeout is how long a system task waits for an offer that it fits.
	offerTimeout = time.Minute
	// runTimeout is how long one may take once launched, beyond its check's own timeout. A pull may take any time.
	runTimeout = 3 * time.Minute
	// At most maxFetches agents, or a twentieth of them if that is more, download the executor at once.
	maxFetches = 32
)

// LaunchSystemTasks takes room out of the offers for those that wait, and returns the launches for each offer.
func (f *Fleet) LaunchSystemTasks(offers []*placement.Offer) map[*placement.Offer][]msg.Launch {
	launches := map[*placement.Offer][]msg.Launch{}
	if f.system.waiting == 0 {
		return launches
	}
	byAgent := placement.ByAgent(offers)
	for _, offer := range offers {
		if own := byAgent[offer.Agent.ID]; own[0] == offer {
			f.launchOn(f.agents[offer.Agent.ID], own, launches)
		}
	}
	return launches
}

func (f *Fleet) launchOn(a *Agent, offers []*placement.Offer, launches map[*placement.Offer][]msg.Launch) {
	for i := 0; i < len(f.system.liveOn[a.ID]); i++ { // a task may add an installation or a pull
		switch t := f.system.liveOn[a.ID][i]; {
		case !t.Waiting():
		case t.fetches() && f.system.fetching >= max(maxFetches, len(f.agents)/20):
			t.deadline = f.driver.Now.Add(offerTimeout)
		case t.Kind != msg.Install && (f.mustInstall(a) || a.InstallFailure().Cause != ""):
			f.install(a)
		case f.mustPull(a, t.Setup.Role, t.addedAt):
			f.pull(a, t.Image, false)
			t.deadline = f.driver.Now.Add(offerTimeout)
		default:
			if place, ok := f.request(t).Place(offers); ok {
				launches[place.Offer] = append(launches[place.Offer], f.launch(t, a, place))
			}
		}
	}
}

// request lets a check have the one GPU that it names, healthy or not.
func (f *Fleet) request(t *SystemTask) *placement.Request {
	request := placement.NewRequest(t.Setup.Role, nil, func(agentID, gpuID string) placement.Availability {
		switch t.GPU {
		case "":
			return f.Availability(agentID, gpuID)
		case gpuID:
			return f.ByUse(agentID, gpuID)
		}
		return placement.Allocated
	})
	request.Maintenance = true
	return request
}

func (f *Fleet) launch(t *SystemTask, on *Agent, place placement.Placement) msg.Launch {
	now := f.driver.Now
	f.system.serial++ // with the time, it keeps ids apart across restarts too
	id := fmt.Sprintf("tfmesos-%s.%s-%d", t.Kind, strconv.FormatInt(now.UnixMicro(), 36), f.system.serial)
	f.setState(t, Running)
	t.AgentURL, t.launchedAt, t.deadline = on.URL, now, time.Time{}
	t.timers = f.driver.Launched(msg.TaskRef{TaskID: id, AgentID: on.ID})
	if f.system.launched[id] = t; t.Kind != msg.Pull {
		t.deadline = now.Add(runTimeout + job.Seconds(t.Setup.Role.CheckTimeoutSeconds))
	}
	for _, device := range place.GPUs {
		t.GPU, f.system.claims[state.GPU{AgentID: on.ID, ID: device.ID}] = device.ID, t
	}
	return msg.Launch{
		TaskID: id, JobID: "tfmesos " + string(t.Kind), System: t.Kind, Image: t.Image,
		ForcePull: t.force && t.Kind == msg.Pull, Fetch: t.fetches(), Executor: on.executor.path, AwaitStart: t.partner != nil,
		Role: t.Setup.Role, Env: t.Setup.Env, OutputDir: t.Setup.OutputDir, Upload: t.Setup.Upload, HasCache: on.HasCache(t.Setup.Role),
		Agent: on.Agent, Used: place.Used, GPUs: place.GPUs, Isolated: place.Isolated,
	}
}

// SystemTask returns the running one with that Mesos task id, or nil.
func (f *Fleet) SystemTask(taskID string) *SystemTask { return f.system.launched[taskID] }

// Update applies a status to a system task.
func (f *Fleet) Update(t *SystemTask, status msg.Status) {
	f.driver.Heard(&t.timers, status.State)
	f.driver.Answered(&t.timers, status)
	t.Report, t.Progress = cmp.Or(status.Report, t.Report), cmp.Or(status.Progress, t.Progress)
	if len(status.IsolatedGPUs) > 0 {
		t.GPU = status.IsolatedGPUs[0]
	}

	switch {
	case status.State.Alive() && t.canceled != "":
		f.driver.Stop(&t.timers, 0)
	case status.State.Alive():
		t.ready = t.ready || status.Ready
		f.startPair(t)
	case t.canceled != "":
		f.End(t, Skipped, job.Outcome{Reason: t.canceled})
	case status.Secondhand:
		f.driver.AwaitDetails(&t.timers, status, false)
	case len(status.BusyGPUs) > 0:
		f.FoundLocked(t.AgentID, status.BusyGPUs)
		f.End(t, Skipped, job.Outcome{Reason: LockedReason})
	case status.State == job.TaskQueued || f.relaunches(t, &status.Outcome):
		f.requeue(t)
	case status.State == job.TaskFinished:
		t.Found, t.executorPath = status.Discovery, status.ExecutorPath
		f.End(t, Succeeded, job.Outcome{})
	case status.State == job.TaskUnreachable:
		f.End(t, Failed, job.Outcome{Cause: cause.Unreachable, Reason: "the agent is unreachable"})
	case status.Outcome.Reason == "":
		f.End(t, Failed, job.Outcome{Cause: cause.Lost, Reason: "Mesos ended the task"})
	default:
		f.End(t, Failed, status.Outcome)
	}
}

// LockedReason is why a check is skipped whose GPU another scheduler has.
const LockedReason = "another scheduler's task has locked the GPU"

// relaunches reports whether a task that failed so is launched again. An installation has a second try of its own.
func (f *Fleet) relaunches(t *SystemTask, outcome *job.Outcome) bool {
	if t.Kind == msg.Install {
		return false
	}
	_, again := f.Relaunch(Launched{AgentID: t.AgentID, Role: t.Setup.Role, AskedAt: t.addedAt, At: t.launchedAt}, outcome)
	return again
}

// startPair lets the task and its partner make their checks, once both are ready. Mesos may lose the message, so it is repeated.
func (f *Fleet) startPair(t *SystemTask) {
	for _, check := range []*SystemTask{t, t.partner} {
		if t.partner != nil && t.ready && t.partner.ready && check.State == Running {
			f.driver.Send(msg.Start{TaskRef: check.timers.Ref})
		}
	}
}

// awaitsOther reports whether a task waits for the executor or its image, and so not for an offer.
func (f *Fleet) awaitsOther(a *Agent, t *SystemTask) bool {
	return t.Kind != msg.Install && a.executor.task != nil || f.mustPull(a, t.Setup.Role, t.addedAt) && f.Pulling(a, t.Image)
}

// Resubscribed has every running system task reconciled.
func (f *Fleet) Resubscribed() {
	for _, t := range f.system.launched {
		t.timers.Resubscribed()
	}
}

// TickSystemTasks ends those that are overdue, and reconciles those that have been silent.
func (f *Fleet) TickSystemTasks() {
	for _, t := range f.liveWhere(func(*SystemTask) bool { return true }) {
		a, overdue := f.agents[t.AgentID], !t.deadline.IsZero() && !f.driver.Now.Before(t.deadline)
		switch {
		case t.Waiting() && a == nil:
			f.Skip(t, "the agent has gone")
		case t.Waiting() && overdue && !t.Patient && !f.awaitsOther(a, t):
			why := f.request(t).Obstacle(&placement.Offer{Agent: &a.Agent, Free: a.LastFree})
			f.Skip(t, "no offer had room for it in %s: %s", offerTimeout, cmp.Or(why, "other frameworks are using the agent"))
		case t.State != Running:
		case overdue:
			f.driver.Send(msg.Shutdown{TaskRef: t.timers.Ref})
			f.End(t, Failed, job.Outcome{Cause: cause.Timeout, Reason: "the task gave no result in time"})
		case f.driver.EndWithoutDetails(&t.timers) != nil:
			f.End(t, Failed, job.Outcome{Cause: cause.Lost, Reason: "the task has ended, and its agent has sent no result"})
		case t.canceled != "":
			f.driver.Stop(&t.timers, 0)
		default:
			f.startPair(t)
		}
		if t.State == Running {
			f.driver.ReconcileIfDue(&t.timers)
		}
	}
	f.forgetOperations()
}

package fleet

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// Before an agent's first task, a system task looks there for an executor with this scheduler's
// digest, from a package or an earlier installation. If there is none, a second one fetches it.
// Either verifies the file before it runs it, and reports the path that all later launches use.

const (
	// An agent that cannot run tasks on its host is asked again after this long.
	reinstallAfter = 10 * time.Minute
	// failureStands is how long any other failure stands for the tasks that are placed on the agent.
	failureStands = 10 * time.Second
)

// installation is what is known of the executor on one agent.
type installation struct {
	path string
	task *SystemTask // the one under way
	// triedAt is when the last one ended, and failure says why it did not succeed.
	triedAt time.Time
	failure job.Outcome
	// couldLook is set if the agent at least started the task that looks for the executor.
	couldLook bool
	// misses counts the installations that a launch has found gone soon after, since a container last started.
	misses int
}

// withoutHostTasks reports whether the agent could not even start the task, as one with only the Docker
// containerizer cannot. Its launches then fetch the executor themselves. Nothing on the network
// can cause that, since the task that only looks fetches nothing.
func (i *installation) withoutHostTasks() bool { return !i.couldLook && neverStarted(i.failure) }

func neverStarted(outcome job.Outcome) bool {
	return outcome.Cause.In(cause.LaunchFailed, cause.NoContainer)
}

// Executor returns the path of the verified executor on the agent, or "" if a launch must fetch one. Known is false until that is decided.
func (a *Agent) Executor() (path string, known bool) {
	return a.executor.path, a.executor.path != "" || a.executor.withoutHostTasks()
}

// InstallFailure says why the agent has no executor that may be launched. Its Cause is empty if it has one.
func (a *Agent) InstallFailure() job.Outcome {
	if a.executor.withoutHostTasks() {
		return job.Outcome{}
	}
	return a.executor.failure
}

// RetryInstall gives the agent's next task a new installation.
func (a *Agent) RetryInstall() { a.executor.failure = job.Outcome{} }

func (f *Fleet) mustInstall(a *Agent) bool {
	switch i := &a.executor; {
	case !f.Config.InstallExecutor || i.path != "":
		return false
	case i.withoutHostTasks():
		return f.driver.Now.Sub(i.triedAt) >= reinstallAfter
	case i.failure.Cause != "":
		return f.driver.Now.Sub(i.triedAt) >= failureStands
	}
	return true
}

// install starts an installation, unless one is under way.
func (f *Fleet) install(a *Agent) {
	if a.executor.task == nil {
		a.RetryInstall()
		// A second miss suggests that Docker cannot see the package's file, as when the agent runs in a container.
		f.addInstall(a, a.executor.misses > 1)
	}
}

func (f *Fleet) addInstall(a *Agent, fetch bool) {
	i, t := &a.executor, f.add(a, &SystemTask{Kind: msg.Install, Setup: onHost, force: fetch})
	i.task = t
	t.Then(func() {
		if !fetch {
			i.couldLook = !neverStarted(t.Outcome)
		}
		if t.State == Failed && !fetch {
			f.addInstall(a, true)
			return
		}
		if i.task, i.path, i.triedAt = nil, t.executorPath, f.driver.Now; t.State == Succeeded {
			return
		}
		if !t.CutShort() && !f.missedScheduler(t.launchedAt, t.Outcome) {
			i.failure = t.Outcome
		}
		// The agent's other system tasks would fare no better.
		for _, other := range slices.Clone(f.system.liveOn[a.ID]) {
			if other.Waiting() && (a.InstallFailure().Cause != "" || t.State == Skipped && !other.Patient) {
				f.End(other, t.State, t.Outcome)
			}
		}
	})
}

// Installing returns the hosts that are being sent the executor.
func (f *Fleet) Installing() (hosts []string) {
	for _, t := range f.liveWhere((*SystemTask).fetches) {
		hosts = append(hosts, t.Host)
	}
	return hosts
}

package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Before an agent's first task, an InstallStep looks there for an executor with this scheduler's
// digest, from a package or an earlier installation. If there is none, a second one fetches it.
// Either verifies the file before it runs it, and reports the path that all later launches use.

const (
	// An agent that cannot run host tasks is asked again after this long.
	reinstallAfter = 10 * time.Minute
	// failureKeeps is how long any other failure stands for the tasks that are placed on the agent.
	failureKeeps = 10 * time.Second
	// maxMisses is how often in a row an installed executor may turn out to be gone before that costs an attempt.
	maxMisses = 3
)

// installation is what is known of the executor on one agent.
type installation struct {
	path string
	step *Step // the one under way
	// triedAt is when the last one ended, and failure says why it did not succeed.
	triedAt time.Time
	failure job.Outcome
	// couldLook is set if the agent at least started the step that looks for the executor.
	couldLook bool
	// misses counts the installations that a launch has found gone soon after, since a container last started.
	misses int
}

// withoutHostTasks reports whether the agent could not even start the step, as one with only the Docker
// containerizer cannot. Its launches then fetch the executor themselves. Nothing on the network
// can cause that, since the step that only looks fetches nothing.
func (i *installation) withoutHostTasks() bool { return !i.couldLook && neverStarted(i.failure) }

func neverStarted(outcome job.Outcome) bool {
	return outcome.Cause == cause.LaunchFailed || outcome.Cause == cause.NoContainer
}

// unavailable reports whether the agent has no executor that may be launched.
func (i *installation) unavailable() bool { return i.failure.Cause != "" && !i.withoutHostTasks() }

func (s *Scheduler) mustInstall(a *agent) bool {
	switch i := &a.executor; {
	case !s.config.InstallExecutor || i.path != "":
		return false
	case i.withoutHostTasks():
		return s.now.Sub(i.triedAt) >= reinstallAfter
	case i.unavailable():
		return s.now.Sub(i.triedAt) >= failureKeeps
	}
	return true
}

// install starts an installation, if the agent needs one and has none under way.
func (s *Scheduler) install(a *agent) {
	if s.mustInstall(a) {
		s.installAnew(a)
	}
}

func (s *Scheduler) installAnew(a *agent) {
	if i := &a.executor; i.step == nil {
		i.failure = job.Outcome{}
		// A second miss suggests that Docker cannot see the package's file, as when the agent runs in a container.
		s.addInstallStep(a, i.misses > 1)
	}
}

func (s *Scheduler) addInstallStep(a *agent, fetch bool) {
	i, step := &a.executor, s.addStep(a, &Step{Kind: msg.Install, role: &hostRole, force: fetch})
	i.step = step
	step.then(func() {
		if !fetch {
			i.couldLook = !neverStarted(step.Outcome)
		}
		if step.State == StepFailed && !fetch {
			s.addInstallStep(a, true)
			return
		}
		i.step, i.path, i.triedAt = nil, step.executorPath, s.now
		if step.State == StepSucceeded {
			return
		}
		if !step.cutShort() && !s.missedScheduler(step.launchedAt, step.Outcome) {
			i.failure = step.Outcome
		}
		// The agent's other steps would fare no better.
		for _, other := range slices.Clone(s.steps) {
			if other.AgentID == a.ID && other.waiting() && (i.unavailable() || step.State == StepSkipped && !other.patient) {
				s.endStep(other, step.State, step.Outcome)
			}
		}
	})
}

// installAgain reports whether a launch that failed so should be made again, after another installation.
func (s *Scheduler) installAgain(agentID string, launchedAt time.Time, outcome job.Outcome) bool {
	a := s.agents[agentID]
	if a == nil || outcome.Cause != cause.ExecutorChanged {
		return false
	}
	if i := &a.executor; i.path != "" && !launchedAt.Before(i.triedAt) {
		if s.now.Sub(i.triedAt) >= reinstallAfter {
			i.misses = 0 // that installation had lasted
		}
		i.path = ""
		i.misses++
	}
	return a.executor.misses <= maxMisses
}

// endStranded gives the attempts the failure of their agent's installation. Their next ones get a new try.
func (s *Scheduler) endStranded(attempts []*attempt) {
	for _, a := range attempts {
		if !a.State.Ended() {
			s.end(a, job.TaskLost, s.agents[a.AgentID].executor.failure)
		}
	}
	for _, a := range attempts {
		s.agents[a.AgentID].executor.failure = job.Outcome{}
	}
}

func (s *Scheduler) whyInstalling() string {
	var hosts []string
	for _, step := range s.steps {
		if step.Kind == msg.Install && step.force {
			hosts = append(hosts, step.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "sending the executor to " + someOf(hosts)
}

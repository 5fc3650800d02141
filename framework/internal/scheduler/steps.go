package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// StepState is the state of a step.
type StepState string

// A step ends in one of the last three states.
const (
	StepWaiting   StepState = "waiting"
	StepRunning   StepState = "running"
	StepSucceeded StepState = "succeeded"
	StepFailed    StepState = "failed"
	StepSkipped   StepState = "skipped"
)

const (
	// stepPatience is how long a step waits for an offer that it fits.
	stepPatience = time.Minute
	// stepTimeout is how long a launched step may take, beyond its check's own timeout. A pull may take any time.
	stepTimeout = 3 * time.Minute
	// maxFetches bounds the steps that fetch the executor from here at once.
	// A large cluster may have a twentieth of its agents at it.
	maxFetches = 32
)

// hostRole is what a host task asks of its agent.
var hostRole = job.Role{CPUs: 0.01, Mem: 32, Check: job.CheckOff}

// Step is a Mesos task that the scheduler runs for itself on one agent. Steps
// are not stored: after a restart their tasks are unknown, and so are killed.
type Step struct {
	Kind          msg.SystemKind
	AgentID, Host string
	Simulated     bool
	// GPU is the one to check. It is empty until launch if any will do.
	GPU   string
	Image string
	// Test says what a check of an examination is to show.
	Test Test

	State    StepState
	Outcome  job.Outcome
	Report   *job.Report
	Progress *tfmesospb.PullProgress

	role      *job.Role
	env       map[string]string
	outputDir string
	upload    string
	// force has a pull ask the registry, or an installation fetch the executor, whatever the agent has.
	force bool
	// of is the run that waits for the step to be gone, since the step has its environment.
	of *run
	// partner is a check that is made at the same time. Each waits, once it is ready, for the other.
	partner *Step
	ready   bool
	// dropped says why a step that is still being stopped is no longer wanted.
	dropped string
	// patient steps wait for their offer for as long as it takes.
	patient bool

	taskID, agentURL    string
	addedAt, launchedAt time.Time
	askAt, deadline     time.Time
	found               *tfmesospb.Discovery
	executorPath        string
	next                []func()
}

func (p *Step) waiting() bool { return p.State == StepWaiting }

// Ended reports whether the step's state is final.
func (p *Step) Ended() bool { return p.State != StepWaiting && p.State != StepRunning }

// then has next called when the step has ended.
func (p *Step) then(next func()) { p.next = append(p.next, next) }

func (p *Step) ref() msg.TaskRef { return msg.TaskRef{TaskID: p.taskID, AgentID: p.AgentID} }

// afterAll has next called when all the steps have ended, none of which has yet.
func afterAll(steps []*Step, next func()) {
	left := len(steps)
	for _, step := range steps {
		step.then(func() {
			if left--; left == 0 {
				next()
			}
		})
	}
}

// newID returns an id that no other step or operation has, across restarts too.
func (s *Scheduler) newID() string {
	s.serial++
	return fmt.Sprintf("%s-%d", strconv.FormatInt(s.now.UnixMicro(), 36), s.serial)
}

func (s *Scheduler) addStep(a *agent, step *Step) *Step {
	step.AgentID, step.Host, step.Simulated, step.addedAt = a.ID, a.Hostname, a.Host.Simulated != "", s.now
	s.steps = append(s.steps, step)
	s.requeueStep(step)
	return step
}

func (s *Scheduler) requeueStep(step *Step) {
	s.releaseStep(step)
	step.State, step.deadline = StepWaiting, s.now.Add(stepPatience)
}

func (s *Scheduler) releaseStep(step *Step) {
	if s.launched[step.taskID] != nil && step.of != nil {
		step.of.checks--
	}
	delete(s.launched, step.taskID)
	if key := (gpuKey{step.AgentID, step.GPU}); s.ledger.checks[key] == step {
		delete(s.ledger.checks, key)
		s.noteReleased(step.AgentID, step.GPU)
	}
	s.wantOffers = true
}

func (s *Scheduler) endStep(step *Step, state StepState, outcome job.Outcome) {
	if step.Ended() {
		return
	}
	s.releaseStep(step)
	s.steps = slices.DeleteFunc(s.steps, func(other *Step) bool { return other == step })
	step.State, step.Outcome = state, outcome
	for _, next := range step.next {
		next()
	}
	if step.next = nil; step.of != nil && step.dropped != "" {
		s.settle(step.of)
	}
}

// skipStep ends a step that waits. One that runs keeps its GPU until it is gone.
func (s *Scheduler) skipStep(step *Step, format string, args ...any) {
	switch why := fmt.Sprintf(format, args...); {
	case step.State != StepRunning:
		s.endStep(step, StepSkipped, job.Outcome{Reason: why})
	case step.dropped == "":
		step.dropped, step.deadline = why, s.now.Add(shutdownAfter)
		s.call(msg.Kill{TaskRef: step.ref()})
	}
}

// fetches reports whether a launch of the step fetches the executor.
func (s *Scheduler) fetches(step *Step) bool {
	return step.Kind == msg.Install && step.force || step.Kind == msg.Discover && !s.config.InstallExecutor
}

func (s *Scheduler) launchSteps(offers []*placement.Offer, launches map[*placement.Offer][]msg.Launch) {
	if len(s.steps) == 0 {
		return
	}
	byAgent := map[string][]*placement.Offer{}
	for _, offer := range offers {
		byAgent[offer.Agent.ID] = append(byAgent[offer.Agent.ID], offer)
	}
	fetching := 0
	for _, step := range s.steps {
		if step.State == StepRunning && s.fetches(step) {
			fetching++
		}
	}

	for i := 0; i < len(s.steps); i++ { // a step may add an installation or a pull
		step := s.steps[i]
		a := s.agents[step.AgentID]
		switch {
		case !step.waiting() || byAgent[step.AgentID] == nil:
		case s.fetches(step) && fetching >= max(maxFetches, len(s.agents)/20):
			step.deadline = s.now.Add(stepPatience)
		case step.Kind != msg.Install && (s.mustInstall(a) || a.executor.unavailable()):
			s.installAnew(a)
		case s.mustPull(a, step.role, step.addedAt):
			s.pull(a, step.role.Image(), false)
			step.deadline = s.now.Add(stepPatience)
		default:
			if place, ok := s.stepRequest(step).Place(byAgent[step.AgentID]); ok {
				launches[place.Offer] = append(launches[place.Offer], s.launchStep(step, place))
				if s.fetches(step) {
					fetching++
				}
			}
		}
	}
}

// stepRequest lets a check have the one GPU that it names, healthy or not.
func (s *Scheduler) stepRequest(step *Step) *placement.Request {
	request := placement.NewRequest(step.role, nil, placement.Ledger(func(agentID, gpuID string) placement.Availability {
		switch step.GPU {
		case "":
			return s.holdOrHealth(agentID, gpuID)
		case gpuID:
			return s.holder(agentID, gpuID)
		}
		return placement.Allocated
	}))
	request.Maintenance = true
	return request
}

func (s *Scheduler) launchStep(step *Step, place placement.Placement) msg.Launch {
	on := place.Offer.Agent
	step.State, step.taskID, step.agentURL = StepRunning, fmt.Sprintf("tfmesos-%s.%s", step.Kind, s.newID()), on.URL
	step.launchedAt, step.askAt, step.deadline = s.now, s.now.Add(askUnsettled), never
	if step.Kind != msg.Pull {
		step.deadline = s.now.Add(stepTimeout + time.Duration(step.role.CheckTimeoutSeconds)*time.Second)
	}
	if s.launched[step.taskID] = step; step.of != nil {
		step.of.checks++
	}
	for _, device := range place.GPUs {
		step.GPU, s.ledger.checks[gpuKey{on.ID, device.ID}] = device.ID, step
	}
	return msg.Launch{
		TaskID: step.taskID, JobID: "tfmesos " + string(step.Kind), System: step.Kind, Image: step.Image,
		ForcePull: step.force && step.Kind == msg.Pull, Fetch: step.force && step.Kind == msg.Install,
		Executor: s.agents[on.ID].executor.path, AwaitStart: step.partner != nil,
		Role: step.role, Env: step.env, OutputDir: step.outputDir, Upload: step.upload,
		Agent: *on, Used: place.Used, GPUs: place.GPUs, Isolated: place.Isolated,
	}
}

func (s *Scheduler) updateStep(step *Step, status msg.Status) {
	step.askAt = s.now.Add(askUnsettled)
	if status.Report != nil {
		step.Report = status.Report
	}
	if status.Progress != nil {
		step.Progress = status.Progress
	}
	if len(status.IsolatedGPUs) > 0 {
		step.GPU = status.IsolatedGPUs[0]
	}

	switch {
	case alive(status.State) && step.dropped != "":
		s.call(msg.Kill{TaskRef: step.ref()})
	case alive(status.State):
		step.ready = step.ready || status.Ready
		s.startPair(step)
	case step.dropped != "":
		s.endStep(step, StepSkipped, job.Outcome{Reason: step.dropped})
	case status.Secondhand:
		if step.deadline.IsZero() {
			step.deadline = s.now.Add(secondhandWait)
		}
	case len(status.BusyGPUs) > 0:
		s.ledger.foundLocked(s.now, step.AgentID, status.BusyGPUs)
		s.endStep(step, StepSkipped, job.Outcome{Reason: "another scheduler's task has locked the GPU"})
	case status.State == job.TaskQueued, step.Kind != msg.Install && s.installAgain(step.AgentID, step.launchedAt, status.Outcome),
		s.pullFirst(step.AgentID, step.role, step.addedAt, step.launchedAt, &status.Outcome):
		s.requeueStep(step)
	case status.State == job.TaskFinished:
		step.found, step.executorPath = status.Discovery, status.ExecutorPath
		s.endStep(step, StepSucceeded, job.Outcome{})
	case status.State == job.TaskUnreachable:
		s.endStep(step, StepFailed, job.Outcome{Cause: cause.Unreachable, Reason: "the agent is unreachable"})
	case status.Outcome.Reason == "":
		s.endStep(step, StepFailed, job.Outcome{Cause: cause.Lost, Reason: "Mesos ended the task"})
	default:
		s.endStep(step, StepFailed, status.Outcome)
	}
}

// awaitsOtherStep reports whether a step waits for the executor or its image, and so not for an offer.
func (s *Scheduler) awaitsOtherStep(a *agent, step *Step) bool {
	return step.Kind != msg.Install && a.executor.step != nil || s.mustPull(a, step.role, step.addedAt) && a.image(step.role.Image()).pull != nil
}

// tickSteps ends the steps that are overdue, and returns those to reconcile.
func (s *Scheduler) tickSteps() (ask []msg.TaskRef) {
	for _, step := range slices.Clone(s.steps) {
		a, overdue := s.agents[step.AgentID], !step.deadline.IsZero() && !s.now.Before(step.deadline)
		switch {
		case step.waiting() && a == nil:
			s.skipStep(step, "the agent has gone")
		case step.waiting() && overdue && !step.patient && !s.awaitsOtherStep(a, step):
			why := s.stepRequest(step).Explain([]*placement.Offer{{Agent: &a.Agent, Free: a.lastFree}})
			s.skipStep(step, "no offer had room for it in %s: %s", stepPatience, cmp.Or(why, "other frameworks hold the agent"))
		case step.State != StepRunning:
		case overdue:
			s.call(msg.Shutdown{TaskRef: step.ref()})
			s.endStep(step, StepFailed, job.Outcome{Cause: cause.Timeout, Reason: "the task gave no result in time"})
		case !s.now.Before(step.askAt):
			step.askAt = s.now.Add(askUnsettled)
			ask = append(ask, step.ref())
		default:
			s.startPair(step)
		}
	}
	s.forgetOperations()
	return ask
}

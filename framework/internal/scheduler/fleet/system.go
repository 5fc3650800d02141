package fleet

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// SystemState is the state of a system task.
type SystemState string

// A system task ends in one of the last three states.
const (
	Waiting   SystemState = "waiting"
	Running   SystemState = "running"
	Succeeded SystemState = "succeeded"
	Failed    SystemState = "failed"
	Skipped   SystemState = "skipped"
)

// Setup is what a system task asks of its agent, and for a job's check, that job's surroundings.
type Setup struct {
	Role              *job.Role
	Env               map[string]string
	OutputDir, Upload string
}

var onHost = Setup{Role: &job.Role{CPUs: 0.01, Mem: 32, Check: job.CheckOff}}

// SystemTask is a Mesos task that the scheduler runs for itself on one agent. None is
// stored: after a restart they are unknown, and so are killed.
type SystemTask struct {
	Kind          msg.SystemKind
	AgentID, Host string
	AgentURL      string // as it was at the launch
	Simulated     bool
	Setup         Setup
	// GPU is the one to check. It is empty until launch if any will do.
	GPU   string
	Image string
	// Test says what a check of an examination is to show.
	Test string
	// Patient has the task wait for its offer for as long as that takes.
	Patient bool

	State    SystemState
	Outcome  job.Outcome
	Report   *job.Report
	Progress *tfmesospb.PullProgress
	Found    *tfmesospb.Discovery

	// force has a pull ask the registry, or an installation fetch the executor, whatever the agent has.
	force bool
	// partner is a check that is made at the same time. Each waits, once it is ready, for the other.
	partner *SystemTask
	ready   bool
	// canceled says why a task that is still being stopped is no longer wanted.
	canceled string

	entry                         *list.Element // in the list of live tasks
	timers                        driver.Task
	executorPath                  string
	addedAt, launchedAt, deadline time.Time
	next                          []func()
}

type systemTasks struct {
	live     list.List                // those that have not ended, the oldest first
	liveOn   map[string][]*SystemTask // the same, by agent id
	launched map[string]*SystemTask   // by Mesos task id
	claims   map[state.GPU]*SystemTask
	serial   int
	// waiting counts those in that state, fetching the installations that download the executor now, and pulls the live ones by image.
	waiting, fetching int
	pulls             map[string]int
}

// liveWhere returns the matching system tasks that have not ended, the oldest first.
func (f *Fleet) liveWhere(matches func(*SystemTask) bool) (tasks []*SystemTask) {
	for entry := f.system.live.Front(); entry != nil; entry = entry.Next() {
		if t := entry.Value.(*SystemTask); matches(t) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// setState is the one place where a system task changes state.
func (f *Fleet) setState(t *SystemTask, to SystemState) {
	count := func(sign int) {
		if t.Waiting() {
			f.system.waiting += sign
		} else if t.State == Running && t.fetches() {
			f.system.fetching += sign
		}
		if t.Kind == msg.Pull && !t.Ended() {
			if f.system.pulls[t.Image] += sign; f.system.pulls[t.Image] == 0 {
				delete(f.system.pulls, t.Image)
			}
		}
	}
	count(-1)
	t.State = to
	count(1)
}

// Waiting reports whether the task waits to be launched.
func (t *SystemTask) Waiting() bool { return t.State == Waiting }

// Ended reports whether its state is final.
func (t *SystemTask) Ended() bool { return t.State != Waiting && t.State != Running }

// FailedWith reports whether it has failed with one of the causes.
func (t *SystemTask) FailedWith(causes ...cause.Code) bool {
	return t.State == Failed && t.Outcome.Cause.In(causes...)
}

// CutShort reports whether it has ended with no result, because its agent was away or had no room for it.
func (t *SystemTask) CutShort() bool {
	return t.State == Skipped || t.FailedWith(cause.Lost, cause.Unreachable)
}

// Canceled reports whether it was stopped because it was no longer wanted.
func (t *SystemTask) Canceled() bool { return t.canceled != "" }

// Then has next called when the task has ended.
func (t *SystemTask) Then(next func()) { t.next = append(t.next, next) }

// After has next called once all the tasks have ended, which may be at once.
func After(tasks []*SystemTask, next func()) {
	left := 1
	ended := func() {
		if left--; left == 0 {
			next()
		}
	}
	for _, t := range tasks {
		if !t.Ended() {
			left++
			t.Then(ended)
		}
	}
	ended()
}

// fetches reports whether it is an installation that downloads the executor.
func (t *SystemTask) fetches() bool { return t.Kind == msg.Install && t.force }

func (f *Fleet) add(a *Agent, t *SystemTask) *SystemTask {
	t.AgentID, t.Host, t.Simulated, t.addedAt = a.ID, a.Hostname, a.Host.Simulated != "", f.driver.Now
	t.entry, f.system.liveOn[a.ID] = f.system.live.PushBack(t), append(f.system.liveOn[a.ID], t)
	f.requeue(t)
	return t
}

// AddCheck adds a task that runs a role's check on one GPU, which is any healthy one if gpuID is empty.
func (f *Fleet) AddCheck(a *Agent, setup Setup, gpuID string) *SystemTask {
	role := new(*setup.Role)
	role.GPUs, role.Check, role.Ports, role.Constraints = 1, job.CheckEnforce, nil, nil
	role.Network, role.HealthChecks, role.ReadinessChecks = nil, nil, nil
	if role.Container != nil { // every GPU must be judged on the same image
		role.Container = new(*role.Container)
		role.Container.ForcePull = false
	}
	setup.Role = role
	return f.add(a, &SystemTask{Kind: msg.Check, GPU: gpuID, Image: role.Image(), Setup: setup})
}

// Pair has two checks made at the same time, or neither.
func (f *Fleet) Pair(a, b *SystemTask) {
	a.partner, b.partner = b, a
	for _, check := range []*SystemTask{a, b} {
		check.Then(func() {
			if !a.ready || !b.ready {
				f.Skip(check.partner, "the other task of the pair did not start")
			}
		})
	}
}

func (f *Fleet) requeue(t *SystemTask) {
	f.release(t)
	f.setState(t, Waiting)
	t.deadline = f.driver.Now.Add(offerTimeout)
}

func (f *Fleet) release(t *SystemTask) {
	delete(f.system.launched, t.timers.Ref.TaskID)
	if key := (state.GPU{AgentID: t.AgentID, ID: t.GPU}); f.system.claims[key] == t {
		delete(f.system.claims, key)
		f.noteReleased(t.AgentID, t.GPU)
	}
	f.driver.WantOffers()
}

// End gives a task that is not running, or is known to be gone, its result, unless it has one.
func (f *Fleet) End(t *SystemTask, result SystemState, outcome job.Outcome) {
	if t.Ended() {
		return
	}
	f.release(t)
	f.system.live.Remove(t.entry)
	others := slices.DeleteFunc(f.system.liveOn[t.AgentID], func(other *SystemTask) bool { return other == t })
	if f.system.liveOn[t.AgentID] = others; len(others) == 0 {
		delete(f.system.liveOn, t.AgentID)
	}
	f.setState(t, result)
	t.Outcome = outcome
	for _, next := range t.next {
		next()
	}
	t.next = nil
}

// Skip ends a task that waits. One that runs is stopped, and keeps its GPU until it is gone.
func (f *Fleet) Skip(t *SystemTask, format string, args ...any) {
	switch why := fmt.Sprintf(format, args...); {
	case t.State != Running:
		f.End(t, Skipped, job.Outcome{Reason: why})
	case t.canceled == "":
		t.canceled = why
		f.driver.Stop(&t.timers, 0)
	}
}

// Package diagnosis finds out whether a task failed to start through the fault of its GPUs or its
// host, or through its own. A fault of the host's costs the job nothing, and a bad image takes no GPU out of use.
package diagnosis

import (
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/driver"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Hooks are what a diagnosis needs of the parts of the scheduler that are built on this one.
type Hooks struct {
	// WhyNever says why the run would not fit in the empty cluster, or returns "".
	WhyNever func(*state.Run) string
	// Excluded says that the run has been excluded from a host.
	Excluded func(*state.Run)
	// FailTask fails a task for the failure of its last attempt.
	FailTask func(*state.Run, *job.Task)
	// ChecksGone says that the run need no longer wait for one of its checks.
	ChecksGone func(*state.Run)
}

// Diagnoses holds those under way, and what earlier ones have shown of each run. None of it is stored.
type Diagnoses struct {
	driver *driver.Driver
	state  *state.State
	fleet  *fleet.Fleet
	hooks  Hooks

	open []*diagnosis
	// exclusions is by run and agent id, and checks lists those that have a run's environment and have not ended.
	exclusions map[*state.Run]map[string]*exclusion
	checks     map[*state.Run][]*fleet.SystemTask
}

// diagnosis is that of one attempt. Meanwhile its GPUs are suspect, and its task may run on others.
type diagnosis struct {
	*state.Attempt
	launch Launch
	// setup repeats the attempt's check.
	setup  fleet.Setup
	checks []*fleet.SystemTask
	// suspects are the attempt's GPUs, and the neighbours that have failed too.
	suspects fleet.Suspects
}

// Launch is what an attempt's launch took its agent and its GPUs to be. It is unknown after a restart.
type Launch struct {
	Host    gpu.Host
	Devices []gpu.Device
}

// New returns a set with no diagnosis.
func New(d *driver.Driver, s *state.State, f *fleet.Fleet, hooks Hooks) *Diagnoses {
	return &Diagnoses{
		driver: d, state: s, fleet: f, hooks: hooks,
		exclusions: map[*state.Run]map[string]*exclusion{}, checks: map[*state.Run][]*fleet.SystemTask{},
	}
}

// Begin starts the diagnosis of an attempt that has just ended, if its host may be at fault. It then marks it as Diagnosed.
func (ds *Diagnoses) Begin(a *state.Attempt, launch Launch) {
	if a.State != job.TaskFailed || !hostCanCause(a.Outcome) || a.Role().GPUs == 0 || a.Run.Terminating() || a.Task.Retired {
		return
	}
	on, failures := ds.fleet.Agent(a.AgentID), failuresByHost(a.Task)
	if len(failures) > maxHosts || on == nil && failures[a.AgentID] >= maxFailuresOnAHost {
		return
	}
	if a.Edit().Diagnosed = true; on == nil {
		return // it cannot be looked at, so the task has another try
	}
	r := a.Run
	d := &diagnosis{
		Attempt: a, launch: launch,
		setup:    fleet.Setup{Role: a.Role(), Env: job.Environment(r.Run, a.Task, a.Attempt), OutputDir: r.SharedDir(), Upload: r.Spec.Upload},
		suspects: fleet.Suspects{AgentID: a.AgentID, Reason: "job " + r.Spec.ID + " failed its check there: " + a.Reason},
	}
	if !a.Isolated { // Mesos would give them out all the same
		d.suspects.GPUs = slices.Clone(a.GPUs)
	}
	ds.open = append(ds.open, d)
	ds.fleet.AddSuspects(&d.suspects)
	ds.rediscover(d, on)
}

// after calls next once the tasks have ended, unless the diagnosis has by then.
func (ds *Diagnoses) after(d *diagnosis, tasks []*fleet.SystemTask, next func()) {
	fleet.After(tasks, func() {
		if slices.Contains(ds.open, d) {
			next()
		}
	})
}

// addCheck runs the job's own check on one GPU, or on any healthy one.
func (ds *Diagnoses) addCheck(d *diagnosis, on *fleet.Agent, gpuID string) *fleet.SystemTask {
	r, check := d.Run, ds.fleet.AddCheck(on, d.setup, gpuID)
	d.checks, ds.checks[r] = append(d.checks, check), append(ds.checks[r], check)
	check.Then(func() {
		if ds.checks[r] = slices.DeleteFunc(ds.checks[r], (*fleet.SystemTask).Ended); len(ds.checks[r]) == 0 {
			delete(ds.checks, r)
		}
		if check.Canceled() {
			ds.hooks.ChecksGone(r)
		}
	})
	return check
}

func (ds *Diagnoses) end(d *diagnosis) {
	ds.open = slices.DeleteFunc(ds.open, func(other *diagnosis) bool { return other == d })
	ds.fleet.RemoveSuspects(&d.suspects)
	for _, check := range d.checks {
		ds.fleet.Skip(check, "no longer needed")
	}
}

func (ds *Diagnoses) endWhere(matches func(*diagnosis) bool) {
	for _, d := range slices.Clone(ds.open) {
		if matches(d) {
			ds.end(d)
		}
	}
}

// EndFor ends the diagnoses of a run that has failed or was killed, and reports whether a check of theirs, which has its environment, still runs.
func (ds *Diagnoses) EndFor(r *state.Run) (checksRun bool) {
	ds.endWhere(func(d *diagnosis) bool { return d.Run == r })
	return len(ds.checks[r]) > 0
}

// EndOn ends those that suspect a GPU which an operator has enabled.
func (ds *Diagnoses) EndOn(enabled state.GPU) {
	ds.endWhere(func(d *diagnosis) bool {
		return d.AgentID == enabled.AgentID && slices.Contains(d.suspects.GPUs, enabled.ID)
	})
}

// Attempts returns the attempts under diagnosis: those of one run, or with nil all.
func (ds *Diagnoses) Attempts(r *state.Run) (attempts []*state.Attempt) {
	for _, d := range ds.open {
		if r == nil || d.Run == r {
			attempts = append(attempts, d.Attempt)
		}
	}
	return attempts
}

// Tick ends those whose task has failed or was killed. It keeps those whose task
// has gone on to run elsewhere, since that suggests a broken GPU.
func (ds *Diagnoses) Tick() {
	awaitsNeighbour := func(check *fleet.SystemTask) bool { return check.Patient && check.Waiting() }
	for _, d := range slices.Clone(ds.open) {
		switch on := ds.fleet.Agent(d.AgentID); {
		case !slices.Contains(ds.open, d): // it has ended with an earlier one's run
		case d.Run.Retriable() || !d.Run.Spec.Gang && d.Task.State.Ended() && d.Task.State != job.TaskFinished:
			ds.end(d)
		case on != nil && slices.ContainsFunc(d.checks, awaitsNeighbour) && len(on.GPUsWhere(ds.fleet.ByHealth)) == 0:
			ds.tryElsewhere(d)
		}
	}
	maps.DeleteFunc(ds.exclusions, func(r *state.Run, _ map[string]*exclusion) bool { return r.Result != nil && ds.Attempts(r) == nil })
}

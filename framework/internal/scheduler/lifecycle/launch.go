package lifecycle

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/diagnosis"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Batch carries out the decisions of one cycle.
type Batch struct {
	// Launches lists those of each offer.
	Launches map[*placement.Offer][]msg.Launch

	l         *Lifecycle
	preempted []*state.Attempt
	// unsent attempts are on agents that could not get the executor.
	unsent []*state.Attempt
}

// NewBatch returns one that adds to these launches.
func (l *Lifecycle) NewBatch(launches map[*placement.Offer][]msg.Launch) *Batch {
	return &Batch{Launches: launches, l: l}
}

// Launch records an attempt at each task in its place.
func (b *Batch) Launch(r *state.Run, tasks []*job.Task, places []placement.Placement) {
	l := b.l
	// Every address of a gang's must be known before any member's environment is.
	for i, task := range tasks {
		a := r.Launch(l.driver.Now, task, places[i])
		l.setTaskState(r, task, job.TaskStaging)
		l.timers[a] = &timers{Task: l.driver.Launched(a.Ref()), launch: diagnosis.Launch{Host: places[i].Offer.Agent.Host, Devices: places[i].GPUs}}
	}
	for i, task := range tasks {
		a, on := r.Last(task), l.fleet.Agent(places[i].Offer.Agent.ID)
		if on.InstallFailure().Cause != "" {
			b.unsent = append(b.unsent, a)
			continue
		}
		launch := Describe(a, places[i])
		launch.Executor, _ = on.Executor()
		launch.HasCache = on.HasCache(launch.Role)
		launch.ForcePull = l.fleet.OwesPull(on, launch.Role, r.SubmittedAt)
		launch.OpenSandbox = launch.Copy != nil && !launch.Isolated && l.fleet.RunsAsOther(on, launch.Role)
		b.Launches[places[i].Offer] = append(b.Launches[places[i].Offer], launch)
	}
}

// Preempt marks an attempt to be stopped. A gang is stopped whole, so that all its members can save their work.
func (b *Batch) Preempt(victim *state.Attempt, by *state.Run) {
	r, tasks := victim.Run, []*job.Task{victim.Task}
	if r.Spec.Gang {
		tasks = r.Tasks
	}
	for _, task := range tasks {
		if a := r.Last(task); !a.State.Ended() && a.PreemptedBy == "" {
			a.Edit().PreemptedBy, b.preempted = by.Spec.ID, append(b.preempted, a)
			if r.Service != nil && r.Service.HasInherited() {
				r.Edit().Service.DropInherited() // or it would take the room back, again and again
			}
		}
	}
}

// Finish follows the sending of the launches. A preempted attempt is killed only
// now, since it may be among those: Mesos would answer that it is gone, and then start it.
func (b *Batch) Finish() {
	for _, a := range b.preempted {
		b.l.stop(a)
	}
	for _, a := range b.unsent {
		if !a.State.Ended() {
			b.l.end(a, job.TaskLost, b.l.fleet.Agent(a.AgentID).InstallFailure(), nil)
		}
	}
	for _, a := range b.unsent {
		b.l.fleet.Agent(a.AgentID).RetryInstall()
	}
}

// Describe returns an attempt's launch, but for what depends on its agent's executor and images.
func Describe(a *state.Attempt, place placement.Placement) msg.Launch {
	r, role := a.Run, new(*a.Role())
	role.Cmd, role.Args = job.Command(r.Run, a.Task)
	env := job.Environment(r.Run, a.Task, a.Attempt)
	var required []string
	var copied *msg.Copy
	if r.CopyOutputs {
		copied = &msg.Copy{Inputs: make([]string, len(r.After))}
	}
	var mounted []job.Volume
	dirs, volumes := r.Inputs()
	for i, input := range volumes {
		if copied != nil && r.InputIsCopied(i) {
			copied.Inputs[i] = dirs[i]
		} else if mounted = append(mounted, input); !input.Optional {
			required = append(required, dirs[i])
		}
	}
	if len(dirs) > 0 {
		env["TFMESOS_INPUT_DIR"], env["TFMESOS_INPUT_DIRS"] = dirs[0], strings.Join(dirs, ":")
		if role.Container != nil {
			role.Container = new(*role.Container)
			role.Container.Volumes = slices.Concat(role.Container.Volumes, mounted)
		}
	}
	return msg.Launch{
		TaskID: a.ID, JobID: r.Spec.ID, Labels: r.Spec.Labels, Role: role, Env: env, OutputDir: r.OutputDir, Upload: r.Spec.Upload,
		Agent: *place.Offer.Agent, Used: place.Used, GPUs: place.GPUs, Isolated: place.Isolated,
		SkipHealth: diagnosis.Contradicted(a.Task), AwaitStart: r.Spec.Gang,
		Results: new(r.ResultsOf(a.Task)), Inputs: required, Copy: copied, Peers: r.Hosts(),
	}
}

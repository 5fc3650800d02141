package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/lifecycle"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// What the methods in this file point to is valid only until the next step.

// Connection says how far the scheduler has come with Mesos.
type Connection struct {
	FrameworkID string
	// Offline says why there is no subscription, and is empty while there is one.
	Offline string
	// KnowsAgents is set once it has had its chance to learn which agents there are.
	KnowsAgents bool
}

// Connection returns the present one.
func (s *Scheduler) Connection() Connection {
	return Connection{s.state.FrameworkID, s.driver.Offline, s.fleet.KnowsAgents()}
}

// Job returns a job's latest submission, or nil.
func (s *Scheduler) Job(jobID string) *job.Submission {
	if sub := s.state.Latest(jobID); sub != nil {
		return &sub.Submission
	}
	return nil
}

// Listing reports whether a job is a sweep that will end as soon as its experiments are listed.
func (s *Scheduler) Listing(jobID string) bool {
	sub := s.state.Latest(jobID)
	return sub != nil && sub.Listing()
}

// LiveTasks counts those that wait or run.
func (s *Scheduler) LiveTasks() int { return s.state.LiveTasks }

// LongestGrace returns the longest grace period of a task that is on its agent, and whether there is any such task.
func (s *Scheduler) LongestGrace() (grace time.Duration, found bool) {
	for _, a := range s.state.OpenAttempts() {
		if a.State.Alive() {
			grace, found = max(grace, job.Seconds(a.Role().KillGraceSeconds)), true
		}
	}
	return grace, found
}

// CheckSubmit refuses what a Submit of the runs would, and queues nothing.
func (s *Scheduler) CheckSubmit(runs []*job.Run) error {
	_, err := s.lifecycle.Check(runs, false)
	return err
}

// CheckDefer refuses what a Defer of the job would.
func (s *Scheduler) CheckDefer(jobID string) error { return s.lifecycle.CheckDefer(jobID) }

// GPUName returns the whole name of the GPU that an operator means.
func (s *Scheduler) GPUName(text string) (string, error) { return s.fleet.WholeName(text) }

// Quotas returns a copy of the limits and use of each user whom the config names or who has live runs or past use, and then of each team.
func (s *Scheduler) Quotas(now time.Time) []sharing.Quota { return s.state.Quotas(now) }

// GPUs lists every known agent, and every claim even if its agent is gone.
func (s *Scheduler) GPUs() []*fleet.AgentGPUs { return s.fleet.Inventory() }

// Operation returns the one with that id.
func (s *Scheduler) Operation(id string) (*fleet.Operation, error) { return s.fleet.Operation(id) }

// StandingImages returns those that every matching agent is to have.
func (s *Scheduler) StandingImages() []msg.StandingImage { return s.fleet.StandingImages() }

// QueueHead returns the job of each of the first waiting runs, at most so many.
func (s *Scheduler) QueueHead(most int) (jobIDs []string) {
	for _, r := range s.queues.Order(most) {
		jobIDs = append(jobIDs, r.Spec.ID)
	}
	return jobIDs
}

// BackoffUntil returns when the first of a run's waiting tasks may launch, which is the zero time if one may now.
func (s *Scheduler) BackoffUntil(runID string) time.Time {
	r, until := s.state.Run(runID), s.queues.BackoffUntil
	if r == nil || len(r.Waiting) == 0 {
		return time.Time{}
	}
	return until(slices.MinFunc(r.Waiting, func(a, b *job.Task) int { return until(a).Compare(until(b)) }))
}

// Sandbox locates the files of the Mesos task with that id.
func (s *Scheduler) Sandbox(taskID string) (msg.Sandbox, error) {
	const relayedWithin = 10 * time.Second // after an attempt's end, its output may be on its way for so long
	if system := s.fleet.SystemTask(taskID); system != nil {
		return msg.Sandbox{AgentURL: system.AgentURL, FrameworkID: s.state.FrameworkID, ExecutorID: taskID}, nil
	}
	a := s.state.Attempt(taskID)
	if a == nil {
		return msg.Sandbox{}, refusal.NotFound.Because("there is no task %q; see tfmesos status", taskID)
	}
	sandbox := msg.Sandbox{AgentURL: a.AgentURL, FrameworkID: a.FrameworkID, ExecutorID: a.ID}
	if on := s.fleet.Agent(a.AgentID); on != nil {
		sandbox.AgentURL = on.URL // it may have come back on another port
	}
	if s.driver.Now.Sub(a.EndedAt) < relayedWithin {
		sandbox.Expected = a.Relayed
	}
	return sandbox, nil
}

// WhyNever says why a gang, or any task of another job, would not fit on the
// known agents even if they were empty and not drained, or returns "" if it would.
func (s *Scheduler) WhyNever(spec *job.Spec) string {
	return s.planner.WhyNever(&state.Run{Run: &job.Run{Spec: *spec, Tasks: spec.NewTasks()}})
}

// Preview returns the launch of the first task of each role of a new run, and changes nothing. Each role gets
// an agent on which one task would fit if that were empty, or else a made-up one. Inputs has a submission of each of its dependencies.
func (s *Scheduler) Preview(now time.Time, record job.Run, inputs []*job.Submission) (launches []msg.Launch) {
	scratch, after := msg.Snapshot{FrameworkID: s.state.FrameworkID}, make([]job.Input, len(inputs))
	for i, input := range inputs {
		runs := input.Runs
		if len(record.Spec.Pair) == 0 { // the first has the folder
			runs = runs[:1]
		}
		after[i] = job.Input{Run: fmt.Sprint("input", i), Experiments: len(runs)}
		for _, run := range runs {
			scratch.Runs = append(scratch.Runs, &job.Run{
				ID: fmt.Sprint(after[i].Run, "x", run.Experiment), Submission: after[i].Run, Experiment: run.Experiment, Params: run.Params,
				Spec: job.Spec{Sweep: run.Spec.Sweep}, OutputDir: run.OutputDir, CopyOutputs: record.CopyOutputs, Result: &job.Result{State: job.Succeeded},
			})
		}
	}
	r, places := state.New(scratch, sharing.Config{}).Submit(now, &record, after), map[string]placement.Placement{}
	var firsts []*state.Attempt
	for _, task := range r.Tasks {
		if task.Index == 0 {
			places[task.Role] = s.planner.PlaceIfEmpty(r.Spec.Role(task.Role))
			firsts = append(firsts, r.Launch(now, task, places[task.Role]))
		} else if r.Spec.Gang { // whose members are told of one another
			r.Launch(now, task, places[task.Role])
		}
	}
	for _, a := range firsts {
		launch := lifecycle.Describe(a, places[a.Task.Role])
		launch.Executor, launch.ForcePull = "/WORK-DIR/tfmesos/DIGEST/tfmesos-executor", launch.Role.Container != nil && launch.Role.Container.ForcePull
		launch.HasCache = true
		if on := s.fleet.Agent(a.AgentID); on != nil {
			if path, known := on.Executor(); known {
				launch.Executor = path
			}
		}
		launches = append(launches, launch)
	}
	return launches
}

package scheduler_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// world feeds a scheduler any events in any order, even ones that no Mesos would send.
type world struct {
	*harness
	results map[string]job.State
}

func (w *world) actions() map[string]func(*rapid.T) {
	jobID := rapid.SampledFrom([]string{"/a", "/b", "/c"})
	return map[string]func(*rapid.T){
		"submit": func(t *rapid.T) {
			s := spec(jobID.Draw(t, "job"), rapid.IntRange(0, 3).Draw(t, "gpus"))
			s.Roles[0].Instances, s.LostRetries = rapid.IntRange(0, 3).Draw(t, "instances"), rapid.IntRange(0, 2).Draw(t, "retries")
			if rapid.Bool().Draw(t, "image") {
				s.Roles[0].Container = &job.Container{Image: "tf", ForcePull: rapid.Bool().Draw(t, "force")}
			}
			if s.Roles[0].Instances > 0 && rapid.Bool().Draw(t, "gang") {
				s.Gang, s.Roles[0].GPUs = true, min(s.Roles[0].GPUs, 2)
				s.Roles = append(s.Roles, job.Role{Name: job.PSRole, Instances: 1})
			}
			if rapid.Bool().Draw(t, "restart") {
				s.Restart, s.Retries, s.TimeoutSeconds = job.RestartOnFailure, 2, rapid.SampledFrom([]int{0, 100}).Draw(t, "timeout")
			}
			if other := jobID.Draw(t, "dependency"); other != s.ID && rapid.Bool().Draw(t, "depends") {
				s.Dependencies = []string{other}
			}
			_ = w.trySubmit(s) // the job may be live
			w.flush()
		},
		"kill": func(t *rapid.T) {
			_ = w.Apply(w.now, scheduler.Kill{JobIDs: []string{jobID.Draw(t, "job")}}) // the job may not exist
			w.flush()
		},
		"offer": func(*rapid.T) { w.offerEverything() },
		"status": func(t *rapid.T) {
			if len(w.launches) == 0 {
				t.Skip()
			}
			status := fromAgent(rapid.SampledFrom(w.launches[max(0, len(w.launches)-8):]).Draw(t, "task"), rapid.SampledFrom([]job.TaskState{
				job.TaskQueued, job.TaskStaging, job.TaskStarting, job.TaskRunning, job.TaskUnreachable, job.TaskUnreachable,
				job.TaskFinished, job.TaskFailed, job.TaskKilled, job.TaskLost,
			}).Draw(t, "state"))
			if status.State == job.TaskFailed {
				status.Outcome.Cause = rapid.SampledFrom([]cause.Code{"exit-code", "missing-gpu", "missing-gpu", "image-not-pulled"}).Draw(t, "cause")
			}
			if status.Ready = status.State == job.TaskStarting; status.Outcome.Cause == "exit-code" {
				status.Outcome.ExitCode = new(1)
			}
			status.Secondhand = status.State.Ended() && rapid.Bool().Draw(t, "secondhand")
			require.Len(t, only[msg.Acknowledge](w.step(status)), 1)
		},
		"wait": func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 120).Draw(t, "seconds")) * time.Second) },
		"drain": func(t *rapid.T) {
			if rapid.Bool().Draw(t, "drain") {
				_ = w.Apply(w.now, scheduler.Drain{Host: "x", Evict: true}) // it may not be known yet
			} else {
				_ = w.Apply(w.now, scheduler.Undrain{Host: "x"})
			}
			w.flush()
		},
		"crash": func(*rapid.T) {
			w.crash()
			w.step(msg.Subscribed{FrameworkID: "framework"})
		},
		"": w.check,
	}
}

func (w *world) offerEverything() {
	w.offer(setOffer("x", 0, 1, 2, 3), scalarOffer("y", 4))
}

func (w *world) check(t *rapid.T) {
	ids := map[string]bool{}
	for _, launch := range w.launches {
		require.False(t, ids[launch.TaskID], "a task id is used once")
		require.Len(t, launch.GPUs, launch.Role.GPUs)
		ids[launch.TaskID] = true
	}

	held := map[string]bool{}
	for _, stored := range w.stored().Runs {
		sub, err := w.records.Job(stored.Spec.ID, stored.ID)
		require.NoError(t, err)
		live := sub.Runs[0]
		require.Equal(t, string(w.encode([]any{live, live.Tasks})), string(w.encode([]any{stored, stored.Tasks})), "every change is stored")
		if result, ended := w.results[stored.ID]; ended {
			require.Equal(t, result, stored.State(), "a result is final")
		} else if stored.Result != nil {
			w.results[stored.ID] = stored.State()
		}

		unended := 0
		for _, task := range stored.Tasks {
			if !task.State.Ended() {
				unended++
			}
			require.LessOrEqual(t, max(task.Restarts, stored.Restarts), stored.Spec.Retries)
			if !stored.Spec.Gang {
				require.LessOrEqual(t, counted(task, job.TaskFailed), 3)
				require.LessOrEqual(t, counted(task, job.TaskLost), stored.Spec.LostRetries+1)
			}
			for _, attempt := range task.Attempts {
				require.True(t, attempt == task.Last() || attempt.State.Ended(), "a task has one live attempt")
				for _, id := range attempt.GPUs {
					require.False(t, attempt.Open() && held[id], "GPU %s is held twice", id)
					held[id] = held[id] || attempt.Open()
				}
			}
		}
		if queued := slices.IndexFunc(stored.Tasks, func(task *job.Task) bool { return task.State == job.TaskQueued }); stored.Spec.Gang && queued >= 0 {
			for _, task := range stored.Tasks {
				require.Equal(t, job.TaskQueued, task.State, "a gang runs whole or not at all")
			}
		}
		if len(stored.Tasks) > 0 || len(stored.After) == 0 { // one with no task ends with its dependencies
			require.Equal(t, unended == 0, stored.Result != nil, "a run ends with its last task")
		}
	}
}

func TestInvariantsHoldUnderAnyEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{harness: newHarness(t), results: map[string]job.State{}}
		for range 4 { // long enough for tasks to be lost and return
			t.Repeat(w.actions())
		}

		// Once every task that is launched finishes, all work ends.
		_ = w.Apply(w.now, scheduler.Undrain{Host: "x"})
		for id := range w.stored().Fleet.OutOfUse {
			require.NoError(t, w.Apply(w.now, scheduler.EnableGPU{Name: id}))
		}
		for done, idle := 0, 0; idle < 3; {
			for ; done < len(w.launches); done++ {
				w.step(fromAgent(w.launches[done], job.TaskFinished))
			}
			w.pass(time.Minute)
			if w.offerEverything(); len(w.launches) == done {
				idle++
			} else {
				idle = 0
			}
		}
		w.check(t)
		for _, sub := range w.records.Jobs() {
			run := sub.Runs[0]
			require.NotNil(t, run.Result, fmt.Sprint(run.Spec.ID, ": ", w.reason(run.Spec.ID)))
		}
		require.Zero(t, claims(w.harness))
	})
}

// counted returns how many attempts ended in the state, leaving out the uncounted ones and the exits of their commands.
func counted(task *job.Task, state job.TaskState) int {
	return len(slices.DeleteFunc(slices.Clone(task.Attempts), func(a *job.Attempt) bool {
		return a.State != state || a.Uncounted || state == job.TaskFailed && a.ExitCode != nil
	}))
}

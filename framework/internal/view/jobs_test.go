package view

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// experiments returns the queued runs of the sweep /s, whose ids are r0, r1 and so on.
func experiments(count int) []*job.Run {
	spec := job.Spec{ID: "/s", Sweep: &job.Sweep{}, Roles: []job.Role{{Name: "worker", Instances: 1, GPUs: 2}}}
	runs := make([]*job.Run, count)
	for i := range runs {
		runs[i] = &job.Run{
			ID: fmt.Sprint("r", i), Seq: uint64(i + 1), Submission: "r0", Experiment: i, Spec: spec, Tasks: spec.NewTasks(), SubmittedAt: time.Unix(1, 0),
			Params: []job.Param{{Name: "API_KEY", Value: "hunter2"}, {Name: "LR", Value: fmt.Sprint(i)}},
		}
	}
	return runs
}

// moveTask gives a run's task an attempt in that state, and returns the changes of the commit.
func moveTask(run *job.Run, state job.TaskState) msg.Changes {
	task := run.Tasks[0]
	task.State, task.Launches, task.Attempts = state, 1, []*job.Attempt{{Number: 1, State: state, GPUs: []string{"a", "b"}}}
	return msg.Changes{Runs: []*job.Run{run}, Tasks: []msg.TaskOf{{Run: run, Task: task}}}
}

func show(t *testing.T, records *Records, runID string, forOwner bool) client.Job {
	j, err := records.Job("/s", runID)
	require.NoError(t, err)
	return j.Show(Reasons{}, forOwner)
}

func TestASweepsTotalsAreAlwaysThoseOfItsRuns(t *testing.T) {
	for seed := range uint64(50) {
		random, runs := rand.New(rand.NewPCG(seed, 0)), experiments(5)
		records := NewRecords(msg.Snapshot{Runs: runs})
		for step := range 60 {
			run, now := runs[random.IntN(len(runs))], time.Unix(int64(10+step), 0)
			switch state := run.Tasks[0].State; {
			case run.Retriable():
				runs[run.Experiment] = &job.Run{
					ID: fmt.Sprint("retry", step), Seq: uint64(10 + step), Submission: "r0", Experiment: run.Experiment,
					Spec: run.Spec, Tasks: run.Spec.NewTasks(), SubmittedAt: now,
				}
				records.Apply(msg.Changes{Runs: runs[run.Experiment : run.Experiment+1]})
			case run.Result != nil:
			case state == job.TaskQueued:
				records.Apply(moveTask(run, job.TaskStaging))
			case state == job.TaskStaging:
				run.StartedAt = now
				records.Apply(moveTask(run, job.TaskRunning))
			default:
				run.Result = &job.Result{State: []job.State{job.Succeeded, job.Failed, job.Killed}[random.IntN(3)], Reason: run.ID, At: now}
				records.Apply(moveTask(run, job.TaskFailed))
			}

			kept, counted := records.Jobs()[0], newJob("r0", runs...)
			counted.revision = kept.revision
			require.Equal(t, counted.Row(Reasons{}), kept.Row(Reasons{}), "seed %d, step %d", seed, step)
			require.Equal(t, counted.totals().next, kept.totals().next, "seed %d, step %d", seed, step)
			require.Equal(t, counted.Ended(), kept.Ended())
			require.EqualValues(t, counted.State(), kept.Row(Reasons{}).State)
		}
	}
}

func TestALaunchedJobIsStartingAndWaitsNoMore(t *testing.T) {
	runs := experiments(1)
	records := NewRecords(msg.Snapshot{Runs: runs})
	assert.False(t, show(t, records, "", true).Starting)

	records.Apply(moveTask(runs[0], job.TaskStaging))
	shown := show(t, records, "", true)
	assert.Equal(t, client.Queued, shown.State)
	assert.True(t, shown.Starting && shown.Experiments[0].Starting)
	assert.Zero(t, Summary(records.Jobs(), nil).Waiting)

	records.Apply(moveTask(runs[0], job.TaskRunning))
	assert.False(t, show(t, records, "", true).Starting)
}

func TestOthersSeeOnlyTheParametersThatVary(t *testing.T) {
	runs := experiments(3)
	runs[2].Params = append(runs[2].Params, job.Param{Name: "EXTRA", Value: "1"})
	records := NewRecords(msg.Snapshot{Runs: runs})
	assert.Equal(t, []string{"API_KEY", "LR", "EXTRA"}, show(t, records, "", true).Parameters)
	assert.Equal(t, []string{"LR", "EXTRA"}, show(t, records, "", false).Parameters)
	assert.Equal(t, map[string]string{"LR": "1"}, show(t, records, "r1", false).Experiments[0].Params, "one experiment by its run")

	for _, records := range []*Records{records, NewRecords(msg.Snapshot{Runs: experiments(1)})} {
		text, err := json.Marshal(show(t, records, "", false))
		require.NoError(t, err)
		assert.NotContains(t, string(text), "hunter2")
	}
}

func TestAStoredErrorWithColoursIsShownAsPlainText(t *testing.T) {
	const stored, plain = "\x1b[1mInput 0 of layer \"dense\" is incompatible\x1b[0m", `Input 0 of layer "dense" is incompatible`
	runs := experiments(1)
	moveTask(runs[0], job.TaskFailed)
	runs[0].Tasks[0].Last().Outcome = job.Outcome{Reason: stored, Message: stored}
	runs[0].Result = &job.Result{State: job.Failed, Reason: stored}
	shown := show(t, NewRecords(msg.Snapshot{Runs: runs}), "", true)
	assert.Equal(t, []string{plain, plain, plain}, []string{shown.Tasks[0].Reason, shown.Tasks[0].Message, shown.Experiments[0].Reason})
	assert.Equal(t, "experiments: 1 failed; #0 failed: "+plain, shown.Reason)
}

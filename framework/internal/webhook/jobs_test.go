package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func minute(n int) time.Time { return time.Date(2026, 1, 2, 3, n, 0, 0, time.UTC) }

func newRun(seq int) *job.Run {
	run := &job.Run{ID: fmt.Sprint("r", seq), Seq: uint64(seq), SubmittedAt: minute(0), Spec: job.Spec{
		ID: "/mnist", Owner: "ada", Roles: []job.Role{{Name: "worker", Instances: 1, Cmd: "hidden", Env: map[string]string{"PATH": "hidden"}}},
	}}
	run.Submission, run.Tasks = run.ID, run.Spec.NewTasks()
	return run
}

func sweep(experiments int) (runs []*job.Run) {
	for i := range experiments {
		run := newRun(i)
		run.Submission, run.Experiment, run.Spec.Sweep, run.Params = "r0", i, &job.Sweep{}, []job.Param{{Name: "KEY", Value: "hidden"}}
		runs = append(runs, run)
	}
	return runs
}

func started(run *job.Run, at int) *job.Run {
	run.StartedAt = minute(at)
	return run
}

func ended(run *job.Run, at int, state job.State) *job.Run {
	run.Result = &job.Result{State: state, At: minute(at)}
	return run
}

// history commits runs as the engine does.
type history struct {
	records *view.Records
	last    event
}

func newHistory() *history { return &history{records: view.NewRecords(msg.Snapshot{})} }

func (h *history) commit(runs ...*job.Run) (types []string) {
	for _, h.last = range jobEvents(h.records, runs, minute(59)) {
		types = append(types, h.last.Type)
	}
	h.records.Apply(msg.Changes{Runs: runs})
	return types
}

func TestAJobsStartAndEndAreEachToldOnce(t *testing.T) {
	h, run := newHistory(), newRun(1)
	assert.Empty(t, h.commit(run))
	assert.Equal(t, []string{"job.started"}, h.commit(started(run, 1)))
	assert.Empty(t, h.commit(run))
	assert.Equal(t, []string{"job.killed"}, h.commit(ended(run, 2, job.Killed)))
	assert.Empty(t, h.commit(run))

	assert.Equal(t, []string{"job.started", "job.succeeded"}, h.commit(ended(started(newRun(2), 3), 3, job.Succeeded)))
	assert.Equal(t, []string{"job.failed"}, h.commit(ended(newRun(3), 4, job.Failed)))
}

func TestASweepIsToldAsAWholeAndAgainAfterARetry(t *testing.T) {
	h, runs := newHistory(), sweep(3)
	assert.Empty(t, h.commit(runs...))
	assert.Equal(t, []string{"job.started"}, h.commit(started(runs[1], 1), started(runs[0], 1)))
	assert.Empty(t, h.commit(ended(runs[0], 2, job.Succeeded), ended(runs[1], 2, job.Failed)))
	assert.Empty(t, h.commit(started(runs[2], 3)))
	assert.Equal(t, []string{"job.failed"}, h.commit(ended(runs[2], 4, job.Succeeded)))
	assert.Equal(t, job.StateCounts{job.Succeeded: 2, job.Failed: 1}, h.last.Data.(jobData).Experiments)

	again := sweep(5)[3:]
	again[0].Experiment, again[1].Experiment = 1, 3
	again[0].SubmittedAt, again[1].SubmittedAt = minute(5), minute(5)
	assert.Empty(t, h.commit(again...))
	assert.Equal(t, []string{"job.started"}, h.commit(ended(started(again[1], 6), 6, job.Succeeded)))
	assert.Equal(t, []string{"job.succeeded"}, h.commit(ended(started(again[0], 7), 7, job.Succeeded)))
	assert.Equal(t, "r0", h.last.Data.(jobData).Run)
}

func TestAServiceEndsOnlyWithItsLastDefinition(t *testing.T) {
	h, old, next := newHistory(), newRun(1), newRun(2)
	old.Service, next.Service = &job.Service{ReplacedBy: next.ID}, &job.Service{Replaces: old.ID}
	h.commit(old, next)
	assert.Empty(t, h.commit(ended(old, 1, job.Killed)))
	next.Service.TimedOut = true
	assert.Equal(t, []string{"rollout.failed"}, h.commit(next))
	assert.Empty(t, h.last.Data.(jobData).RolledBackTo)
	next.KillRequested = true
	assert.Equal(t, []string{"job.killed"}, h.commit(ended(next, 2, job.Killed)))
}

func TestAPayloadHasNoCommandVariableOrOutput(t *testing.T) {
	h, run := newHistory(), sweep(1)[0]
	run.Spec.Labels = map[string]string{"team": "vision"}
	run.Tasks[0].State, run.Tasks[0].Attempts = job.TaskFailed, []*job.Attempt{
		{State: job.TaskFailed, Outcome: job.Outcome{Cause: cause.CannotStart, Reason: "The program."}},
		{State: job.TaskFailed, Host: "gpu-1", Simulated: true, Outcome: job.Outcome{
			Cause: cause.CommandNotFound, Reason: `The program "hidden" is not on the job's PATH (hidden).`, Message: "hidden",
		}},
	}
	run.Result = run.Conclude(minute(2))
	require.Contains(t, run.Result.Reason, "hidden")
	h.commit(run)
	body, err := json.Marshal(h.last)
	require.NoError(t, err)
	assert.JSONEq(t, `{"type": "job.failed", "timestamp": "2026-01-02T03:59:00Z", "data": {
		"id": "/mnist", "run": "r0", "owner": "ada", "labels": {"team": "vision"}, "state": "failed", "experiments": {"failed": 1},
		"reason": "experiments: 1 failed; #0 failed: the task failed, with the cause command-not-found",
		"failure": {"experiment": 0, "task": "worker:0", "host": "gpu-1", "cause": "command-not-found"},
		"submittedAt": "2026-01-02T03:00:00Z", "endedAt": "2026-01-02T03:02:00Z", "simulated": true}}`, string(body))

	run.Spec.Labels["long"] = strings.Repeat("x", maxLabelBytes)
	assert.Empty(t, describe(&job.Submission{Runs: []*job.Run{run}}).Labels)
}

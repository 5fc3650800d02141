package job_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func runOf(spec job.Spec) *job.Run {
	run := &job.Run{ID: "r2", Submission: "r1", Spec: spec, Tasks: spec.NewTasks()}
	for _, task := range run.Tasks {
		task.Attempts = []*job.Attempt{{Number: 2, State: job.TaskRunning, Address: fmt.Sprintf("10.0.0.%d:1", task.Seq)}}
	}
	return run
}

func batchVariables(run *job.Run, seq int) map[string]string {
	env := job.Environment(run, run.Tasks[seq], run.Tasks[seq].Last())
	maps.DeleteFunc(env, func(name, _ string) bool { return !strings.HasPrefix(name, "AWS_BATCH_JOB_") })
	return env
}

func TestBatchVariables(t *testing.T) {
	workers := job.Role{Name: job.DefaultRole, Instances: 2}
	assert.Empty(t, batchVariables(runOf(job.Spec{Roles: []job.Role{workers}}), 0))

	array := runOf(job.Spec{Roles: []job.Role{workers}, BatchVariables: true, Sweep: &job.Sweep{}})
	array.Experiment = 7
	assert.Equal(t, map[string]string{"AWS_BATCH_JOB_ID": "r1:7", "AWS_BATCH_JOB_ATTEMPT": "2", "AWS_BATCH_JOB_ARRAY_INDEX": "7"}, batchVariables(array, 0))
	array.Params = []job.Param{{Name: job.ArrayIndex, Value: "1"}}
	assert.Equal(t, "1", batchVariables(array, 0)["AWS_BATCH_JOB_ARRAY_INDEX"])

	nodes := runOf(job.Spec{Roles: []job.Role{workers, {Name: job.ChiefRole, Instances: 1}}, BatchVariables: true, Gang: true})
	assert.Equal(t, map[string]string{
		"AWS_BATCH_JOB_ID": "r2#1", "AWS_BATCH_JOB_ATTEMPT": "2", "AWS_BATCH_JOB_NODE_INDEX": "1", "AWS_BATCH_JOB_NUM_NODES": "3",
		"AWS_BATCH_JOB_MAIN_NODE_INDEX": "2", "AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS": "10.0.0.2",
	}, batchVariables(nodes, 1))
	assert.NotContains(t, batchVariables(nodes, 2), "AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS")
}

func TestEachAttemptHasItsOwnTimeout(t *testing.T) {
	run := runOf(job.Spec{Roles: []job.Role{{Name: job.DefaultRole, Instances: 1}}, AttemptTimeoutSeconds: 60})
	attempt, start := run.Tasks[0].Last(), time.Unix(1000, 0)
	run.StartedAt = start.Add(-time.Hour)
	assert.Empty(t, run.Overdue(start), "this attempt's command has not started")
	attempt.StartedAt = start
	assert.Empty(t, run.Overdue(start.Add(59*time.Second)))
	assert.Equal(t, "attempt 2 of worker:0 ran past its timeout of 1m0s", run.Overdue(start.Add(time.Minute)))
	attempt.State = job.TaskFailed
	assert.Empty(t, run.Overdue(start.Add(time.Hour)), "a wait for the next attempt does not count")
}

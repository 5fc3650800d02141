package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// meteredBucket is in memory, and counts the bytes that are put.
type meteredBucket struct {
	values  map[string][]byte
	written int
}

func (b *meteredBucket) Get(key []byte) []byte { return b.values[string(key)] }

func (b *meteredBucket) Put(key, value []byte) error {
	b.values[string(key)], b.written = value, b.written+len(value)
	return nil
}

func (b *meteredBucket) Delete(key []byte) error {
	delete(b.values, string(key))
	return nil
}

func (b *meteredBucket) ForEach(visit func(key, value []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(b.values)) {
		if err := visit([]byte(key), b.values[key]); err != nil {
			return err
		}
	}
	return nil
}

func meteredRecords() (records Records, runs, tasks *meteredBucket) {
	runs, tasks = &meteredBucket{values: map[string][]byte{}}, &meteredBucket{values: map[string][]byte{}}
	return Records{Meta: &meteredBucket{}, Runs: runs, Tasks: tasks}, runs, tasks
}

func oneTask() job.Spec {
	return job.Spec{ID: "/a", Dependencies: []string{"/d"}, Roles: []job.Role{{Name: "worker", Instances: 1}}}
}

func TestARestartWritesNoEarlierAttemptAgain(t *testing.T) {
	records, _, tasks := meteredRecords()
	run := &job.Run{ID: "r", Spec: oneTask()}
	run.Tasks = run.NewTasks()
	task := run.Tasks[0]
	save := func() {
		require.NoError(t, records.Save(msg.Changes{Runs: []*job.Run{run}, Tasks: []msg.TaskOf{{Run: run, Task: task}}}))
		stored, err := records.Load()
		require.NoError(t, err)
		require.Equal(t, task, stored.Runs[0].Tasks[0])
		require.Len(t, tasks.values, len(task.Attempts))
	}
	const stderr = 3000
	for range 30 {
		task.Launches++
		task.Attempts = append(task.Attempts, &job.Attempt{Number: task.NextNumber(), Outcome: job.Outcome{Message: strings.Repeat("x", stderr)}})
		tasks.written = 0
		save()
	}
	assert.Less(t, tasks.written, 3*stderr, "the last attempt, and the one before")

	task.Attempts[3].Message = "changed"
	save()
	task.Attempts = task.Attempts[1:29]
	save()
	require.NoError(t, records.Save(msg.Changes{Pruned: []*job.Run{run}}))
	assert.Empty(t, tasks.values)
}

func TestAnExperimentOfFormat2KeepsInputsOfItsOwn(t *testing.T) {
	records, runs, _ := meteredRecords()
	for i, input := range []string{"old", "old", "new"} {
		run := &job.Run{ID: fmt.Sprint("e", i), Seq: uint64(i), Submission: "e0", Experiment: i, After: []job.Input{{Run: input}}}
		if i == 0 {
			run.Spec = oneTask()
		}
		record, err := json.Marshal(run)
		require.NoError(t, err)
		require.NoError(t, runs.Put(runKey(run), record))
	}
	for range 2 {
		stored, err := records.Load()
		require.NoError(t, err)
		assert.Equal(t, [][]job.Input{{{Run: "old"}}, {{Run: "old"}}, {{Run: "new"}}}, [][]job.Input{stored.Runs[0].After, stored.Runs[1].After, stored.Runs[2].After})
		assert.Same(t, &stored.Runs[0].After[0], &stored.Runs[1].After[0])
		require.NoError(t, records.Save(msg.Changes{Runs: stored.Runs}))
	}
}

package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestUsageCoversOnlyWhatWasNotPruned(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC) }
	ran := func(id string, from, to int) *job.Run {
		attempt := &job.Attempt{ID: id, Number: 1, State: job.TaskFinished, LaunchedAt: hour(from), EndedAt: hour(to)}
		return &job.Run{
			ID: id, Seq: uint64(to), Spec: job.Spec{ID: id, Owner: "ml", Roles: []job.Role{{GPUs: 2}}},
			Tasks:  []*job.Task{{State: job.TaskFinished, Attempts: []*job.Attempt{attempt}}},
			Result: &job.Result{State: job.Succeeded, At: hour(to)},
		}
	}
	records := NewRecords(msg.Snapshot{Runs: []*job.Run{ran("/a", 1, 3), ran("/b", 2, 7)}})
	assert.Equal(t, client.Usage{
		From: hour(1), To: hour(9), Gaps: []string{},
		Users: []client.GPUHours{{Owner: "ml", Hours: 14}},
		Jobs:  []client.GPUHours{{Owner: "ml", Job: "/b", Hours: 10}, {Owner: "ml", Job: "/a", Hours: 4}},
	}, records.Usage(time.Time{}, hour(9)))

	records.Apply(msg.Changes{Pruned: records.Jobs()[0].Runs, History: &msg.History{PrunedUntil: hour(3)}})
	for _, test := range []struct {
		since, until, from time.Time
		gaps               int
		users              []client.GPUHours
	}{
		{time.Time{}, hour(9), hour(3), 0, []client.GPUHours{{Owner: "ml", Hours: 8}}},
		{hour(0), hour(9), hour(3), 1, []client.GPUHours{{Owner: "ml", Hours: 8}}},
		{hour(5), hour(9), hour(5), 0, []client.GPUHours{{Owner: "ml", Hours: 4}}},
		{time.Time{}, hour(2), hour(2), 1, []client.GPUHours{}},
	} {
		usage := records.Usage(test.since, test.until)
		assert.Equal(t, test.from, usage.From)
		assert.Len(t, usage.Gaps, test.gaps)
		assert.Equal(t, test.users, usage.Users)
	}
}

func TestAGPUIsFlaggedAfterTenIdleMinutes(t *testing.T) {
	a := &job.Attempt{State: job.TaskRunning, Use: []job.GPUUse{
		{GPU: "a", At: time.Now(), Idle: 599 * time.Second}, {GPU: "b", At: time.Now(), Idle: 600 * time.Second},
	}}
	assert.False(t, viewUseOf(a, "a").Idle)
	assert.True(t, viewUseOf(a, "b").Idle)
	a.State = job.TaskUnreachable
	assert.Nil(t, viewUseOf(a, "b"))
}

package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestTheJournalIsBoundedAndSaysWhoIsTooFarBehind(t *testing.T) {
	runs := experiments(3)
	records := NewRecords(msg.Snapshot{Runs: runs})
	old := records.Snapshot(Selection{}).Cursor
	for range 2 * journalSize {
		records.Apply(msg.Changes{})
	}
	assert.LessOrEqual(t, len(records.journal.commits), journalSize+1)
	_, ok := records.Since(old, Selection{}, false)
	assert.False(t, ok)

	news := records.Snapshot(Selection{})
	records.Apply(msg.Changes{Sampled: moveTask(runs[1], job.TaskRunning).Tasks})
	<-news.More
	news, ok = records.Since(news.Cursor, Selection{}, false)
	require.True(t, ok)
	assert.Equal(t, []*job.Run{records.Run("r1")}, news.Updates[0].Runs, "a sample counts as a change")

	records.Apply(msg.Changes{Pruned: runs})
	news, _ = records.Since(news.Cursor, Selection{Runs: map[string][]string{"/s": {"r0"}}}, false)
	assert.Equal(t, []client.JobRef{{ID: "/s", Run: "r0"}}, news.Removed)
}

func TestShowingAChangedExperimentAllocatesTheSameInAnySweep(t *testing.T) {
	allocations := func(size int) float64 {
		runs := experiments(size)
		records := NewRecords(msg.Snapshot{Runs: runs})
		cursor := records.Snapshot(Selection{}).Cursor
		records.Apply(moveTask(runs[1], job.TaskRunning))
		return testing.AllocsPerRun(10, func() {
			news, _ := records.Since(cursor, Selection{}, false)
			u := news.Updates[0]
			assert.Len(t, u.Job.ShowPart(u.Runs, Reasons{}, false).Tasks, 1)
		})
	}
	assert.InDelta(t, allocations(10), allocations(5000), 5)
}

func TestPartOfASweepHasTheOriginOfTheWhole(t *testing.T) {
	runs := experiments(2)
	records := NewRecords(msg.Snapshot{Runs: runs})
	runs[0].Resume, runs[1].Resume = &job.Resume{Run: "old"}, &job.Resume{Run: "its second"}
	started := moveTask(runs[0], job.TaskRunning)
	runs[0].Tasks[0].Last().ImageDigest = "sha256:1"
	records.Apply(started)
	records.Apply(moveTask(runs[1], job.TaskKilled))
	sweep := records.Jobs()[0]
	want := client.Origin{ResumedFrom: "old", Images: []client.Image{{Digest: "sha256:1"}}}
	assert.Equal(t, want, sweep.Show(Reasons{}, true).Origin)
	assert.Equal(t, want, sweep.ShowPart(sweep.Runs[1:], Reasons{}, true).Origin)
}

func TestShowingPartOfASweepLeavesItsCallersListAlone(t *testing.T) {
	sweep := NewRecords(msg.Snapshot{Runs: experiments(3)}).Jobs()[0]
	changed := []*job.Run{sweep.Runs[2], sweep.Runs[1], sweep.Runs[2]}
	assert.Len(t, sweep.ShowPart(changed, Reasons{}, true).Experiments, 2)
	assert.Equal(t, []*job.Run{sweep.Runs[2], sweep.Runs[1], sweep.Runs[2]}, changed)
}

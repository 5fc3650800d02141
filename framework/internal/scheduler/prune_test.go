package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const day = 24 * time.Hour

// prune returns the ids of the runs that go.
func (h *harness) prune(keep job.Retention, limit int) []string {
	var ids []string
	var pruned []*job.Run
	require.NoError(h.t, h.Apply(h.now, scheduler.Prune{Keep: keep, Limit: limit, Pruned: &pruned}))
	for _, run := range pruned {
		ids = append(ids, run.ID)
	}
	require.Equal(h.t, pruned, h.flush().Changes.Pruned)
	return ids
}

func (h *harness) runToItsEnd(id string) msg.Launch {
	launch := h.start(spec(id, 0), setOffer("x"))
	h.step(fromAgent(launch, job.TaskFinished))
	return launch
}

func TestFinishedJobsArePrunedByAge(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/live", 9))
	old, endedAt := h.runToItsEnd("/old"), h.now
	h.now = h.now.Add(day)
	h.runToItsEnd("/new")
	h.now = h.now.Add(day)

	assert.Empty(t, h.prune(job.Retention{}, 100))
	assert.Zero(t, h.history.PrunedUntil)
	assert.Equal(t, []string{"r2"}, h.prune(job.Retention{For: 2 * day}, 100))
	assert.Equal(t, endedAt, h.history.PrunedUntil)
	assert.Len(t, h.records.Jobs(), 2)
	_, err := h.records.Job("/old", "")
	require.ErrorIs(t, err, refusal.NotFound)
	_, err = h.Sandbox(old.TaskID)
	require.ErrorIs(t, err, refusal.NotFound)
	assert.Len(t, only[msg.Acknowledge](h.step(fromAgent(old, job.TaskFinished))), 1, "a late repeat does no harm")
}

func TestFinishedJobsArePrunedByNumberOnceTheirResultsHaveHadTimeToBeRead(t *testing.T) {
	h, keep := newHarness(t), job.Retention{Runs: 1}
	for _, id := range []string{"/a", "/b", "/a", "/c"} {
		h.runToItsEnd(id)
	}
	assert.Empty(t, h.prune(keep, 100))
	h.now = h.now.Add(time.Hour)
	assert.Equal(t, []string{"r1", "r2"}, h.prune(keep, 2))
	assert.Equal(t, "r3", h.run("/a").ID)
	assert.Equal(t, []string{"r3"}, h.prune(keep, 2))
}

func TestWhatALiveJobDependsOnIsNotPruned(t *testing.T) {
	h, keep := newHarness(t), job.Retention{For: day}
	h.runToItsEnd("/data")
	dependant := spec("/train", 1)
	dependant.Dependencies = []string{"/data"}
	h.submit(dependant)
	h.runToItsEnd("/data")
	h.now = h.now.Add(2 * day)
	assert.Empty(t, h.prune(keep, 100), "the first is depended on, and would pass for the latest without the second")

	h.kill("/train")
	assert.Equal(t, []string{"r1", "r3"}, h.prune(keep, 100))
}

func TestAJobThatStillClaimsAGPUIsNotPruned(t *testing.T) {
	h, keep := newHarness(t), job.Retention{For: day}
	launch := h.start(spec("/cut-off", 1), scalarOffer("y", 4))
	h.step(fromMaster(launch, job.TaskUnreachable))
	h.kill("/cut-off")
	require.Equal(t, job.Killed, h.run("/cut-off").State())
	h.now = h.now.Add(2 * day)
	assert.Empty(t, h.prune(keep, 100))

	h.step(fromAgent(launch, job.TaskKilled))
	assert.Equal(t, []string{"r1"}, h.prune(keep, 100))
}

func TestARetryThatCrossesThePruningOfItsSweepIsRefused(t *testing.T) {
	h, sweep := newHarness(t), spec("/sweep", 0)
	sweep.Sweep = &job.Sweep{}
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "r1", Spec: sweep}, {ID: "r2", Submission: "r1", Experiment: 1, Spec: sweep}}}))
	h.kill("/sweep")
	h.now = h.now.Add(day)
	assert.Equal(t, []string{"r1", "r2"}, h.prune(job.Retention{For: day}, 1), "a submission goes whole")
	require.ErrorIs(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "r3", Submission: "r1", Experiment: 1, Spec: sweep}}}), refusal.NotFound)
}

func TestNoTaskIDIsUsedAgainAfterARestore(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/a", 1))
	backup := h.stored()
	before := h.offer(setOffer("x", 0, 1))[0]

	backup.History.Restored = "-x"
	h.Scheduler = scheduler.New(h.config, backup)
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.NotEqual(t, before.TaskID, h.offer(setOffer("x", 1))[0].TaskID)
	assert.Equal(t, []msg.Kill{{TaskRef: ref(before)}}, only[msg.Kill](h.step(fromMaster(before, job.TaskRunning))))
}

func TestAJobOutlivesItsPrunedDependency(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/a", 0))
	h.submit(after("/b", "/a"))
	require.NoError(t, h.Apply(h.now, scheduler.Kill{JobIDs: []string{"/a"}}))
	h.flush()
	h.now = h.now.Add(day)
	require.Equal(t, []string{"r1"}, h.prune(job.Retention{Runs: 1}, 100))

	why := h.why("/b")
	assert.Equal(t, client.Failed, why.State)
	assert.Empty(t, why.WaitsFor)
}

func TestAnAbandonedAttemptIsNotWaitedForWithoutEnd(t *testing.T) {
	for gpus, wait := range []time.Duration{time.Second, 14 * day} {
		h := newHarness(t)
		launch := h.start(spec("/cut-off", gpus), scalarOffer("y", 4))
		h.step(fromMaster(launch, job.TaskUnreachable))
		h.step(msg.AgentRemoved{AgentID: "y"})
		h.kill("/cut-off")
		h.pass(wait - time.Second/2)
		assert.Equal(t, gpus > 0, h.run("/cut-off").Tasks[0].Last().Open())
		h.pass(time.Second / 2)
		assert.NotContains(t, only[msg.Reconcile](h.pass(day)), msg.Reconcile{Tasks: []msg.TaskRef{ref(launch)}})
		assert.Equal(t, []string{"r1"}, h.prune(job.Retention{For: day}, 100))
		assert.Equal(t, []msg.Kill{{TaskRef: ref(launch)}}, only[msg.Kill](h.step(fromMaster(launch, job.TaskRunning))))
	}
}

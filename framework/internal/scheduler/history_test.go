package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestAResumedRunWaitsForItsCopyThroughARestart(t *testing.T) {
	h := newHarness(t)
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "new", Spec: spec("/a", 0), Resume: &job.Resume{Run: "old"}}}}))
	h.flush()
	assert.Empty(t, h.offer(setOffer("x")))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Empty(t, h.offer(setOffer("x")))
	assert.Equal(t, "Copying the output folder of run old.", h.reason("/a"))

	h.pass(day)
	require.NoError(t, h.Apply(h.now, scheduler.Resumed{RunID: "new"}))
	launches := h.offer(setOffer("x"))
	require.Len(t, launches, 1)
	assert.Equal(t, h.now, launches[0].Results.SubmittedAt, "an instance may replace what was copied")
}

func TestAfterAnyWaitsForEveryDependencyToEnd(t *testing.T) {
	h, report := newHarness(t), after("/report", "/a", "/b")
	report.AfterAny = true
	a := h.start(spec("/a", 0), setOffer("x"))
	h.submit(spec("/b", 0))
	h.submit(report)
	h.kill("/b")
	assert.Empty(t, h.offer(setOffer("x")))
	assert.Equal(t, "Waiting for /a to finish.", h.reason("/report"))

	h.step(exited(a, 1))
	launches := h.offer(setOffer("x"))
	require.Len(t, launches, 1)
	assert.Empty(t, launches[0].Inputs, "a folder that is missing does not fail it")
	assert.Contains(t, launches[0].Env, "TFMESOS_INPUT_DIRS")
}

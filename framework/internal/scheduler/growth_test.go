package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// applyPromptly is for a command so large that it would take many seconds if its work grew with the square of its size.
func (h *harness) applyPromptly(command scheduler.Command) {
	start := time.Now()
	require.NoError(h.t, h.Apply(h.now, command))
	assert.Less(h.t, time.Since(start), 2*time.Second)
}

func TestPullingOnALargeClusterIsPrompt(t *testing.T) {
	h, agents, images := newHarness(t), make([]*placement.Agent, 10_000), make([]string, 16)
	for i := range agents {
		agents[i] = &placement.Agent{ID: fmt.Sprint(i), Hostname: fmt.Sprint(i)}
	}
	for i := range images {
		images[i] = fmt.Sprint("image", i)
	}
	h.step(msg.Agents{Agents: agents})

	h.applyPromptly(scheduler.Pull{Operation: "op", Images: append(images, "docker.io/library/image0:latest")})
	op, err := h.Operation("op")
	require.NoError(t, err)
	assert.Equal(t, len(agents)*len(images), len(op.Tasks), "two spellings of an image share their pulls")
}

func TestTheEndOfASweepReachesAnotherPromptly(t *testing.T) {
	h := newHarness(t)
	submit := func(spec job.Spec) {
		runs := make([]*job.Run, 10_000)
		for i := range runs {
			runs[i] = &job.Run{ID: fmt.Sprint(spec.ID[1:], i), Submission: spec.ID[1:] + "0", Experiment: i, Spec: spec}
		}
		require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: runs}))
	}
	second := spec("/second", 1)
	second.Dependencies = []string{"/first"}
	submit(spec("/first", 1))
	submit(second)

	h.applyPromptly(scheduler.Kill{JobID: "/first"})
	assert.Equal(t, job.Failed, h.Job("/second").State())
}

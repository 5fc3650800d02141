package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func BenchmarkPullingOnALargeCluster(b *testing.B) {
	agents, images := make([]*placement.Agent, 10_000), make([]string, 16)
	for i := range agents {
		agents[i] = &placement.Agent{ID: fmt.Sprint(i), Hostname: fmt.Sprint(i)}
	}
	for i := range images {
		images[i] = fmt.Sprint("image", i)
	}
	for b.Loop() {
		h := newHarness(b)
		h.step(msg.Agents{Agents: agents})
		require.NoError(b, h.Apply(h.now, scheduler.Pull{Operation: "op", Images: append(images, "docker.io/library/image0:latest")}))
		op, err := h.Operation("op")
		require.NoError(b, err)
		require.Len(b, op.Tasks, len(agents)*len(images), "two spellings of an image share their pulls")
	}
}

func BenchmarkKillingASweepThatAnotherDependsOn(b *testing.B) {
	second := spec("/second", 1)
	second.Dependencies = []string{"/first"}
	for b.Loop() {
		h := newHarness(b)
		for _, spec := range []job.Spec{spec("/first", 1), second} {
			runs := make([]*job.Run, 10_000)
			for i := range runs {
				runs[i] = &job.Run{ID: fmt.Sprint(spec.ID[1:], i), Submission: spec.ID[1:] + "0", Experiment: i, Spec: spec}
			}
			require.NoError(b, h.Apply(h.now, scheduler.Submit{Runs: runs}))
		}
		require.NoError(b, h.Apply(h.now, scheduler.Kill{JobIDs: []string{"/first"}}))
		require.Equal(b, job.Failed, h.Job("/second").State())
	}
}

package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// atTwoSizes runs a benchmark at a size and at ten times that. It should then cost about ten times as much.
func atTwoSizes(b *testing.B, size int, run func(b *testing.B, size int)) {
	for _, size := range []int{size, 10 * size} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run(b, size)
			}
		})
	}
}

// BenchmarkPullingOnEveryAgent has 20 images pulled, with each agent offered by itself, and the last pull to start ending first.
func BenchmarkPullingOnEveryAgent(b *testing.B) {
	atTwoSizes(b, 200, func(b *testing.B, size int) {
		h, offers, images := newHarness(b), make([]*placement.Offer, size), make([]string, 20)
		for i := range offers {
			offers[i] = setOffer(fmt.Sprint(i))
		}
		for i := range images {
			images[i] = fmt.Sprint("image", i)
		}
		h.list(offers...)
		op, err := h.pull(append(images, "docker.io/library/image0:latest"), nil, false)
		require.NoError(b, err)
		require.Len(b, op.Tasks, size*len(images), "two spellings of an image share their pulls")
		for _, offer := range offers {
			h.offer(offer)
		}
		for _, launch := range slices.Backward(h.launches) {
			h.Step(h.now, fromAgent(launch, job.TaskFinished))
			h.Flush()
		}
		require.True(b, op.Done())
	})
}

func submitSweep(b *testing.B, h *harness, spec job.Spec, size int) {
	runs := make([]*job.Run, size)
	spec.Sweep = &job.Sweep{}
	for i := range runs {
		runs[i] = &job.Run{ID: fmt.Sprint(spec.ID[1:], i), Submission: spec.ID[1:] + "0", Experiment: i, Spec: spec}
	}
	require.NoError(b, h.Apply(h.now, scheduler.Submit{Runs: runs}))
}

func BenchmarkKillingASweepThatAnotherDependsOn(b *testing.B) {
	atTwoSizes(b, 1000, func(b *testing.B, size int) {
		h := newHarness(b)
		submitSweep(b, h, spec("/first", 1), size)
		submitSweep(b, h, after("/second", "/first"), size)
		require.NoError(b, h.Apply(h.now, scheduler.Kill{JobIDs: []string{"/first"}}))
		require.Equal(b, job.Failed, h.Job("/second").State())
	})
}

// BenchmarkASweepWithManyDependencies has one for every ten experiments, and runs them all.
func BenchmarkASweepWithManyDependencies(b *testing.B) {
	atTwoSizes(b, 1000, func(b *testing.B, size int) {
		h, ids := newHarness(b), make([]string, size/10)
		for i := range ids {
			ids[i] = fmt.Sprint("/d", i)
			h.submit(spec(ids[i], 0))
		}
		submitSweep(b, h, after("/sweep", ids...), size)
		h.Flush()
		for range ids {
			offer := setOffer("x")
			offer.Free.CPUs = 1500
			h.step(fromAgent(h.offer(offer)[0], job.TaskFinished))
		}
		require.Equal(b, "/sweep", h.offer(setOffer("x"))[0].JobID)
	})
}

// BenchmarkWhyOnAFullCluster asks about a job in the middle of 10,000 that wait, on agents of eight GPUs.
func BenchmarkWhyOnAFullCluster(b *testing.B) {
	for _, agents := range []int{100, 4000} {
		h, offers := newHarness(b), make([]*placement.Offer, agents)
		for i := range offers {
			offers[i] = scalarOffer(fmt.Sprint(i), 8)
			offers[i].Agent.Attributes["gpu_ids"] = "0,1,2,3,4,5,6,7"
			offers[i].Agent.Total = offers[i].Free
		}
		h.list(offers...)
		for i := range 8*agents + 10_000 {
			s := spec(fmt.Sprint("/", i), 1)
			s.Owner, s.TimeoutSeconds = fmt.Sprint(i%10), 3600*(1+i%7)
			require.NoError(b, h.trySubmit(s))
		}
		for launched := true; launched; {
			launched = len(h.offer(offers...)) > 0
		}
		id := h.QueueHead(5000)[4999]
		b.Run(fmt.Sprint(agents), func(b *testing.B) {
			for b.Loop() {
				standing, err := h.Standing(id)
				require.NoError(b, err)
				require.Equal(b, 5000, standing.Position)
			}
		})
	}
}

package view

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// viewUse returns the recent samples of an attempt's GPUs.
func viewUse(a *job.Attempt) []client.GPUUse {
	var views []client.GPUUse
	for _, use := range a.RecentUse(time.Now()) {
		views = append(views, client.GPUUse{
			GPU: use.GPU, At: use.At, Percent: use.Percent, MemoryUsedMiB: use.MemoryUsedMiB, MemoryTotalMiB: use.MemoryTotalMiB,
			IdleSeconds: int(use.Idle.Seconds()), Idle: use.Idle >= job.IdleAfter, Problem: use.Problem,
		})
	}
	return views
}

// viewUseOf returns the recent sample of one of an attempt's GPUs, or nil.
func viewUseOf(a *job.Attempt, gpuID string) *client.GPUUse {
	for _, use := range viewUse(a) {
		if use.GPU == gpuID {
			return &use
		}
	}
	return nil
}

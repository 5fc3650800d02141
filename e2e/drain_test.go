package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestADrainEmptiesAHostAtNoCostToItsJobs(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		job := s.submit(c.app("/train", untilReleased, 1).with("tfmesos.lostRetries", 0))[0]
		awaitFile(t, job.OutputDir, "starts")
		first := s.awaitRunning("/train").Tasks[0].GPUs[0]

		assert.Contains(t, s.run("drain", "localhost").expect(0).stdout.String(), "tasks left on it: 0")
		assert.Empty(t, s.holders())
		s.awaitReason("/train", "it is drained")
		assert.Contains(t, s.run("gpus", "disable", first, "--reason", "a loud fan").expect(0).stdout.String(), "is disabled: a loud fan")

		release(t, job.OutputDir)
		s.run("undrain", "localhost").expect(0)
		task := s.result("/train", client.Succeeded).Tasks[0]
		assert.Equal(t, "drained", task.Earlier[0].Cause)
		assert.NotEqual(t, first, task.GPUs[0])

		s.submit(c.app("/both", "true", 2))
		s.awaitReason("/both", "1 out of use")
		s.run("gpus", "enable", first).expect(0)
		s.result("/both", client.Succeeded)
		s.run("drain", "elsewhere").expect(2)
	})
}

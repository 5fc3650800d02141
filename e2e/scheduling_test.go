package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestAPreemptedJobSavesItsWorkAndResumes(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		spot := s.submit(c.app("/spot", `cd "$TFMESOS_OUTPUT_DIR"; [ -e saved ] && exec echo resumed; `+
			`trap 'touch saved; exit 0' TERM; touch begun; while :; do sleep 0.05; done`, 2).
			with("tfmesos", app{"check": "off", "preemptible": true, "lostRetries": 0}))[0]
		awaitFile(t, spot.OutputDir, "begun")

		s.submit(c.app("/urgent", "true", 1).with("tfmesos", app{"check": "off", "priority": 1}))
		s.result("/urgent", client.Succeeded)
		assert.Equal(t, 2, s.result("/spot", client.Succeeded).Tasks[0].Number)
		assert.Contains(t, s.stdout("/spot"), "resumed")
		assert.Contains(t, s.run("status", "/spot", "--output", "json").expect(0).stdout.String(), "gave way to /urgent")
	})
}

func TestWhyAJobWaits(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		config := filepath.Join(c.dir, "config.json")
		require.NoError(t, os.WriteFile(config, []byte(`{"sharing": {"default": {"priority": 5}}}`), 0o600))
		s, unchecked := c.serve("--config", config), func(id, cmd string, gpus int) app { return c.app(id, cmd, gpus).with("tfmesos.check", "off") }
		first := s.submit(unchecked("/first", untilReleased, 1))[0]
		s.awaitRunning("/first")
		s.submit(unchecked("/large", "true", 2), unchecked("/small", "true", 1), unchecked("/picky", "true", 1).with("tfmesos.gpuModel", "H900"))
		s.awaitReason("/small", "Waiting behind /large")

		said := s.run("why", "/small").expect(0).stdout.String()
		assert.Contains(t, said, "/small is number 2 of 3 in the queue, with priority 0")
		assert.Regexp(t, `\n1 +a job that is ahead +\S+ +it is reserved for /large`, said)
		var picky client.Standing
		s.run("why", "/picky", "--output", "json").expect(0).decode(&picky)
		assert.Contains(t, picky.Roles[0].TurnedDown[0].Detail, "the job asks for the model H900")
		assert.Contains(t, s.run("why", "/first").expect(0).stdout.String(), "/first is running.")

		pushy := s.run("submit", c.files(unchecked("/pushy", "true", 1).with("tfmesos.priority", 6))[0]).expect(2)
		assert.Contains(t, pushy.stderr.String(), "tfmesos.priority is 6")

		release(t, first.OutputDir)
		large, small := s.result("/large", client.Succeeded), s.result("/small", client.Succeeded)
		assert.True(t, large.EndedAt.Before(small.EndedAt))
	})
}

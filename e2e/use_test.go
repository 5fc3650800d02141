package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// withSMI returns a job on a simulated GPU whose nvidia-smi is a script. Script is read inside double quotes.
func (c *cluster) withSMI(id, script string) app {
	cmd := `cd "$MESOS_SANDBOX"; printf '#!/bin/sh\n%s\n' "` + script + `" >new; chmod +x new; mv new nvidia-smi; ` + untilReleased
	return c.app(id, cmd, 1).with("env.PATH", "/mnt/mesos/sandbox:/usr/bin:/bin").with("tfmesos.check", "off")
}

func reporting(percent string) string {
	return `echo 'uuid, memory.used [MiB], memory.total [MiB], utilization.gpu [%]'; echo '$NV_GPU, 1500 MiB, 2048 MiB, ` + percent + `'`
}

func TestGPUUseIsShownAndAnIdleJobIsKilled(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 4}, func(t *testing.T, c *cluster) {
		s := c.serve()
		jobs := s.submit(
			c.withSMI("/busy", reporting("87 %")).with("tfmesos.idleTimeout", 1),
			c.withSMI("/unknown", reporting("[N/A]")).with("tfmesos.idleTimeout", 1),
			c.withSMI("/hung", `touch $TFMESOS_OUTPUT_DIR/hung; sleep 1000`),
			c.withSMI("/idle", reporting("0 %")).with("tfmesos.idleTimeout", 1),
		)
		assert.Equal(t, "its GPUs were idle for its tfmesos.idleTimeout of 1s", s.result("/idle", client.Killed).Reason)
		sampled := func(job client.Job) bool {
			return len(job.Tasks[0].Use) == 1 && job.Tasks[0].Use[0].MemoryUsedMiB != nil
		}
		task := s.awaitJob("/busy", "to be sampled", sampled).Tasks[0]
		assert.Equal(t, task.GPUs[0], task.Use[0].GPU)
		s.awaitJob("/unknown", "to be sampled", sampled)

		top := s.run("top").expect(0).stdout.String()
		assert.Contains(t, top, "GPUs: 4, of which 3 held and 0 held but idle")
		assert.Regexp(t, `\(simulated\) +/busy +87% #########\. +1500/2048 +busy`, top)
		assert.Regexp(t, `/unknown +- +1500/2048 +nvidia-smi gives "\[N/A\]"`, top)

		awaitFile(t, jobs[2].OutputDir, "hung")
		for _, job := range jobs[:3] {
			release(t, job.OutputDir)
			assert.Empty(t, s.result(job.ID, client.Succeeded).Tasks[0].Use)
		}
		var usage client.Usage
		s.run("usage", "--since", "1h", "--output", "json").expect(0).decode(&usage)
		require.Len(t, usage.Jobs, 4)
		var hours float64
		for _, job := range s.run("ls", "--output", "json").expect(0).jobs() {
			hours += job.Tasks[0].EndedAt.Sub(job.Tasks[0].LaunchedAt).Hours()
		}
		assert.InDelta(t, hours, usage.Users[0].Hours, 1e-5)
		assert.True(t, usage.Users[0].Simulated)
	})
}

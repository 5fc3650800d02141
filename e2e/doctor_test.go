package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestDoctorStartsAContainerOrSaysThatTheAgentIsBusy(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		assert.Equal(t, "ok", s.doctor(0).Agents[0].Container)

		job := s.submit(c.strictApp("/busy", untilReleased, 1))[0]
		s.awaitRunning("/busy")
		busy := s.doctor(0).Agents[0]
		assert.Equal(t, "skipped", busy.Container)
		assert.Contains(t, busy.Findings[0].Detail, "the agent is busy")
		release(t, job.OutputDir)
		s.result("/busy", client.Succeeded)

		if c.kind != onProcesses {
			c.changeGPUs("--fault", "refused")
			refused := s.doctor(1).Agents[0]
			assert.Equal(t, "failed", refused.Container)
			assert.Regexp(t, "nvidia-container-cli: detection error.*`sudo reboot`$", refused.Findings[0].Detail)
		}
	})
}

func TestDoctorsFullTest(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		job := c.files(c.app("/probe", "exit 1", 1).withTensorFlow(t))[0]
		var d diagnosis
		c.run(append([]string{"doctor", "--full", "--job", job, "--output", "json"}, c.flags...)...).expect(0).decode(&d)
		tested := map[string]map[string]int{}
		for _, gpu := range d.GPUs {
			require.Equal(t, "ok", gpu.Result, gpu.Reason)
			if tested[gpu.Test] == nil {
				tested[gpu.Test] = map[string]int{}
			}
			tested[gpu.Test][gpu.GPU] = len(gpusSeen(client.Task{Attempt: client.Attempt{Report: gpu.Report}}))
			assert.Equal(t, gpu.Test != "alone", gpu.Report.Source == "tensorflow")
		}
		require.Len(t, tested["alone"], 2)
		for id := range tested["alone"] {
			assert.Equal(t, []int{1, 1, 1}, []int{tested["alone"][id], tested["job"][id], tested["side-by-side"][id]})
		}
		assert.Equal(t, map[string]int{"": 0}, tested["no-gpu"])
	})
}

func TestDoctorsFullTestFindsAContainerThatSeesTooMuch(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		leaky := c.app("/leaky", "true", 1).with("container.docker.parameters", []app{{"key": "label", "value": "fault=extra-device"}})
		d := c.serve().doctor(1, "--full", "--job", c.files(leaky)[0])
		for _, gpu := range d.GPUs {
			assert.Equal(t, gpu.Test == "job", gpu.Cause == "extra-gpu", "%+v", gpu)
		}
		assert.Len(t, d.GPUs, 7)
	})
}

// An agent that calls Docker's client itself works with some engines only.
func TestDoctorAgreesWithAJobOnAnAgentWithOldFlags(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		c.mesos.next.docker = "docker"
		c.addSimulatedAgent("localhost", agentGPUs{count: 1})
		doctor := c.run(append([]string{"doctor"}, c.flags...)...)
		code := doctor.wait()
		t.Log(&doctor.stdout)
		c.submitAlone(c.app("/plain", "true", 0)).expect(code)
		if code != 0 {
			assert.Regexp(t, `(?s)Unable\s+to\s+find.*Docker\s+26.*agent-config`, doctor.stdout.String())
		}
	})
}

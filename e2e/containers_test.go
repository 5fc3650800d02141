package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// missingImage is in a registry on a closed port of this machine.
const missingImage = "127.0.0.1:1/tfmesos/missing:1"

func TestAwkwardImages(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 4}, func(t *testing.T, c *cluster) {
		input := filepath.Join(c.dir, "input.txt")
		require.NoError(t, os.WriteFile(input, []byte("input\n"), 0o644))
		in := func(image, id, cmd string, args ...string) app {
			a := c.app(id, cmd, 1).with("container.docker.image", image)
			if cmd == "" {
				a = a.with("cmd", nil).with("args", args)
			}
			return a
		}
		tests := []struct {
			app    app
			stdout string
		}{
			{in(emptyImage, "/no-shell", "", "/program", "--version"), "tfmesos-executor dev\n"},
			{in(programImage, "/image-cmd", ""), "entrypoint: default cmd\n"},
			{in(programImage, "/args", "", "--two words", "$HOME"), "entrypoint: --two words $HOME\n"},
			{in(programImage, "/cmd", "pwd"), "/etc\n"},
			{
				in(nonRootImage, "/non-root", `id -u; touch "$TFMESOS_OUTPUT_DIR/mine" && cat "$MESOS_SANDBOX/input.txt"`).
					with("uris", []string{"file://" + input}),
				"4321\ninput\n",
			},
			{in(plainImage, "/mesos-type", "cat input.txt").with("container.type", "MESOS").with("uris", []string{input}), "input\n"},
			{in(programImage, "/mesos-workdir", "pwd").with("container.type", "MESOS"), "/etc\n"},
			{in(plainImage, "/user", "id -u").with("user", "nobody"), "65534\n"},
			{in(plainImage, "/pid-1", "cat /proc/1/comm"), "docker-init\n"},
			{
				in(plainImage, "/options", "cat /data/input.txt; touch /data/new 2>/dev/null || echo read-only; pwd").
					with("container.volumes", []app{{"hostPath": c.dir, "containerPath": "/data", "mode": "RO"}}).
					with("container.docker.parameters", []app{{"key": "workdir", "value": "/tmp"}}),
				"input\nread-only\n/tmp\n",
			},
		}
		s := c.serve()
		for _, test := range tests {
			s.submit(test.app)
		}
		for _, test := range tests {
			job := s.result(test.app["id"].(string), client.Succeeded)
			assert.Equal(t, test.stdout, s.stdout(job.ID))
			report := job.Tasks[0].Report
			assert.Equal(t, "device-nodes", report.Source)
			assert.Len(t, report.Nodes, 1)
			assert.Contains(t, report.Note, "only the simulated GPU device nodes were checked", "the user is told what was not checked")
		}
	})
}

func TestALaunchThatFailsSaysWhy(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := func(id string) app { return c.app(id, "true", 0) }
		s := c.serve()
		for _, test := range []struct {
			app           app
			cause, reason string
		}{
			{job("/image").with("container.docker.image", missingImage), "image-not-pulled", "connection refused); check the registry"},
			{job("/option").with("container.docker.parameters", []app{{"key": "pids-limit", "value": "soon"}}), "launch-failed", "--pids-limit"},
			{job("/user").with("user", "stranger"), "launch-failed", "unable to find user stranger"},
			{job("/nothing").with("cmd", nil), "no-command", "give the job a cmd or args"},
			{job("/no-shell").with("container.docker.image", emptyImage), "no-shell", "args"},
		} {
			failed := s.result(s.submit(test.app)[0].ID, client.Failed)
			t.Log(failed.Reason)
			assert.Equal(t, test.cause, failed.Tasks[0].Cause, failed.ID)
			assert.Contains(t, failed.Reason, test.reason)
			assert.NotContains(t, failed.Reason, "status 12")
		}

		// A node that has gone is the host's fault, so the job waits for it.
		s.result(s.submit(job("/before").with("gpus", 1))[0].ID, client.Succeeded)
		nodes, err := filepath.Glob(filepath.Join(c.gpuDir, "dev", "nvidia[0-9]*"))
		require.NoError(t, err)
		require.NoError(t, os.Rename(nodes[0], nodes[0]+".gone"))
		s.awaitReason(s.submit(job("/node").with("gpus", 1))[0].ID, "simulate-gpus")
		require.NoError(t, os.Rename(nodes[0]+".gone", nodes[0]))
		first := s.result("/node", client.Succeeded).Tasks[0].Earlier[0]
		assert.Equal(t, "no-device-node", first.Cause)
		assert.Contains(t, first.Reason, nodes[0])
	})
}

func TestAnImageWithoutDocker(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := c.app("/image", "echo on the host", 0).with("container", app{"docker": app{"image": missingImage}})
		assert.Contains(t, c.submitAlone(job).expect(0).stderr.String(), "warning: job /image runs on this host, without its image")

		noEngine := []string{"DOCKER_HOST=unix://" + filepath.Join(c.dir, "no.sock")}
		refused := tfmesos(t, c.dir, noEngine, "submit", c.files(job)[0]).expect(2)
		assert.Contains(t, refused.stderr.String(), "needs Docker")
		assert.Contains(t, refused.stderr.String(), "--containerizer process")
	})
}

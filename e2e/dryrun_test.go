package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestADryRunShowsWhatDockerThenGets(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		a := c.app("/a", untilReleased, 2).with("tfmesos.check", "off")
		var preview client.Preview
		await(t, "the agent to be known", func() bool {
			s.run("submit", "--dry-run", c.files(a)[0], "--output", "json").expect(0).decode(&preview)
			return !preview.Launches[0].StandIn
		})
		assert.Empty(t, s.run("ls", "--output", "json").expect(0).jobs())

		s.submit(a)
		job := s.awaitRunning("/a")
		out, err := exec.Command("sh", "-c", `docker inspect $(docker ps -q --filter "volume=$1") --format "$2"`, "-", job.OutputDir,
			`{{.Config.Image}} {{.HostConfig.Memory}} {{.HostConfig.CpuShares}} {{.HostConfig.NetworkMode}}`+
				`{{range .HostConfig.Devices}} --device={{.PathOnHost}}:{{.PathInContainer}}{{end}}`).Output()
		require.NoError(t, err)
		given := strings.Fields(string(out))
		require.Len(t, given, 8, "with two control nodes and two GPUs")
		assert.Subset(t, preview.Launches[0].Docker, given)
		assert.True(t, slices.Contains(preview.Launches[0].Docker, "NV_GPU="+strings.Join(job.Tasks[0].GPUs, ",")))
		release(t, job.OutputDir)
		s.result("/a", client.Succeeded)
	})
}

func TestADryRunNeedsNoGPUAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onDocker, agentGPUs{})
	a := c.app("/a", "train {ps_hosts}", 2).
		with("env.KEY", "hunter2").
		with("fetch", []app{{"uri": "https://me:hunter2@127.0.0.1/data.zip?signature=hunter2"}}).
		with("container.docker.parameters", []app{{"key": "env", "value": "OTHER=hunter2"}}).
		with("constraints", [][]string{{"rack", "IS", "7"}}).
		with("tfmesos.roles", app{"worker": app{"instances": 3}, "ps": app{"instances": 2}})
	args := slices.Concat([]string{"submit", "--dry-run", "--upload", "."}, c.flags, c.files(a))
	for _, format := range []string{"text", "json"} {
		p := c.run(append(args, "--output", format)...).expect(0)
		shown := p.stdout.String() + p.stderr.String()
		for _, text := range []string{"KEY", "OTHER=HIDDEN", "HIDDEN@127.0.0.1/data.zip?HIDDEN", "would be refused here", "--gpus=", "train AGENT-HOST:"} {
			assert.Contains(t, shown, text)
		}
		assert.NotContains(t, shown, "hunter2")
		assert.Regexp(t, `upload"?:[\s{]+"?digest"?: "?HIDDEN"?\s+}?`, shown, "and no key to it")
	}
	assert.NoDirExists(t, c.dir+"/tfmesos-output")
}

func TestADryRunRefusesADependencyThatSubmitWouldNotFind(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	files := c.files(c.app("/second", "true", 0).with("dependencies", []string{"/first"}), c.app("/first", "true", 0))
	refused := c.run(slices.Concat([]string{"submit", "--dry-run", files[0]}, c.flags)...).expect(2)
	assert.Contains(t, refused.stderr.String(), "depends on /first, which has not been submitted")
	c.run(slices.Concat([]string{"submit", "--dry-run"}, files, c.flags)...).expect(0)
}

func TestTheLargestEnvironmentThatIsAcceptedArrivesAsWritten(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		a := c.app("/large", `echo "$PORT $(env | grep -c '^LONG') ${#LONG19}" > "$TFMESOS_OUTPUT_DIR/seen"`, 0).with("tfmesos.check", "off").
			with("container.docker.parameters", []app{{"key": "env", "value": "PORT=8888"}})
		for i := range 20 {
			a = a.with(fmt.Sprint("env.LONG", i), strings.Repeat("x", 103_000))
		}
		job := c.submitAlone(a).expect(0).jobs()[0]
		assert.Equal(t, "8888 20 103000\n", read(t, job.OutputDir, "seen"))
		refused := c.run("validate", c.files(a.with("env.MORE", strings.Repeat("x", 5000)))[0]).expect(2)
		assert.Contains(t, refused.stderr.String(), "Linux passes a program 2048 KiB")
	})
}

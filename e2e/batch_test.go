package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// hostDriverDefinition asks for no GPU. As definitions did in 2017, it is privileged and mounts the host's libraries.
const hostDriverDefinition = `{
  "jobDefinitionName": "Segment_Tiles", "type": "container", "parameters": {"stage": "train"}, "retryStrategy": {"attempts": 1},
  "containerProperties": {
    "image": "registry.example.com/segment-gpu:latest", "vcpus": 1, "memory": 1024,
    "command": ["sh", "/opt/data/experiment.sh", "Ref::config", "Ref::stage"],
    "volumes": [{"name": "usr", "host": {"sourcePath": "/usr"}}, {"name": "home", "host": {"sourcePath": %q}}, {"name": "tiles"}],
    "mountPoints": [
      {"sourceVolume": "usr", "containerPath": "/hostusr"},
      {"sourceVolume": "home", "containerPath": "/opt/data", "readOnly": true},
      {"sourceVolume": "tiles", "containerPath": "/tiles"}
    ],
    "readonlyRootFilesystem": true, "privileged": true, "ulimits": []
  }
}`

const experimentScript = `set -e
cd "$TFMESOS_OUTPUT_DIR"
touch /tiles/scratch
until [ -e /opt/data/go ]; do sleep 0.05; done
echo "$AWS_BATCH_JOB_ARRAY_INDEX $AWS_BATCH_JOB_ATTEMPT $1 $2" > given
echo "$CUDA_VISIBLE_DEVICES" > gpus
ls /dev | grep -c '^nvidia[0-9]' > devices
sed -n 's/^CapEff:\s*//p' /proc/self/status > capabilities
test ! -e /hostusr
`

func TestABatchDefinitionRunsAsAnArrayOnItsOwnGPUs(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		data := filepath.Join(c.dir, "data")
		require.NoError(t, os.Mkdir(data, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(data, "experiment.sh"), []byte(experimentScript), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "definition.json"), fmt.Appendf(nil, hostDriverDefinition, data), 0o644))
		s := c.serve()
		submit := s.run("submit", "definition.json", "--image", plainImage, "--array", "3", "--set", "config=tiles; $(x).json").expect(0)
		assert.Contains(t, submit.stderr.String(), "asks for 1 of its own instead, and runs unprivileged")

		s.awaitJob("/segment-tiles", "to run two experiments", func(job client.Job) bool { return len(inState(job, client.Running)) == 2 })
		assert.Len(t, s.holders(), 2)
		release(t, data)
		job := s.result("/segment-tiles", client.Succeeded)
		require.Len(t, job.Experiments, 3)
		var gpus []string
		for i, experiment := range job.Experiments {
			assert.Equal(t, fmt.Sprintf("%d 1 tiles; $(x).json train\n", i), read(t, experiment.OutputDir, "given"))
			assert.Equal(t, "1\n", read(t, experiment.OutputDir, "devices"))
			gpus = append(gpus, read(t, experiment.OutputDir, "gpus"))
			capabilities, err := strconv.ParseUint(strings.TrimSpace(read(t, experiment.OutputDir, "capabilities")), 16, 64)
			require.NoError(t, err)
			const sysAdmin = 1 << 21
			assert.Zero(t, capabilities&sysAdmin, "unprivileged")
		}
		assert.Len(t, slices.Compact(gpus[:2]), 2)
	})
}

const multiNodeDefinition = `
jobDefinitionName: nodes
type: multinode
retryStrategy: {attempts: 2, evaluateOnExit: [{onExitCode: 75, action: RETRY}, {onReason: "*", action: EXIT}]}
nodeProperties:
  numNodes: 2
  mainNode: 1
  nodeRangeProperties:
    - targetNodes: "0:"
      container:
        image: none
        vcpus: 0.5
        memory: 256
        command:
          - sh
          - -c
          - |
            cd "$TFMESOS_OUTPUT_DIR"
            if [ -n "$AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS" ]; then
              touch "child-$AWS_BATCH_JOB_NODE_INDEX-$AWS_BATCH_JOB_ATTEMPT"
              exec sleep 600
            fi
            until [ -e "child-0-$AWS_BATCH_JOB_ATTEMPT" ]; do sleep 0.05; done
            [ "$AWS_BATCH_JOB_ATTEMPT" = 2 ] || exit 75
            echo "$AWS_BATCH_JOB_NODE_INDEX $AWS_BATCH_JOB_MAIN_NODE_INDEX $AWS_BATCH_JOB_NUM_NODES" > main
tfmesos: {check: off}
`

func TestAMultiNodeDefinitionEndsWithItsMainNode(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "nodes.yaml"), []byte(multiNodeDefinition), 0o644))
		converted := c.run("convert", "nodes.yaml").expect(0).stdout.String()
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "nodes.json"), []byte(converted), 0o644))
		if c.kind == onMesos {
			c.addSimulatedAgent("second", agentGPUs{})
		} else {
			c.flags = append(c.flags, "--agents", "2")
		}
		job := c.run(slices.Concat([]string{"submit", "--output", "json", "nodes.json", "--image", plainImage}, c.flags)...).expect(0).jobs()[0]
		assert.Equal(t, "1 1 2\n", read(t, job.OutputDir, "main"))
		assert.NotEqual(t, job.Tasks[0].Host, job.Tasks[1].Host, "each node has a machine's ports to itself")
	})
}

const unhealthyDefinition = `
family: unwell
containerDefinitions:
  - image: none
    memory: 64
    command: [sh, -c, 'until [ "$(grep -c . /tmp/checks)" -ge 3 ]; do sleep 0.05; done 2>/dev/null']
    healthCheck: {command: [CMD-SHELL, "echo failed >> /tmp/checks; false"], interval: 0.2, retries: 1}
tfmesos: {check: off}
`

func TestATaskFromECSGoesOnThoughItFailsItsHealthCheck(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onDocker, agentGPUs{})
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "task.yaml"), []byte(unhealthyDefinition), 0o644))
	job := c.run(slices.Concat([]string{"submit", "--output", "json", "task.yaml", "--image", plainImage}, c.flags)...).expect(0).jobs()[0]
	assert.Equal(t, 1, job.Tasks[0].Number)
}

package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// twoAgents returns a cluster with two simulated GPUs on each of two agents.
func twoAgents(t *testing.T, kind string) *cluster {
	c := newCluster(t, kind, agentGPUs{count: 2})
	if kind == onMesos {
		c.addSimulatedAgent("second", agentGPUs{2, true})
	} else {
		c.flags = append(c.flags, "--agents", "2")
	}
	return c
}

// fitLine takes ten steps toward a slope of 3, which get closest at a rate of 0.5.
const fitLine = `import json, os, sys, time
import tensorflow as tf
out = os.environ["TFMESOS_OUTPUT_DIR"]
w = tf.Variable(float(os.environ["START"]))
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = (w - 3.0) ** 2
    w.assign_sub(float(sys.argv[1]) * tape.gradient(loss, w))
json.dump({"loss": float((w - 3.0) ** 2), "device": w.device[-5:]}, open(out + "/metrics.json", "w"))
while not os.path.exists(out + "/go"):
    time.sleep(0.05)
`

func TestASweepKeepsItsGPUsBusyAndIsRanked(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{onProcesses, onMesos} {
		t.Run(kind, func(t *testing.T) {
			c := twoAgents(t, kind)
			s := c.serve()
			s.submit(c.app("/sweep", "", 1).withTensorFlow(t).with("cmd", nil).with("args", []string{"python", "-c", fitLine, "{LR}"}).
				with("tfmesos.sweep", app{"LR": []float64{0.01, 0.1, 0.2, 0.4}, "START": []int{-1, 1, 2}}))

			// Whenever an experiment ends, the next takes its GPU.
			for done := 0; done < 12; done++ {
				busy := min(4, 12-done)
				job := s.awaitJob("/sweep", fmt.Sprintf("to run %d after %d", busy, done), func(job client.Job) bool {
					return len(inState(job, client.Running)) == busy && len(inState(job, client.Succeeded)) == done
				})
				assert.Len(t, s.holders(), busy)
				release(t, inState(job, client.Running)[0].OutputDir)
			}

			table := s.run("wait", "/sweep", "--sort", "loss").expect(0).stdout.String()
			t.Log("\n" + table)
			rows := strings.Split(table, "\n")
			assert.Equal(t, []string{"#", "STATE", "LR", "START", "loss", "device", "TIME", "REASON"}, strings.Fields(rows[0]))
			assert.Equal(t, []string{"succeeded", "0.4"}, strings.Fields(rows[1])[1:3])
			assert.Equal(t, []string{"0", "succeeded", "0.01", "-1", "10.682", "GPU:0"}, strings.Fields(rows[12])[:6], "16 × 0.98^20")
			assert.Contains(t, table, "simulated GPUs")

			records, err := csv.NewReader(strings.NewReader(s.run("status", "/sweep", "--sort", "-loss", "--csv").expect(0).stdout.String())).ReadAll()
			require.NoError(t, err)
			assert.Len(t, records, 13)
			assert.Equal(t, "0", records[1][0])
			assert.Empty(t, s.holders())
		})
	}
}

func inState(job client.Job, state client.JobState) []client.Experiment {
	return slices.DeleteFunc(slices.Clone(job.Experiments), func(e client.Experiment) bool { return e.State != state })
}

func TestRetryRunsOnlyWhatFailedAndDependantsFollow(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "sets.csv"), []byte("NAME,RATE\r\n\"a b; $(x)\",1e-3\r\nflaky,0.10\r\n"), 0o644))
		train := c.app("/train", `printf '%s %s' "$NAME" "$RATE" > "$TFMESOS_OUTPUT_DIR/given"; echo "ran $NAME"; `+
			`if [ "$NAME" = flaky ] && mkdir "$TFMESOS_OUTPUT_DIR/tried"; then exit 3; fi`, 0).with("tfmesos.sweep", "sets.csv").with("tfmesos.maxParallel", 1)
		evaluate := c.app("/evaluate", `cat "$TFMESOS_INPUT_DIR/0/given"`, 0).with("dependencies", []string{"/train"})
		s := c.serve()
		s.submit(evaluate, train)

		first := s.result("/train", client.Failed)
		assert.Contains(t, first.Reason, "1 succeeded, 1 failed; #1 failed")
		assert.False(t, first.Experiments[1].StartedAt.Before(first.Experiments[0].EndedAt), "one at a time")
		assert.Contains(t, s.result("/evaluate", client.Failed).Reason, "its dependency /train ended failed")

		retry := s.run("retry", "/train", "/evaluate", "--wait", "--output", "json").expect(0)
		assert.NotContains(t, retry.stderr.String(), "ran a b")
		second := retry.jobs()[0]
		assert.Equal(t, first.Experiments[0], second.Experiments[0])
		assert.Equal(t, "flaky 0.10", read(t, second.Experiments[1].OutputDir, "given"))
		assert.Equal(t, "a b; $(x) 1e-3", s.stdout("/evaluate"))
		assert.Equal(t, "ran flaky\n", s.run("logs", "/train", "--experiment", "1").expect(0).stdout.String())
		s.run("retry", "/train").expect(2)
	})
}

func TestRestartsAndTimeouts(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		jobs := c.submitAlone(
			c.app("/third-time", `test "$TFMESOS_ATTEMPT" = 3`, 0).with("tfmesos.restart", "on-failure").with("backoffSeconds", 0),
			c.app("/endless", untilReleased, 0).with("tfmesos.timeout", "1s"),
		).expect(1).jobs()
		assert.Equal(t, client.Succeeded, jobs[0].State)
		assert.Len(t, jobs[0].Tasks[0].Earlier, 2)
		assert.Equal(t, client.Failed, jobs[1].State)
		assert.Contains(t, jobs[1].Reason, "timeout of 1s")
	})
}

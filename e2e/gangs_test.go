package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

// waitForFile is a command that ends once the output folder has that file.
func waitForFile(name string) string {
	return fmt.Sprintf(`until test -e "$TFMESOS_OUTPUT_DIR/%s"; do sleep 0.05; done`, name)
}

func TestAGangWithNoChiefWaitsForAllItsWorkers(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		job := s.submit(c.app("/shards", `test $TFMESOS_TASK_INDEX = 0 && exit; `+waitForFile("go")+`; exit $((TFMESOS_TASK_INDEX - 1))`, 0).
			with("tfmesos", app{"check": "off", "roles": app{"worker": app{"instances": 3}}}))[0]
		s.awaitJob("/shards", "worker 0 to finish", func(job client.Job) bool { return workerOf(t, job, 0).State == client.TaskFinished })
		release(t, job.OutputDir)
		assert.Contains(t, s.result("/shards", client.Failed).Reason, "worker:2")
	})
}

func TestAHelperRestartsWhileItsGangTrains(t *testing.T) {
	on(t, processesAndMesos, agentGPUs{}, func(t *testing.T, c *cluster) {
		board := app{"helper": true, "cmd": `test $TFMESOS_ATTEMPT = 1 && exit 3; touch "$TFMESOS_OUTPUT_DIR/back"; exec sleep 1000`}
		job := c.submitAlone(c.app("/train", waitForFile("back"), 0).with("tfmesos", app{"check": "off", "roles": app{"worker": app{}, "board": board}})).
			expect(0).jobs()[0]
		assert.Equal(t, 1, workerOf(t, job, 0).Number)
		assert.Contains(t, job.Reason, "Attempt 1 of the helper board:0 failed")
	})
}

func TestAnEvaluatorCanUseItsGangsStrategy(t *testing.T) {
	const script = `
import os, tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
print("replicas:", strategy.num_replicas_in_sync)`
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		gang := c.app("/evaluated", `python -c "$SCRIPT"`, 0).with("env.SCRIPT", script).withTensorFlow(t).with("tfmesos.check", "off").
			with("tfmesos.roles", app{"chief": app{}, "evaluator": app{}}).with("tfmesos.success", []string{"chief", "evaluator"})
		submit := c.submitAlone(gang).expect(0)
		assert.Contains(t, submit.stderr.String(), "[evaluator:0] replicas: 1")
		assert.Empty(t, submit.jobs()[0].Reason)
	})
}

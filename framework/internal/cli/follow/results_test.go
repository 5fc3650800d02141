package follow

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func TestResultsAreAlignedAndATasksTextStaysText(t *testing.T) {
	failed := client.Attempt{
		ID: "a.1", Number: 2, Host: "gpu-1", State: client.TaskFailed, Reason: "exit 1.", Message: "one\n\x1b[2Jtwo\n",
		GPUs: []string{"GPU-a", "GPU-b"}, Simulated: true,
		Report: &client.Report{Source: "tensorflow", Version: "1.15", Devices: []client.Device{
			{Name: "/device:XLA_GPU:0", Type: "XLA_GPU"}, {Name: "/device:GPU:0", Type: "GPU"},
		}},
	}
	lost := client.Attempt{ID: "a.0", Number: 1, Host: "gpu-2", State: client.TaskLost, Reason: "rebooted"}
	var out bytes.Buffer
	p := &Printer{Terminal: &cmdutil.Terminal{Streams: cmdutil.Streams{Out: &out}}}
	require.NoError(t, p.PrintResults(client.JobList{Jobs: []client.Job{{
		ID: "/a", State: client.Failed, Reason: "exit 1", OutputDir: "/out",
		Tasks: []client.Task{{Role: "worker", Attempt: failed, Earlier: []client.Attempt{lost}}},
	}}}, false))
	assert.Equal(t, `JOB  TASK                  STATE   HOST   GPUS GIVEN         GPUS SEEN                USED
/a   worker:0 (attempt 2)  failed  gpu-1  GPU-a (simulated)  GPU:0 (TensorFlow 1.15)  -
                                          GPU-b (simulated)

/a failed: exit 1
  worker:0: attempt 1 on gpu-2 ended lost: rebooted
  | one
  | \x1b[2Jtwo
  output: /out
`, out.String())
}

func TestEachLineOfALogGetsOnePrefixHoweverItArrives(t *testing.T) {
	const log = "one\r\n10%\r20%\rdone\n\nlast"
	for size := 1; size <= len(log); size++ {
		var out bytes.Buffer
		c := &cursor{out: &out, prefix: "> "}
		for rest := log; rest != ""; rest = rest[min(size, len(rest)):] {
			c.write([]byte(rest[:min(size, len(rest))]))
		}
		c.flush()
		assert.Equal(t, "> one\r\n> 10%\r> 20%\r> done\n> \n> last\n", out.String(), "in pieces of %d", size)
	}
}

func TestProgressLines(t *testing.T) {
	running := client.Task{Attempt: client.Attempt{State: client.TaskRunning, Use: []client.GPUUse{{Percent: new(80)}, {Percent: new(60)}, {}}}}
	queued := client.Task{Attempt: client.Attempt{State: client.TaskQueued}}
	a := client.Job{ID: "/a", State: client.Running, Reason: "1 of 2 tasks waiting", Tasks: []client.Task{running, queued}}
	sweep := client.Job{ID: "/s", State: client.Running, Experiments: []client.Experiment{{State: client.Queued}, {State: client.Failed}}}
	for want, jobs := range map[string][]client.Job{
		"[1:05] /a running | tasks: 1 running, 1 queued | GPU use 70% | 1 of 2 tasks waiting": {a},
		"[1:05] /s running | experiments: 1 failed, 1 queued":                                 {sweep},
		"[1:05] jobs: 2 running | GPU use 70%":                                                {a, sweep},
	} {
		assert.Equal(t, want, describeProgress(jobs, 65*time.Second))
	}
}

package e2e

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestLoggedMetricsRankASweepWhileItRunsAndAfterItsEnd(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		const script = `cd "$TFMESOS_OUTPUT_DIR"
			trap 'echo "{\"step\": 3, \"loss\": 8}" >> metrics.jsonl; [ $BEST = 1 ] || echo "{\"loss\": 7}" > metrics.json; exit' TERM
			printf '{"step": 1, "loss": %s}\n{"step": 2, "loss": %s}\n' $BEST $((10 - BEST)) >> metrics.jsonl
			while sleep 0.1; do :; done; sleep 600`
		s := c.serve()
		s.submit(c.app("/s", script, 0).with("tfmesos.check", "off").with("tfmesos.sweep", app{"BEST": []int{2, 1}}))
		s.awaitJob("/s", "to have metrics", func(job client.Job) bool {
			return len(job.Experiments[0].Metrics) > 0 && len(job.Experiments[1].Metrics) > 0
		})
		ranked := func() string { return s.run("status", "/s", "--sort", "min:loss").expect(0).stdout.String() }
		series := func() []client.Point {
			list, err := s.api.Series(t.Context(), "/s", client.SeriesOptions{Experiment: new(1)})
			require.NoError(t, err)
			return list.Series["loss"].Points
		}
		assert.Regexp(t, `BEST +min:loss +loss +step .*\n1 +running +1 +1 +9 +2 .*\n0 +running +2 +2 +8 +2 `, ranked())
		assert.Equal(t, []client.Point{{Step: 1, Value: 1.0}, {Step: 2, Value: 9.0}}, series())

		if c.kind == onMesos { // where tasks outlive the server
			s.stop(syscall.SIGKILL)
			s.restart()
			s.awaitJob("/s", "to have its metrics again", func(job client.Job) bool { return job.Experiments[1].Metrics["loss"] == 9.0 })
			assert.Len(t, series(), 2)
		}

		s.run("kill", "/s").expect(0)
		s.result("/s", client.Killed)
		s.stop(syscall.SIGTERM)
		s.restart()
		assert.Regexp(t, `\n1 +killed +1 +1 +8 +3 .*\n0 +killed +2 +2 +7 +3 `, ranked())
		assert.Len(t, series(), 3)
	})
}

const slowKeras = `exec python -c '
import os, time, keras, numpy
x = numpy.random.rand(8, 2)
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
pause = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: time.sleep(0.5))
model.fit(x, x.sum(1), epochs=10000, validation_split=0.5, verbose=0, callbacks=[keras.callbacks.TensorBoard(os.environ["TFMESOS_OUTPUT_DIR"]), pause])'`

func TestABoardShowsKerasWhileItTrainsToItsOwnerAlone(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		prefix := needNotebook(t)
		s := c.serve()
		ada, bob := s.user("ada", "--role", "admin"), s.user("bob")
		volumes := []app{{"hostPath": prefix, "containerPath": prefix, "mode": "RO"}}
		train := c.app("/fit", slowKeras, 0).with("tfmesos.check", "off").with("container.volumes", volumes).with("env.PATH", prefix+"/bin:/usr/bin:/bin")
		ada("submit", c.files(train)[0]).expect(0)
		assert.Contains(t, bob("board", "/fit").expect(2).stderr.String(), "belongs to ada")

		board := ada("board", "/fit")
		found := board.awaitOutput(`(http://127.0.0.1:\d+/)(\w+)/\n`)
		origin, secret := found[1], found[2]
		seen := 0
		for range 2 {
			await(t, "the curve to grow", func() bool {
				var points [][3]float64
				_, body := fetch(origin + secret + "/data/plugin/scalars/scalars?run=fit/validation&tag=epoch_loss")
				grown := json.Unmarshal([]byte(body), &points) == nil && len(points) > seen
				seen = max(seen, len(points))
				return grown
			}, board.stderr.String)
		}
		assert.Regexp(t, `/fit +running .* step \d+, loss [\d.e-]+, learning_rate 0.01, …`, ada("ls").expect(0).stdout.String())
		for _, path := range []string{"", "data/runs", strings.ToLower(secret) + "/data/runs"} {
			status, body := fetch(origin + path)
			assert.Equal(t, http.StatusNotFound, status, path)
			assert.NotContains(t, body, secret)
		}
		assert.Empty(t, processesWith(secret))

		b := openPage(t, origin, secret+"/")
		b.foreign = true
		b.sees("scalar-card", "epoch_loss")
		b.sees("scalar-card", "fit/validation")

		board.pressCtrlC()
		id := board.expect(0).awaitOutput(`killing (/board-\w+)`)[1]
		assert.Equal(t, client.Killed, ada("status", id, "--output", "json").expect(0).jobs()[0].State)
		assert.NotContains(t, ada("logs", id).expect(0).stderr.String(), secret)
	})
}

// BenchmarkExecutorMemoryWithMetrics is BenchmarkExecutorMemory for a command that logs half a million lines, and one of 50 MiB.
func BenchmarkExecutorMemoryWithMetrics(b *testing.B) {
	c := newCluster(b, onDocker, agentGPUs{})
	job := c.app("/logs", `cd "$TFMESOS_OUTPUT_DIR"; { dd if=/dev/zero bs=1M count=50; echo; seq 500000 | sed 's/.*/{"step": &, "loss": 0.&}/'; } > metrics.jsonl
		until [ -e go ]; do sleep 0.1; done; grep VmHWM /proc/1/status > peak`, 0).with("tfmesos.check", "off")
	s := c.serve()
	peak := 0.0
	for b.Loop() {
		id := s.submit(job)[0].ID
		dir := s.awaitJob(id, "to the last step", func(job client.Job) bool { return job.Metrics["step"] == 500000.0 }).OutputDir
		release(b, dir)
		s.result(id, client.Succeeded)
		kib, err := strconv.ParseFloat(strings.Fields(read(b, dir, "peak"))[1], 64)
		require.NoError(b, err)
		peak = max(peak, kib/1024)
	}
	b.ReportMetric(peak, "peak-MiB")
}

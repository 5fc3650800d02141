package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestAFailingCommand(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		file := c.files(c.app("/team/fails", "seq 5; echo 'ValueError: bad shape' >&2; exit 7", 1).with("tfmesos.check", "off"))[0]
		submit := s.run("submit", "--wait", file).expect(1)
		assert.True(t, strings.HasPrefix(submit.stdout.String(), "1\n2\n3\n4\n5\n"), submit.stdout.String())
		assert.Contains(t, submit.stdout.String(), "/team/fails failed: ")

		first := s.result("team/fails", client.Failed)
		assert.Equal(t, new(7), first.Tasks[0].ExitCode)
		assert.Equal(t, "ValueError: bad shape", strings.TrimSpace(first.Tasks[0].Message))
		assert.Contains(t, s.run("status", "/team/fails").expect(0).stdout.String(), "| ValueError: bad shape")
		logs := s.run("logs", "/team/fails", "--tail", "2").expect(0)
		assert.Equal(t, "4\n5\n", logs.stdout.String())
		assert.Equal(t, "ValueError: bad shape\n", logs.stderr.String(), "and nothing of Mesos's own")

		s.submit(c.app("/team/fails", "kill -SEGV $$", 0))
		second := s.result("/team/fails", client.Failed)
		assert.NotEqual(t, first.OutputDir, second.OutputDir)
		assert.Equal(t, "SIGSEGV", second.Tasks[0].Signal)
		assert.Equal(t, first, s.run("status", "/team/fails", "--run", first.Run, "--output", "json").expect(0).jobs()[0])
	})
}

func TestAKillEscalatesAndLeavesNothing(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		stubborn := c.app("/stubborn", `setsid sh -c 'trap "" TERM; while :; do sleep 1; done' `+marker+` & `+
			`trap 'echo got TERM' TERM; `+untilReleased, 1).with("taskKillGracePeriodSeconds", 1)
		s := c.serve()
		job := s.submit(stubborn, c.app("/queued", "true", 2))[0]
		awaitFile(t, job.OutputDir, "starts")
		require.NotEmpty(t, processesWith(marker))
		assert.Contains(t, s.run("submit", c.files(stubborn)[0]).expect(2).stderr.String(), "job /stubborn is still")

		killed := s.run("kill", "/stubborn", "/queued", "--output", "json").expect(0).jobs()
		assert.Equal(t, client.Killed, killed[0].State)
		assert.Equal(t, "SIGKILL", killed[0].Tasks[0].Signal)
		assert.Equal(t, client.Killed, killed[1].State)
		assert.Empty(t, killed[1].Tasks[0].ID, "it never launched")
		assert.Equal(t, "waiting\ngot TERM\n", s.stdout("/stubborn"))
		assert.Empty(t, processesWith(marker))
		assert.Empty(t, s.holders())
	})
}

func TestAnOutOfMemoryKill(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		job := c.submitAlone(c.app("/hog", "dd if=/dev/zero of=/dev/null bs=512M count=1", 0).with("mem", 32)).expect(1).jobs()[0]
		assert.Equal(t, "out-of-memory", job.Tasks[0].Cause, job.Reason)
	})
}

func TestCtrlCLeavesNothingRunningAndKeepsTheResults(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		submit := c.submitAlone(c.app("/long", ": "+marker+"; trap 'echo saving >&2; exit 1' TERM; "+untilReleased, 1))
		submit.awaitOutput("(?m)^waiting$")
		require.NotEmpty(t, processesWith(marker))
		submit.pressCtrlC()

		job := submit.expect(1).jobs()[0]
		assert.Equal(t, client.Killed, job.State)
		assert.Empty(t, processesWith(marker))
		assert.Equal(t, "waiting\n", read(t, job.OutputDir, "tfmesos", "worker-0.1.stdout"))
		assert.Contains(t, read(t, job.OutputDir, "tfmesos", "worker-0.1.stderr"), "saving\n")
		assert.JSONEq(t, submit.stdout.String(), read(t, job.OutputDir, "tfmesos", "result.json"))
		if c.kind == onMesos {
			state, _ := c.mesos.state()
			assert.Empty(t, state.Frameworks, "the framework is torn down")
		}
	})
}

func TestASecondCtrlCDoesNotWaitOutTheGracePeriod(t *testing.T) {
	on(t, []string{onProcesses, onDocker}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		submit := c.submitAlone(c.app("/deaf", ": "+marker+"; trap 'echo deaf' TERM; "+untilReleased, 1).with("taskKillGracePeriodSeconds", 3600))
		submit.awaitOutput("(?m)^waiting$")
		submit.pressCtrlC()
		submit.awaitOutput("(?m)^deaf$")
		submit.pressCtrlC()
		assert.Equal(t, client.Killed, submit.expect(1).jobs()[0].State)
		assert.Empty(t, processesWith(marker))
	})
}

func TestCtrlCOnlyDetachesFromAServer(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		submit := s.run("submit", "--wait", c.files(c.app("/long", untilReleased, 0))[0])
		submit.awaitOutput("(?m)^waiting$")
		submit.pressCtrlC()
		assert.Contains(t, submit.expect(130).stderr.String(), "detached")

		follow := s.run("logs", "/long", "-f")
		follow.awaitOutput("waiting")
		release(t, s.awaitRunning("/long").OutputDir)
		assert.Equal(t, "waiting\nreleased\n", follow.expect(0).stdout.String())
		s.result("/long", client.Succeeded)
	})
}

func TestAJobFilesFields(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fetched") }))
		defer files.Close()
		secret := rand.Text()
		s := c.serve()
		s.submit(c.app("/team/fields", `env > "$TFMESOS_OUTPUT_DIR/env-$TFMESOS_TASK_INDEX"; `+
			`cat "$MESOS_SANDBOX/in/data.txt" > "$TFMESOS_OUTPUT_DIR/data-$TFMESOS_TASK_INDEX"; `+untilReleased, 0).
			with("instances", 2).with("disk", 10).with("labels", app{"team.name": "vision"}).
			with("env", app{"SECRET": secret, "QUOTED": `a "b" $c`, "NV_GPU": "0"}).
			with("portDefinitions", []app{{"port": 0, "name": "board"}, {"port": 6006}}).
			with("constraints", [][]string{{"hostname", "LIKE", "local.*"}}).
			with("fetch", []app{{"uri": files.URL + "/file", "destPath": "in/data.txt"}}))
		job := s.awaitJob("/team/fields", "to run", func(job client.Job) bool {
			return job.Tasks[0].State == client.TaskRunning && job.Tasks[1].State == client.TaskRunning
		})
		assert.Empty(t, processesWith(secret), "a job's env is in no command line")
		if c.kind == onMesos {
			_, state := c.mesos.state()
			assert.NotContains(t, state, secret)
		}
		release(t, job.OutputDir)
		s.result(job.ID, client.Succeeded)

		ports := map[int]bool{}
		for i, task := range job.Tasks {
			require.Len(t, task.Ports, 2)
			ports[task.Ports[0]], ports[task.Ports[1]] = true, true
			assert.Equal(t, "fetched", read(t, job.OutputDir, fmt.Sprint("data-", i)))
			assert.Subset(t, strings.Split(read(t, job.OutputDir, fmt.Sprint("env-", i)), "\n"), []string{
				"SECRET=" + secret, `QUOTED=a "b" $c`, "NV_GPU=", "CUDA_VISIBLE_DEVICES=", "NVIDIA_VISIBLE_DEVICES=void",
				"TFMESOS_JOB_NAME=worker", fmt.Sprint("TFMESOS_TASK_INDEX=", i), "TFMESOS_ATTEMPT=1", "TFMESOS_RUN_ID=" + job.Run,
				"HOST=localhost", "MESOS_TASK_ID=" + task.ID, "MARATHON_APP_ID=/team/fields", "MARATHON_APP_LABEL_TEAM_NAME=vision",
				"MARATHON_APP_RESOURCE_DISK=10.0", fmt.Sprint("PORT_BOARD=", task.Ports[0]), fmt.Sprint("PORT_6006=", task.Ports[1]),
			})
		}
		assert.Len(t, ports, 4)
		assert.Equal(t, "[worker:0] waiting\n[worker:0] released\n[worker:1] waiting\n[worker:1] released\n", s.stdout(job.ID))
		assert.Equal(t, "waiting\nreleased\n", s.run("logs", job.ID, "--task", "1").expect(0).stdout.String())
	})
}

func TestAFetchThatFails(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		files := httptest.NewServer(http.NotFoundHandler())
		defer files.Close()
		job := c.submitAlone(c.app("/fetch", "true", 0).with("uris", []string{files.URL + "/gone.txt"})).expect(1).jobs()[0]
		assert.Equal(t, "fetch-failed", job.Tasks[0].Cause)
		assert.Contains(t, job.Reason, "gone.txt")
		assert.Contains(t, job.Reason, "404")
	})
}

// The examples name a public image, which the suite replaces with its own.
func TestExamples(t *testing.T) {
	paths, err := filepath.Glob("../examples/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)

	on(t, everywhere, agentGPUs{count: 4}, func(t *testing.T, c *cluster) {
		var apps []app
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Empty(t, tfmesos(t, "", nil, "validate", path).expect(0).stderr.String(), "no warnings")
			example := app{"env": app{}}
			require.NoError(t, json.Unmarshal(data, &example))
			if example["container"] != nil {
				example = example.with("container", c.app("", "", 0)["container"]).withTensorFlow(t)
			}
			apps = append(apps, example)
		}

		submit := c.submitAlone(apps...).expect(0)
		outputs := map[string]string{}
		for _, job := range submit.jobs() {
			outputs[job.ID] = job.OutputDir
		}
		assert.Equal(t, "Hello from task 0\n", read(t, outputs["/hello"], "hello.txt"))
		assert.Contains(t, read(t, outputs["/gpu"], "tfmesos", "worker-0.1.stdout"), "/device:GPU:1")
		assert.Contains(t, read(t, outputs["/train"], "model.json"), "device:GPU:0")
	})
}

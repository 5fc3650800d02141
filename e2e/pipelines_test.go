package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// step is a small job of a group.
func (c *cluster) step(id, cmd string, after ...string) app {
	a := c.app(id, cmd, 0).with("cpus", 0.2).with("mem", 64)
	if after != nil {
		a["dependencies"] = after
	}
	return a
}

func group(id string, steps ...app) app {
	return app{"id": id, "env": app{}, "tfmesos": app{"check": "off"}, "apps": steps}
}

// send submits a file, with flags.
func (s *server) send(a app, flags ...string) *process {
	return s.run(slices.Concat([]string{"submit"}, flags, s.cluster.files(a))...)
}

// steps returns a group's jobs by their short names.
func (s *server) steps(groupID string) map[string]client.Job {
	s.t.Helper()
	steps := map[string]client.Job{}
	for _, job := range s.run("status", groupID, "--output", "json").expect(0).jobs() {
		steps[strings.TrimPrefix(job.ID, groupID+"/")] = job
	}
	return steps
}

// launched returns the id of each task that a group's steps have.
func (s *server) launched(groupID string) map[string]string {
	tasks := map[string]string{}
	for name, job := range s.steps(groupID) {
		for _, task := range job.Tasks {
			if task.Experiment != nil {
				tasks[fmt.Sprint(name, " #", *task.Experiment)] = task.ID
			} else {
				tasks[name] = task.ID
			}
		}
	}
	return tasks
}

// ranSince names the steps and experiments that have other tasks than launched gave before.
func (s *server) ranSince(groupID string, before map[string]string) (names []string) {
	for name, id := range s.launched(groupID) {
		if id != before[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// inEachStorage runs a test with a shared folder, and again with outputs that are copied.
func inEachStorage(t *testing.T, kinds []string, test func(t *testing.T, c *cluster)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			if kind == onMesos {
				mesosProgram(t, "mesos-master") // so that a skip has this test's name
			}
			t.Run("shared", func(t *testing.T) { test(t, newCluster(t, kind, agentGPUs{})) })
			t.Run("copied", func(t *testing.T) { test(t, newCluster(t, kind, agentGPUs{}).copying()) })
		})
	}
}

func TestOneCommandRunsTheFailedShardsAndWhatDependsOnThem(t *testing.T) {
	t.Parallel()
	inEachStorage(t, processesAndMesos, func(t *testing.T, c *cluster) {
		s, code := c.serve(), filepath.Join(c.dir, "code")
		write := func(script string) {
			require.NoError(t, os.MkdirAll(code, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(code, "shard.sh"), []byte(script+` > "$TFMESOS_OUTPUT_DIR/part"`), 0o644))
		}
		pipeline := group("/rs",
			c.step("merge", `cat "$TFMESOS_INPUT_DIR"/*/part | sort | uniq -c | xargs`, "predict"),
			c.step("predict", "sh shard.sh", "prepare").with("tfmesos.array", 20),
			c.step("prepare", `echo data > "$TFMESOS_OUTPUT_DIR/data"`),
			c.step("report", "true", "prepare"),
		)
		write(`case $TFMESOS_EXPERIMENT in 3|17) exit 9;; esac; echo "first-$(cat "$TFMESOS_INPUT_DIR/data")"`)
		const steps = `(?s)prepare +succeeded.*predict +failed +\w+ +prepare +18/20.*merge +failed.*/rs failed.*tfmesos retry /rs/ --downstream\n$`
		assert.Regexp(t, steps, s.send(pipeline, "--upload", code, "--wait").expect(1).stdout.String())
		assert.Regexp(t, steps, s.run("status", "/rs").expect(0).stdout.String())
		s.run("wait", "/rs").expect(1)
		for _, mistake := range [][]string{{"wait", "/rs", "--run", "82f0"}, {"rerun", "/rs"}, {"outputs", "/rs"}, {"why", "/rs"}} {
			assert.Contains(t, s.run(mistake...).expect(2).stderr.String(), "/rs is a group")
		}

		before := s.launched("/rs")
		write(`echo "mended-$(cat "$TFMESOS_INPUT_DIR/data")"`)
		s.run("retry", "/rs", "--upload", code, "--downstream", "--wait").expect(0)
		assert.Equal(t, []string{"merge", "predict #17", "predict #3"}, s.ranSince("/rs", before))
		assert.Equal(t, "18 first-data 2 mended-data\n", s.stdout("/rs/merge"))
		assert.Contains(t, s.stdout("/rs"), "[/rs/merge] 18 first-data")

		shards := s.steps("/rs")["predict"].Experiments
		assert.Equal(t, shards[3].Upload, shards[17].Upload)
		assert.NotEqual(t, shards[3].Upload, shards[4].Upload)
		assert.Contains(t, s.run("retry", "/rs", "--downstream").expect(2).stderr.String(), "nothing to retry")
	})
}

// listed is an experiments.json.
type listed struct {
	Job, Run    string
	Experiments []struct {
		Folder, State string
		Params        map[string]string
		Metrics       map[string]float64
	}
}

func TestThreeMoreValuesRunThreeExperiments(t *testing.T) {
	t.Parallel()
	inEachStorage(t, processesAndMesos, func(t *testing.T, c *cluster) {
		s := c.serve()
		pipeline := func(values ...int) app {
			return group("/rs",
				c.step("prepare", "true"),
				c.step("train", `echo "{\"loss\": $N}" > "$TFMESOS_OUTPUT_DIR/metrics.json"`, "prepare").with("tfmesos.sweep", app{"N": values}),
				c.step("pick", `cd "$TFMESOS_INPUT_DIR"; ls >&2; cat experiments.json`, "train"),
			)
		}
		picked := func() (losses []float64) {
			var list listed
			require.NoError(t, json.Unmarshal([]byte(s.stdout("/rs/pick")), &list))
			for i, e := range list.Experiments {
				assert.Equal(t, []string{fmt.Sprint(i), "succeeded", fmt.Sprint(e.Metrics["loss"])}, []string{e.Folder, e.State, e.Params["N"]})
				losses = append(losses, e.Metrics["loss"])
			}
			return losses
		}
		s.send(pipeline(5, 3), "--wait").expect(0)
		assert.Equal(t, []float64{5, 3}, picked())

		before := s.launched("/rs")
		s.send(pipeline(4, 5, 1, 3, 9), "--extend", "--wait").expect(0)
		assert.Equal(t, []string{"train #2", "train #3", "train #4"}, s.ranSince("/rs", before))
		assert.Regexp(t, `(?s)\n3 .*\n1 .*\n2 .*\n0 .*\n4 `, s.run("status", "/rs/train", "--sort", "loss").expect(0).stdout.String())
		assert.Equal(t, []string{"/rs/train"}, s.steps("/rs")["pick"].Stale)

		s.run("rerun", "/rs/pick", "--wait").expect(0)
		assert.Equal(t, []float64{5, 3}, picked(), "a rerun has the same input")
		assert.Contains(t, s.run("logs", "/rs/pick").expect(0).stderr.String(), "0\n1\nexperiments.json\n")

		before = s.launched("/rs")
		s.send(pipeline(4, 5), "--extend", "--wait").expect(0)
		s.run("retry", "/rs", "--downstream", "--wait").expect(0)
		assert.Equal(t, []string{"pick"}, s.ranSince("/rs", before))
		assert.Equal(t, []float64{5, 3, 4, 1, 9}, picked())
		assert.Empty(t, s.steps("/rs")["pick"].Stale)
	})
}

func TestMondaysStepsDoNotWaitForTuesdays(t *testing.T) {
	t.Parallel()
	inEachStorage(t, everywhere, func(t *testing.T, c *cluster) {
		s := c.serve()
		// Tuesday's data comes when a user steps into its task.
		prepare := `until test $DAY = mon -o -e "$TFMESOS_OUTPUT_DIR/go"; do sleep 0.05; done; printf "data-$DAY" > "$TFMESOS_OUTPUT_DIR/data"`
		days := group("/days",
			c.step("prepare", prepare),
			c.step("train", `echo "$(cat "$TFMESOS_INPUT_DIR/data")-$LR" > "$TFMESOS_OUTPUT_DIR/model"`, "prepare").with("tfmesos.sweep", app{"LR": []int{1, 2}}),
			c.step("pick", `echo "$DAY:" $(cat "$TFMESOS_INPUT_DIR"/*/model) $(grep -o '"folder"' "$TFMESOS_INPUT_DIR/experiments.json" | wc -l)`, "train"),
		).with("tfmesos.pair", true)
		s.send(days, "--set", "DAY=mon", "--set", "DAY=tue").expect(0)

		pick := s.awaitJob("/days/pick", "to finish Monday", func(job client.Job) bool { return job.Experiments[0].State.Ended() })
		assert.Equal(t, client.Succeeded, pick.Experiments[0].State)
		assert.Contains(t, pick.Experiments[1].Reason, "/days/train (2 of its experiments)")
		s.awaitJob("/days/prepare", "to run Tuesday", func(job client.Job) bool { return job.Tasks[1].State == client.TaskRunning })
		s.run("exec", "/days/prepare", "--experiment", "1", "--", "sh", "-c", `touch "$TFMESOS_OUTPUT_DIR/go"`).wait()

		s.run("wait", "/days").expect(0)
		for i, want := range []string{"mon: data-mon-1 data-mon-2 2\n", "tue: data-tue-1 data-tue-2 2\n"} {
			assert.Equal(t, want, s.run("logs", "/days/pick", "--experiment", fmt.Sprint(i)).expect(0).stdout.String())
		}
	})
}

func TestADayThatFailsTakesOnlyItsOwnStepsWithIt(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s, mended := c.serve(), filepath.Join(c.dir, "mended")
		days := group("/days", c.step("prepare", `test $DAY = mon -o -e "$MENDED"`), c.step("train", "true", "prepare")).
			with("tfmesos.pair", true).with("env.MENDED", mended)
		s.send(days, "--set", "DAY=mon", "--set", "DAY=tue", "--wait").expect(1)
		train := s.steps("/days")["train"].Experiments
		assert.Equal(t, client.Succeeded, train[0].State)
		assert.Contains(t, train[1].Reason, "/days/prepare #1")

		require.NoError(t, os.WriteFile(mended, nil, 0o644))
		before := s.launched("/days")
		s.stop(syscall.SIGKILL)
		s.restart()
		s.run("retry", "/days/prepare", "--downstream", "--wait").expect(0)
		s.send(days, "--set", "DAY=wed", "--extend", "--wait").expect(0)
		assert.Equal(t, []string{"prepare #1", "prepare #2", "train #1", "train #2"}, s.ranSince("/days", before))
		assert.Empty(t, s.steps("/days")["train"].Stale, "no day's data has changed since it was read")
	})
}

func TestTwoNightsRunSideBySide(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		night := group("/rs", c.step("train", `echo $NIGHT > "$TFMESOS_OUTPUT_DIR/model"; `+untilReleased))
		test := c.step("/test", `cat "$TFMESOS_INPUT_DIR/model"`, "/rs/train").with("tfmesos.check", "off")
		for _, name := range []string{"mon", "tue", "wed"} {
			s.run(slices.Concat([]string{"submit", "--prefix", "/" + name, "--set", "NIGHT=" + name}, c.files(night, test))...).expect(0)
		}
		s.run("kill", "/wed").expect(0)
		s.run("wait", "/wed").expect(1)
		for _, name := range []string{"tue", "mon"} {
			release(t, s.awaitRunning("/"+name+"/rs/train").OutputDir)
			s.run("wait", "/"+name).expect(0)
			assert.Equal(t, name+"\n", s.stdout("/"+name+"/test"))
		}
		assert.Contains(t, s.run("kill", "/").expect(2).stderr.String(), "/")
	})
}

func TestADependencyAndAWaitMayNameARun(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.send(c.pick("first"), "--wait", "--output", "json").expect(0).jobs()[0]
		failed := s.send(c.pick(""), "--wait", "--output", "json").expect(1).jobs()[0]
		s.run("wait", "/pick").expect(1)
		s.run("wait", "/pick", "--run", first.Run[:6]).expect(0)

		test := c.step("/test", `cat "$TFMESOS_INPUT_DIR/model"`, "/pick@"+first.Run[:6]).with("tfmesos.check", "off")
		assert.Empty(t, s.send(test, "--wait", "--output", "json").expect(0).jobs()[0].Stale)
		assert.Equal(t, "first", strings.TrimSpace(s.stdout("/test")))
		for _, run := range []string{"ffffffffff", failed.Run} {
			assert.Contains(t, s.send(test.with("dependencies", []string{"/pick@" + run})).expect(2).stderr.String(), "tfmesos runs /pick")
		}
		assert.Contains(t, s.run("status", "/pick@82f0").expect(2).stderr.String(), "--run 82f0")
		assert.Contains(t, s.send(group("/g", c.step("train", "true"), c.step("test", "true", "trian"))).expect(2).stderr.String(), `did you mean "train"?`)
	})
}

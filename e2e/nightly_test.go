package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestTheNightlyExample(t *testing.T) {
	t.Parallel()
	const first, second, third = "2026-03-01", "2026-03-02", "2026-03-03"
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		n := newNightly(t, c)

		n.make("night", "DAY="+first).expect(0)
		n.assertRanExample("pipeline/pipeline.json")
		n.assertServes(first)
		assert.Regexp(t, `(?s)prepare +succeeded.*train +succeeded.*pick +succeeded.*predict +succeeded.* 20/20 .*serve +ready`,
			n.make("status").expect(0).stdout.String())
		stopAsking := n.keepAsking()

		mend := n.breakTraining()
		n.assertExits1("night", "DAY="+second)
		n.server.result("/nightly/train", client.Failed)
		n.assertServes(first)

		mend()
		n.make("night", "DAY="+third).expect(0)
		n.assertServes(third)

		n.make("rollback").expect(0)
		n.assertServes(first)

		n.resumeAndExtendATrial(second)
		n.assertServes(first)
		n.backfill(second, third)

		answers, lost := stopAsking()
		t.Logf("%d requests through the proxy, of which %d were lost", len(lost)+answers[first]+answers[third], len(lost))
		assert.Empty(t, lost)
		assert.Equal(t, 1, strings.Count(n.proxy.stdout.String(), "no instance"), "only before the first night")
		assert.Len(t, answers, 2, "only the first and the third model have answered: %v", answers)
	})
}

// nightly is a user's copy of examples/pipeline, with a server and the proxy running.
type nightly struct {
	t              *testing.T
	server         *server
	proxy          *process
	dir, listen    string
	env, variables []string
}

func newNightly(t *testing.T, c *cluster) *nightly {
	python, folders := needTensorFlow(t)
	if _, err := exec.LookPath("haproxy"); err != nil {
		if _, err := exec.LookPath("/usr/sbin/haproxy"); err != nil {
			t.Skip("no haproxy: install Debian's haproxy")
		}
	}
	n := &nightly{t: t, server: c.serve(), dir: filepath.Join(c.dir, "pipeline"), listen: "127.0.0.1:" + freePort(t)}
	require.NoError(t, os.CopyFS(n.dir, os.DirFS("../examples/pipeline")))
	// MAKEFLAGS would bring the variables of make test along.
	n.env = []string{"PATH=" + binDir + ":" + os.Getenv("PATH"), "TFMESOS_SERVER=" + n.server.api.URL(), "MAKEFLAGS=", "LC_ALL=C"}

	// In place of the example's image, the jobs get the suite's TensorFlow.
	image := ""
	if c.kind != onProcesses {
		var volumes []app
		for _, folder := range folders {
			volumes = append(volumes, app{"hostPath": folder, "containerPath": folder, "mode": "RO"})
		}
		config, err := json.Marshal(app{"volumes": volumes})
		require.NoError(t, err)
		file := filepath.Join(c.dir, "config.json")
		require.NoError(t, os.WriteFile(file, config, 0o644))
		image, n.env = plainImage, append(n.env, "TFMESOS_CONFIG="+file)
	}
	n.variables = []string{"IMAGE=" + image, "FLAGS=-e PATH=" + filepath.Dir(python) + ":/usr/bin:/bin"}

	n.proxy = n.make("proxy", "LISTEN="+n.listen)
	n.proxy.awaitOutput("leads to no instance")
	return n
}

func (n *nightly) make(args ...string) *process {
	return startIn(n.t, n.dir, n.env, slices.Concat([]string{"make"}, n.variables, args)...)
}

// assertExits1 is about the exit code of tfmesos, which make names before it exits with 2.
func (n *nightly) assertExits1(target string, variables ...string) {
	n.t.Helper()
	failed := n.make(append([]string{target}, variables...)...).expect(2)
	assert.Contains(n.t, failed.stderr.String(), ": "+target+"] Error 1\n")
}

// edit changes one of the example's files, and returns what undoes that.
func (n *nightly) edit(name, from, to string) (undo func()) {
	text := read(n.t, n.dir, name)
	require.Contains(n.t, text, from)
	write := func(text string) { require.NoError(n.t, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o644)) }
	write(strings.Replace(text, from, to, 1))
	return func() { write(text) }
}

// breakTraining makes it fail before it has spent any time on TensorFlow.
func (n *nightly) breakTraining() (mend func()) {
	return n.edit("training.py", "import tensorflow", "import tensorflo")
}

// useTwoShards saves starting tasks, once the nights have run all 20.
func (n *nightly) useTwoShards(file string) { n.edit(file, `"array": 20`, `"array": 2`) }

func (n *nightly) job(id string) client.Job {
	n.t.Helper()
	job, err := n.server.api.Job(n.t.Context(), id, client.JobOptions{})
	require.NoError(n.t, err)
	return job
}

// assertRanExample checks that each step of a job file has succeeded or, as a service, is ready.
func (n *nightly) assertRanExample(name string) {
	n.t.Helper()
	var group struct {
		ID   string
		Apps []struct{ ID string }
	}
	require.NoError(n.t, json.Unmarshal([]byte(read(n.t, "../examples", name)), &group))
	require.NotEmpty(n.t, group.Apps)
	for _, step := range group.Apps {
		if job := n.job(group.ID + "/" + step.ID); job.Service != nil {
			assert.Equal(n.t, job.Service.Instances, job.Service.Ready, job.ID)
		} else {
			assert.Equal(n.t, client.Succeeded, job.State, job.ID)
		}
	}
}

// prediction is an answer of the service.
type prediction struct {
	Y, LR float64
	Day   string
}

func predict(address string) (answer prediction, err error) {
	// Go itself would repeat a request that fails on a connection which it has used before.
	once := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: giveUp}
	res, err := once.Get("http://" + address + "/predict?x=0.5")
	if err != nil {
		return answer, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return answer, err
	}
	if res.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s: %s", res.Status, body)
	}
	err = json.Unmarshal(body, &answer)
	return answer, err
}

// instances returns the sorted addresses of a service's present definition.
func (n *nightly) instances(id string) []string {
	var addresses []string
	for _, task := range n.job(id).Tasks {
		if task.State == client.TaskRunning && !task.Outdated {
			addresses = append(addresses, task.Endpoints[0].Address)
		}
	}
	require.Len(n.t, addresses, 2)
	slices.Sort(addresses)
	return addresses
}

// assertServes waits until the proxy has caught up with the service, and asks once for each instance.
func (n *nightly) assertServes(day string) {
	n.t.Helper()
	addresses := n.instances("/nightly/serve")
	line := "leads to " + strings.Join(addresses, " ") + "\n"
	await(n.t, "the proxy's line "+line, func() bool { return strings.HasSuffix(n.proxy.stdout.String(), line) }, n.proxy.stdout.String)
	for range addresses {
		answer, err := predict(n.listen)
		require.NoError(n.t, err)
		assert.Equal(n.t, day, answer.Day)
		assert.Equal(n.t, 0.03, answer.LR, "the better rate is picked")
		assert.InDelta(n.t, 0.25, answer.Y, 0.1, "the model has learned x²")
	}
}

// keepAsking is a client of the proxy that never repeats a request. Stop returns how often each day's model has answered.
func (n *nightly) keepAsking() (stop func() (answers map[string]int, lost []error)) {
	answers, stopped := map[string]int{}, make(chan struct{})
	var lost []error
	var asking sync.WaitGroup
	asking.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-stopped:
				return
			case <-pace:
			}
			if answer, err := predict(n.listen); err != nil {
				lost = append(lost, fmt.Errorf("at %s: %w", time.Now().Format(time.StampMilli), err))
			} else {
				answers[answer.Day]++
			}
		}
	})
	stop = sync.OnceValues(func() (map[string]int, []error) {
		close(stopped)
		asking.Wait()
		return answers, lost
	})
	n.t.Cleanup(func() { stop() })
	return stop
}

// resumeAndExtendATrial works beside the real pipeline, under a prefix. It starts with the worse rate alone.
func (n *nightly) resumeAndExtendATrial(day string) {
	t, trial := n.t, []string{"PREFIX=/trial", "DAY=" + day}
	assertServes := func(rate float64) {
		t.Helper()
		answer, err := predict(n.instances("/trial/nightly/serve")[0])
		require.NoError(t, err)
		assert.Equal(t, day, answer.Day)
		assert.Equal(t, rate, answer.LR)
	}
	n.useTwoShards("pipeline.json")
	addRate, mend := n.edit("pipeline.json", "[0.03, 0.0001]", "[0.0001]"), n.breakTraining()
	n.assertExits1("night", trial...)
	prepared := n.job("/trial/nightly/prepare").Run

	mend()
	n.make(append(trial, "resume")...).expect(0)
	assertServes(0.0001)
	trained := n.job("/trial/nightly/train").Experiments[0]

	addRate()
	n.make(append(trial, "extend", "resume")...).expect(0)
	assertServes(0.03)
	assert.Equal(t, prepared, n.job("/trial/nightly/prepare").Run, "what has succeeded is kept")
	assert.Equal(t, trained.EndedAt, n.job("/trial/nightly/train").Experiments[0].EndedAt, "and so is an experiment")

	n.make(append(trial, "stop")...).expect(0)
	n.server.result("/trial/nightly/serve", client.Killed)
}

func (n *nightly) backfill(days ...string) {
	n.useTwoShards("backfill.json")
	n.make("backfill", "DAYS="+strings.Join(days, " ")).expect(0)
	n.assertRanExample("pipeline/backfill.json")
	shards := n.job("/backfill/predict").Experiments
	assert.Len(n.t, shards, 2*len(days))
	for _, shard := range shards {
		var predicted struct{ Day string }
		require.NoError(n.t, json.Unmarshal([]byte(read(n.t, shard.OutputDir, "predictions.json")), &predicted))
		assert.Equal(n.t, shard.Params["DAY"], predicted.Day, "a shard has its own day's model")
	}
}

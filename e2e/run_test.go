package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// imageFlags has run use the plain image, where the cluster has containers.
func (c *cluster) imageFlags() []string {
	if c.kind == onProcesses {
		return nil
	}
	return []string{"--image", plainImage}
}

// tensorFlowFlags returns the flags that mount the real TensorFlow, and the PATH that finds it.
func (c *cluster) tensorFlowFlags(volumeFlag string) (flags []string, path string) {
	python, folders := needTensorFlow(c.t)
	if c.kind != onProcesses {
		for _, folder := range folders {
			flags = append(flags, volumeFlag, folder+":"+folder+":ro")
		}
	}
	return flags, filepath.Dir(python) + ":/usr/bin:/bin"
}

// tfrun gives a line to a shell in which tfrun is a link to tfmesos.
func (c *cluster) tfrun(line string, env ...string) *process {
	links := c.t.TempDir()
	require.NoError(c.t, os.Symlink(filepath.Join(binDir, "tfmesos"), filepath.Join(links, "tfrun")))
	cmd := exec.Command("sh", "-c", `PATH=$0:$PATH; exec `+line, links+":"+binDir)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), env...)
	return start(c.t, cmd)
}

func (c *cluster) write(name, text string) {
	require.NoError(c.t, os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o755))
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o755))
}

func TestRunNeedsNoFileAndKeepsItsWords(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		c.write("code/My Script.sh", `printf '<%s>' "$@" "$A" "$PASSED" "$PYTHONUNBUFFERED" "$MARATHON_APP_RESOURCE_MEM"; exit 3`)
		words := []string{"two words", "", "$HOME", `'"\`, "*", "--gpus", "--", "{task_index}", "é\n;"}
		run := tfmesos(t, c.dir, []string{"PASSED=on"}, slices.Concat([]string{"run", "--output", "json"}, c.flags, c.imageFlags(),
			[]string{"--gpus", "2", "-e", "A=b,c=d", "-e", "PASSED", "--upload", "code", "--", "sh", "My Script.sh"}, words)...)
		job := run.expect(1).jobs()[0]
		assert.Regexp(t, `^/script-\w{5}$`, job.ID)
		assert.Equal(t, new(3), job.Tasks[0].ExitCode)
		assert.Len(t, job.Tasks[0].GPUs, 2)
		assert.Equal(t, "<"+strings.Join(words, "><")+"><b,c=d><on><1><4096.0>", read(t, job.OutputDir, "tfmesos", "worker-0.1.stdout"))
	})
}

func TestRunMakesAGangOnAServer(t *testing.T) {
	onTwoAgents(t, []string{onDocker}, func(t *testing.T, c *cluster) {
		c.write("data/word", "mounted")
		run := c.serve().run("run", "--image", plainImage, "--id", "gang", "--workers", "2", "--ps", "1", "--gpus", "1",
			"--mem", "1g", "-v", "data:/data:ro", "--",
			"sh", "-c", `echo "$0 $(cat /data/word) ${NV_GPU:+with a GPU}"; touch "$TFMESOS_OUTPUT_DIR/$0"; `+
				`until [ -e "$TFMESOS_OUTPUT_DIR/ps0" ]; do sleep 0.05; done`, "{job_name}{task_index}")
		assert.Subset(t, strings.Split(run.expect(0).stdout.String(), "\n"), []string{
			"[worker:0] worker0 mounted with a GPU", "[worker:1] worker1 mounted with a GPU", "[ps:0] ps0 mounted ", "/gang succeeded",
		})
	})
}

// replicaScript is between-graph replication as TensorFlow 1 did it: it takes the
// cluster from its arguments, and its parameter server never exits.
const replicaScript = `
import argparse, time
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
parser = argparse.ArgumentParser()
for name in "ps_hosts", "worker_hosts", "job_name", "worker_index":
    parser.add_argument("--" + name)
args = parser.parse_args()
index = int(args.worker_index)
cluster = tf.train.ClusterSpec({"ps": args.ps_hosts.split(","), "worker": args.worker_hosts.split(",")})
server = tf.train.Server(cluster, job_name=args.job_name, task_index=index)
if args.job_name == "ps":
    server.join()

with tf.device("/job:ps/task:0"):
    total = tf.Variable(0, name="total")
add, ready = total.assign_add(index + 1, use_locking=True), tf.is_variable_initialized(total)
config = tf.ConfigProto(device_filters=["/job:ps", "/job:worker/task:%d" % index])
with tf.Session(server.target, config=config) as session:
    if index == 0:
        session.run(total.initializer)
    while not session.run(ready):
        time.sleep(0.05)
    session.run(add)
    while session.run(total) < 3:
        time.sleep(0.05)
    print("the total is", session.run(total))
`

func TestADoubanCommandLineRunsUnchanged(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		c.write("replica.py", replicaScript)
		marker := rand.Text()
		volumes, path := c.tensorFlowFlags("-V")
		// The line's python must be the suite's. That is all the embedded cluster is told.
		env, python := []string{"PATH=" + path}, "python"
		if c.kind == onMesos {
			env = []string{"MESOS_MASTER=" + c.mesos.master.address, "DOCKER_IMAGE=" + plainImage}
			volumes, python = append(volumes, "-V", c.dir+":"+c.dir), filepath.Join(filepath.SplitList(path)[0], python)
		}
		run := c.tfrun(fmt.Sprintf("tfrun -w 2 -s 1 %s -- MARKER=%s %s replica.py "+
			"--ps_hosts {ps_hosts} --worker_hosts {worker_hosts} --job_name {job_name} --worker_index {task_index}",
			strings.Join(volumes, " "), marker, python), env...)
		assert.Subset(t, strings.Split(run.expect(0).stdout.String(), "\n"), []string{"[worker:0] the total is 3", "[worker:1] the total is 3"})
		assert.Regexp(t, `(?m)^\[ps:0\] `, run.stderr.String())
		assert.Empty(t, processesWithEnv("MARKER="+marker))
	})
}

func TestTfrunRunsItsExtraConfigAndShowsTheChosenWorkers(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		c.write("extra.json", `{"initializer": "echo before", "finalizer": "echo after"}`)
		run := c.tfrun("tfrun -w2 -s 0 -Gw 0 -Mw=512 -n old -e extra.json --worker-logs 1 " + strings.Join(c.flags, " ") +
			` echo '$PWD' '${{TFMESOS_DISTRIBUTED}}' {task_index} '|' tr 1 X`)
		said := run.expect(0).stdout.String()
		assert.Contains(t, said, "[worker:1] before\n[worker:1] "+strings.ReplaceAll(c.dir, "1", "X")+" X X\n[worker:1] after\n")
		assert.NotContains(t, said, "[worker:0]")
		kept, err := filepath.Glob(filepath.Join(c.dir, "tfmesos-output", "*", "tfmesos", "worker-0.1.stdout"))
		require.NoError(t, err)
		require.Len(t, kept, 1)
		assert.Contains(t, read(t, kept[0]), "X 0\nafter\n")

		said = c.tfrun("tfrun -w 1 -s 0 -e extra.json " + strings.Join(c.flags, " ") + " exit 7").expect(1).stdout.String()
		assert.Contains(t, said, "[worker:0] before\n[worker:0] after\n")
		assert.Regexp(t, `failed: .*\b7\b`, said)
	})
}

// clientScript places one graph across the servers.
const clientScript = `
import sys
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
with tf.device("/job:ps/task:0"):
    stored = tf.Variable(40)
with tf.device("/job:worker/task:1"):
    answer = stored + 2
for target in sys.argv[1:]:
    with tf.Session(target) as session:
        session.run(stored.initializer)
        print(session.run(answer))
`

func computeOnPrintedTargets(t *testing.T, servers *process) {
	python, _ := needTensorFlow(t)
	args := []string{"-c", clientScript}
	for _, name := range []string{"/job:worker/task:0", "/job:worker/task:1", "/job:ps/task:0"} {
		args = append(args, servers.awaitOutput(`(?m)\] ` + name + ` (grpc://\S+)$`)[1])
	}
	assert.Equal(t, "42\n42\n42\n", start(t, exec.Command(python, args...)).expect(0).stdout.String())
}

func TestAClientComputesOnBareServersUntilCtrlC(t *testing.T) {
	onTwoAgents(t, processesAndMesos, func(t *testing.T, c *cluster) {
		marker := rand.Text()
		volumes, path := c.tensorFlowFlags("-v")
		s := c.serve()
		run := s.run(slices.Concat([]string{"run", "--servers", "--workers", "2", "--ps", "1", "--output", "json",
			"-e", "PATH=" + path, "-e", "MARKER=" + marker}, volumes, c.imageFlags())...)
		computeOnPrintedTargets(t, run)
		run.pressCtrlC()
		assert.Equal(t, client.Killed, run.expect(1).jobs()[0].State)
		s.assertNothingLeft(marker)
	})
}

func TestTheServersExample(t *testing.T) {
	onTwoAgents(t, []string{onProcesses}, func(t *testing.T, c *cluster) {
		example, _ := c.gangExample("servers", rand.Text())
		computeOnPrintedTargets(t, c.submitAlone(example.with("tfmesos.check", "off")))
	})
}

// There is no TensorFlow 1 to test with, so a module with its two names stands in.
func TestBareServersStartOnPython2(t *testing.T) {
	python := os.Getenv("TFMESOS_TEST_PYTHON2")
	if python == "" {
		t.Skip("no Python 2.7: set TFMESOS_TEST_PYTHON2")
	}
	c := &cluster{t: t, dir: scratch(t)}
	c.write("tensorflow.py", `
class train:
    ClusterSpec = dict
    class Server:
        def __init__(self, cluster, job_name, task_index):
            self.address = cluster[job_name][task_index]
        def join(self):
            print(repr(self.address))
`)
	require.NoError(t, os.Symlink(python, filepath.Join(c.dir, "python")))
	var file struct{ Cmd string }
	require.NoError(t, json.Unmarshal([]byte(c.run("run", "--servers", "--dry-run").expect(0).stdout.String()), &file))
	cmd := exec.Command("/bin/sh", "-c", file.Cmd)
	cmd.Dir, cmd.Env = c.dir, []string{
		"PATH=" + c.dir + ":/usr/bin", `TF_CONFIG={"cluster": {"ps": ["a:1", "b:2"]}, "task": {"type": "ps", "index": 1}}`,
	}
	assert.Equal(t, "/job:ps/task:1 grpc://b:2\n'b:2'\n", start(t, cmd).expect(0).stdout.String())
}

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// The kinds of cluster. Each is the last element of a subtest's name.
const (
	onProcesses = "process"
	onDocker    = "docker"
	onMesos     = "mesos"
)

var (
	everywhere   = []string{onProcesses, onDocker, onMesos}
	inContainers = []string{onDocker, onMesos}
)

// agentGPUs describes the one agent of a cluster.
type agentGPUs struct {
	count  int
	scalar bool
}

// cluster is where one test runs.
type cluster struct {
	t    testing.TB
	kind string
	// dir is the user's working folder.
	dir string
	// flags tell serve and submit about the cluster.
	flags []string
	// gpuDir holds the agent's simulated GPUs; on the embedded cluster, once serve has started.
	gpuDir string
	mesos  *mesos // nil on the embedded cluster
}

func on(t *testing.T, kinds []string, gpus agentGPUs, test func(t *testing.T, c *cluster)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, newCluster(t, kind, gpus)) })
	}
}

func newCluster(t testing.TB, kind string, gpus agentGPUs) *cluster {
	if kind == onMesos {
		c := newMesosCluster(t)
		c.addSimulatedAgent("localhost", gpus)
		return c
	}
	if kind == onDocker {
		needDocker(t)
	}
	c := &cluster{t: t, kind: kind, dir: scratch(t)}
	c.gpuDir = filepath.Join(c.dir, "tfmesos-data", "simulated", "1")
	c.flags = []string{
		"--containerizer", kind, "--agent-cpus", "8", "--agent-mem", "8192",
		"--simulate-gpus", fmt.Sprint(gpus.count), "--scalar-gpus=" + fmt.Sprint(gpus.scalar),
	}
	return c
}

// newMesosCluster returns a cluster with no agent yet.
func newMesosCluster(t testing.TB, masterFlags ...string) *cluster {
	m := startMesos(t, masterFlags...)
	return m.cluster(m.master.address)
}

// simulatedGPUs is what tfmesos simulate-gpus prints.
type simulatedGPUs struct {
	Resources, Attributes string
	GPUs                  []string
}

func (c *cluster) simulate(hostname string, count int) simulatedGPUs {
	c.gpuDir = filepath.Join(c.dir, "gpus-"+hostname)
	var made simulatedGPUs
	c.run("simulate-gpus", c.gpuDir, "--count", fmt.Sprint(count), "--output", "json").expect(0).decode(&made)
	return made
}

func (c *cluster) addSimulatedAgent(hostname string, gpus agentGPUs) {
	if gpus.count == 0 {
		c.mesos.addAgent(hostname, "cpus:8;mem:8192", "")
		return
	}
	made := c.simulate(hostname, gpus.count)
	if gpus.scalar {
		made.Resources = fmt.Sprintf("gpus:%d", gpus.count)
	}
	c.mesos.addAgent(hostname, "cpus:8;mem:8192;"+made.Resources, made.Attributes)
}

func (c *cluster) run(args ...string) *process { return tfmesos(c.t, c.dir, nil, args...) }

// submitAlone starts a submit that is its own framework.
func (c *cluster) submitAlone(apps ...app) *process {
	return c.run(slices.Concat([]string{"submit", "--output", "json"}, c.flags, c.files(apps...))...)
}

// app is a job file.
type app map[string]any

// app returns a small job, in the plain image where the cluster has containers.
func (c *cluster) app(id, cmd string, gpus int) app {
	a := app{"id": id, "cmd": cmd, "cpus": 0.5, "mem": 1024, "gpus": gpus, "env": app{}, "tfmesos": app{}}
	if c.kind != onProcesses {
		a["container"] = app{"type": "DOCKER", "docker": app{"image": plainImage}}
	}
	return a
}

// with sets the field at a dotted path. A nil value removes it.
func (a app) with(path string, value any) app {
	a = maps.Clone(a)
	switch key, rest, nested := strings.Cut(path, "."); {
	case nested:
		a[key] = a[key].(app).with(rest, value)
	case value == nil:
		delete(a, key)
	default:
		a[key] = value
	}
	return a
}

// withTensorFlow puts the real TensorFlow on the job's PATH.
func (a app) withTensorFlow(t testing.TB) app {
	python, folders := needTensorFlow(t)
	if a["container"] != nil {
		var volumes []app
		for _, folder := range folders {
			volumes = append(volumes, app{"hostPath": folder, "containerPath": folder, "mode": "RO"})
		}
		a = a.with("container.volumes", volumes)
	}
	return a.with("env.PATH", filepath.Dir(python)+":/usr/bin:/bin")
}

func (c *cluster) files(apps ...app) []string {
	var names []string
	for _, a := range apps {
		data, err := json.MarshalIndent(a, "", "  ")
		require.NoError(c.t, err)
		name := strings.ReplaceAll(strings.Trim(a["id"].(string), "/"), "/", "-") + ".json"
		require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), data, 0o644))
		names = append(names, name)
	}
	return names
}

// untilReleased is a command that counts its starts in the output folder, and runs until release.
const untilReleased = `echo start >> "$TFMESOS_RUN_OUTPUT_DIR/starts"; echo waiting; ` +
	`until [ -e "$TFMESOS_RUN_OUTPUT_DIR/go" ]; do sleep 0.05; done; echo released; touch "$TFMESOS_RUN_OUTPUT_DIR/done"`

func release(t testing.TB, outputDirs ...string) {
	for _, dir := range outputDirs {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o644))
	}
}

func awaitFile(t testing.TB, path ...string) {
	t.Helper()
	await(t, filepath.Join(path...), func() bool {
		_, err := os.Stat(filepath.Join(path...))
		return err == nil
	})
}

// server is a running tfmesos serve.
type server struct {
	*process
	cluster *cluster
	args    []string
	api     *client.Client
}

func (c *cluster) serve(flags ...string) *server {
	s := &server{cluster: c, args: slices.Concat([]string{"serve", "--listen", "127.0.0.1:" + freePort(c.t)}, c.flags, flags)}
	s.restart()
	return s
}

// restart starts the server on the same address and data.
func (s *server) restart() {
	s.process = s.cluster.run(s.args...)
	var err error
	s.api, err = client.New(s.awaitOutput(`listening on (http://[\d.:]+)`)[1])
	require.NoError(s.t, err)
}

// run starts a command that talks to the server.
func (s *server) run(args ...string) *process {
	return tfmesos(s.t, s.cluster.dir, []string{"TFMESOS_SERVER=" + s.api.URL()}, args...)
}

func (s *server) submit(apps ...app) []client.Job {
	s.t.Helper()
	return s.run(append([]string{"submit", "--output", "json"}, s.cluster.files(apps...)...)...).expect(0).jobs()
}

// result waits for a job to end in the state.
func (s *server) result(id string, state client.JobState) client.Job {
	s.t.Helper()
	code := 1
	if state == client.Succeeded {
		code = 0
	}
	job := s.run("wait", id, "--output", "json").expect(code).jobs()[0]
	require.Equal(s.t, state, job.State, job.Reason)
	return job
}

func (s *server) awaitJob(id, what string, holds func(client.Job) bool) client.Job {
	s.t.Helper()
	var job client.Job
	await(s.t, id+" "+what, func() bool {
		var err error
		job, err = s.api.Job(context.Background(), id, client.JobOptions{})
		require.NoError(s.t, err)
		return holds(job) || job.State.Ended()
	}, func() string { return fmt.Sprintf("%+v", job) })
	require.True(s.t, holds(job), "%s ended before it came %s: %+v", id, what, job)
	return job
}

func (s *server) awaitRunning(id string) client.Job {
	s.t.Helper()
	return s.awaitJob(id, "to run", func(job client.Job) bool { return job.Tasks[0].State == client.TaskRunning })
}

func (s *server) awaitReason(id, text string) client.Job {
	s.t.Helper()
	return s.awaitJob(id, "to say "+text, func(job client.Job) bool { return strings.Contains(job.Reason, text) })
}

func (s *server) stdout(id string) string {
	s.t.Helper()
	return s.run("logs", id).expect(0).stdout.String()
}

// holders maps each GPU that is not free to its job.
func (s *server) holders() map[string]string {
	s.t.Helper()
	var list client.GPUList
	s.run("gpus", "--output", "json").expect(0).decode(&list)
	holders := map[string]string{}
	for _, agent := range list.Agents {
		for _, gpu := range agent.GPUs {
			if gpu.State != client.GPUFree {
				holders[gpu.ID] = gpu.Job
			}
		}
	}
	return holders
}

func gpusSeen(task client.Task) []string {
	names := []string{}
	for _, device := range task.Report.Devices {
		if device.Type == "GPU" {
			names = append(names, device.Name)
		}
	}
	return names
}

package embedded

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
)

func docker(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("docker", args...).Output()
	require.NoError(t, err, "docker %v", args)
	return strings.TrimSpace(string(out))
}

// emptyImage imports an image with no files, or skips the test if there is no engine.
func emptyImage(t *testing.T) string {
	t.Helper()
	if err := container.CheckEngine(t.Context()); err != nil {
		t.Skipf("needs Docker: %v", err)
	}
	var layer bytes.Buffer
	require.NoError(t, tar.NewWriter(&layer).Close())
	image := "embedded-test-" + uuid.NewString()
	cmd := exec.Command("docker", "import", "--change", `ENTRYPOINT ["program"]`, "--message", image, "-", image)
	cmd.Stdin = &layer
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() { docker(t, "rmi", image) })
	return image
}

// dockerTask runs the fake executor as the container's init, with the host's
// shell and libraries.
func dockerTask(offer mesos.Offer, image, id string, script ...string) mesos.TaskInfo {
	task := newTask(offer, id, script...)
	task.Executor.Command.Value, task.Executor.Command.Arguments = nil, []string{"argument"}
	task.Executor.ShutdownGracePeriod = &mesos.DurationInfo{Nanoseconds: 1e7}
	volumes := []mesos.Volume{{HostPath: new("executor"), ContainerPath: "/sbin/docker-init", Mode: mesos.RO.Enum()}}
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(dir); err == nil {
			volumes = append(volumes, mesos.Volume{HostPath: &dir, ContainerPath: dir, Mode: mesos.RO.Enum()})
		}
	}
	task.Executor.Container = &mesos.ContainerInfo{
		Type: mesos.ContainerInfo_DOCKER.Enum(), Volumes: volumes,
		Docker: &mesos.ContainerInfo_DockerInfo{Image: image, Parameters: []mesos.Parameter{{Key: "init", Value: "true"}}},
	}
	return task
}

func containersOf(t *testing.T, image string) []string {
	t.Helper()
	return strings.Fields(docker(t, "ps", "--all", "--quiet", "--no-trunc", "--filter", "ancestor="+image))
}

func TestDockerExecutor(t *testing.T) {
	image := emptyImage(t)
	c := startCluster(t, Config{Docker: true}, quiet)
	s := subscribe(t, c, frameworkInfo())
	offer := s.offer()

	task := dockerTask(offer, image, "with:colon",
		`sh echo $PPID $MESOS_SANDBOX $(tr '\0' ' ' </proc/1/cmdline); echo kept >$MESOS_SANDBOX/file`, "say $MESOS_CONTAINER_NAME")
	s.launch(offer, task)
	assert.Equal(t, "1 /mnt/mesos/sandbox /sbin/docker-init -- program argument", s.message())
	assert.Equal(t, "1126 host", docker(t, "inspect", "--format", "{{.HostConfig.CpuShares}} {{.HostConfig.NetworkMode}}", s.message()))
	s.tell(task, "exit 125")
	status := s.update(mesos.TASK_FAILED)
	assert.Equal(t, mesos.REASON_EXECUTOR_TERMINATED, status.GetReason())
	assert.Equal(t, "Container terminated", status.GetMessage())
	assert.EqualValues(t, -1, s.next(scheduler.Event_FAILURE).Failure.GetStatus())
	assert.Equal(t, "kept\n", sandboxFile(t, offer, "with:colon", "file"))
	assert.Empty(t, containersOf(t, image))

	s.launch(s.reviveOffer(), dockerTask(offer, image, "a", "stubborn", "say up"), dockerTask(offer, image, "b", "stubborn", "say up"))
	s.message()
	s.message()
	s.call(calls.Shutdown("a", offer.AgentID.Value))
	assert.Equal(t, "Container killed", s.update(mesos.TASK_FAILED).GetMessage())
	assert.Len(t, containersOf(t, image), 1)

	s.launch(s.reviveOffer(), dockerTask(offer, image, "starting"))
	require.NoError(t, c.Close())
	assert.Empty(t, containersOf(t, image))
}

func TestDockerFailedLaunches(t *testing.T) {
	image := emptyImage(t)
	s := subscribe(t, startCluster(t, Config{Docker: true}, quiet), frameworkInfo())
	offer := s.offer()

	task := dockerTask(offer, image, "runtime")
	info := task.Executor.Container.Docker
	info.Parameters = append(info.Parameters, mesos.Parameter{Key: "runtime", Value: "embedded-test-none"})
	s.launch(offer, task)
	status := s.update(mesos.TASK_FAILED)
	assert.Equal(t, mesos.REASON_CONTAINER_LAUNCH_FAILED, status.GetReason())
	assert.Equal(t, "Failed to launch container: Container exited with status 125", status.GetMessage())
	assert.Contains(t, sandboxFile(t, offer, "runtime", "stderr"), "embedded-test-none")

	s.launch(s.reviveOffer(), dockerTask(offer, "127.0.0.1:1/none", "missing"))
	status = s.update(mesos.TASK_FAILED)
	assert.Equal(t, mesos.REASON_CONTAINER_LAUNCH_FAILED, status.GetReason())
	assert.Contains(t, status.GetMessage(), "Failed to run 'docker pull 127.0.0.1:1/none:latest': exited with status 1; stderr='")

	local := "127.0.0.1:1/" + image
	docker(t, "tag", image, local)
	t.Cleanup(func() { docker(t, "rmi", local) })
	task = dockerTask(offer, local, "forced")
	task.Executor.Container.Docker.ForcePullImage = new(true)
	s.launch(s.reviveOffer(), task)
	assert.Contains(t, s.update(mesos.TASK_FAILED).GetMessage(), "Failed to run 'docker pull")
	assert.Empty(t, containersOf(t, image))
}

func TestStartRemovesOnlyItsOwnLeftovers(t *testing.T) {
	image := emptyImage(t)
	leftover := func(path string) string {
		dir := must(openWorkDir(path))
		require.NoError(t, dir.close())
		return docker(t, "create", "--net", "host", "--label", container.ClusterLabel+"="+dir.label(), image)
	}
	own, copied := t.TempDir(), t.TempDir()
	leftover(own)
	require.NoError(t, os.CopyFS(copied, os.DirFS(own)))
	foreign := leftover(copied)
	t.Cleanup(func() { docker(t, "rm", foreign) })

	startCluster(t, Config{WorkDir: own, Docker: true}, quiet)
	assert.Equal(t, []string{foreign}, containersOf(t, image))
}

func TestWithoutAnEngine(t *testing.T) {
	if _, err := exec.LookPath("docker"); err == nil {
		t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none")
		t.Setenv("DOCKER_CONTEXT", "")
		require.ErrorContains(t, container.CheckEngine(t.Context()), "start it")
	}
	t.Setenv("PATH", t.TempDir())
	_, err := Start(Config{Log: silent, WorkDir: t.TempDir(), Docker: true})
	require.ErrorContains(t, err, "install Docker")
}

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

const declaredIsolator = "gpu_runtime:mesos"

func onIsolator(t *testing.T, attributes string, flags map[string]string, test func(t *testing.T, h *isolatorHost)) {
	t.Run(onMesos, func(t *testing.T) { test(t, newIsolatorHost(t, attributes, flags)) })
}

func TestTheIsolatorChoosesTheGPUs(t *testing.T) {
	onIsolator(t, declaredIsolator, nil, func(t *testing.T, h *isolatorHost) {
		job := func(id string, gpus int) app {
			return h.app(id, printGPUVariables+"ls /usr/local/nvidia/lib64; "+untilReleased, gpus).withTensorFlow(t)
		}
		s := h.serve()
		s.submit(job("/a", 2), job("/b", 2).with("container.type", "DOCKER"), job("/cpu", 0))
		a, b, cpu := s.awaitRunning("/a"), s.awaitRunning("/b"), s.awaitRunning("/cpu")

		assert.Empty(t, h.mesos.containers("--all"), "Docker has no part in it")
		assert.ElementsMatch(t, h.uuids, slices.Concat(a.Tasks[0].GPUs, b.Tasks[0].GPUs))
		for _, task := range []client.Task{a.Tasks[0], b.Tasks[0]} {
			assert.True(t, task.Simulated)
			assert.Equal(t, "tensorflow", task.Report.Source)
			assert.Equal(t, []string{"/device:GPU:0", "/device:GPU:1"}, gpusSeen(task))
			assert.ElementsMatch(t, task.GPUs, h.granted(task.ID))
		}
		assert.Equal(t, "tensorflow", cpu.Tasks[0].Report.Source)
		assert.Empty(t, gpusSeen(cpu.Tasks[0]))
		assert.Empty(t, cpu.Tasks[0].Report.Nodes)

		s.submit(h.app("/late", "true", 2).with("tfmesos.check", "off"))
		s.awaitReason("/late", " in use.")
		release(t, b.OutputDir)
		assert.ElementsMatch(t, b.Tasks[0].GPUs, s.result("/late", client.Succeeded).Tasks[0].GPUs, "the only ones free")

		release(t, a.OutputDir, cpu.OutputDir)
		for _, job := range []client.Job{a, b, cpu} {
			s.result(job.ID, client.Succeeded)
			assert.NotContains(t, s.run("logs", job.ID).expect(0).stderr.String(), "rootfs", "Mesos's own lines are left out")
			ids := strings.Join(job.Tasks[0].GPUs, ",")
			assert.Equal(t, fmt.Sprintf("[%s] [%s]\nlibnvidia-ml.so.1\nwaiting\nreleased\n", ids, ids), s.stdout(job.ID))
		}
		assert.Empty(t, s.holders())
	})
}

func TestTheIsolatorIsDiscovered(t *testing.T) {
	onIsolator(t, "", nil, func(t *testing.T, h *isolatorHost) {
		s := h.serve()
		inDocker := func(id string, gpus int) app {
			return h.app(id, "true", gpus).with("container.type", "DOCKER").
				with("container.docker", app{"image": plainImage, "parameters": []app{{"key": "label", "value": "a=b"}}})
		}
		s.submit(inDocker("/parameter", 1), h.app("/entrypoint", "", 1).with("cmd", nil), inDocker("/cpu", 0),
			h.app("/image", untilReleased, 3), h.app("/host", untilReleased, 1).with("container", nil))

		image, host := s.awaitRunning("/image"), s.awaitRunning("/host")
		assert.ElementsMatch(t, h.uuids, slices.Concat(image.Tasks[0].GPUs, host.Tasks[0].GPUs))
		assert.ElementsMatch(t, host.Tasks[0].GPUs, h.granted(host.Tasks[0].ID))
		release(t, image.OutputDir, host.OutputDir)
		for _, id := range []string{"/image", "/host", "/cpu"} {
			s.result(id, client.Succeeded)
		}
		assert.Equal(t, client.Queued, s.awaitReason("/parameter", "Docker parameter").State)
		assert.Equal(t, client.Queued, s.awaitReason("/entrypoint", "give the job a cmd").State)
		assert.Len(t, h.mesos.containers("--all"), 1, "Docker runs only the job with no GPU")
	})
}

func TestTheIsolatorsGPUsAreNotAlsoHandedOutAsASet(t *testing.T) {
	onIsolator(t, "", map[string]string{"resources": "cpus:8;mem:8192;gpu_ids:{0,1,2,3}"}, func(t *testing.T, h *isolatorHost) {
		s := h.serve()
		s.submit(h.cluster.app("/all", untilReleased, isolatedGPUs), h.cluster.app("/more", "true", 1))
		all := s.awaitRunning("/all")
		assert.ElementsMatch(t, h.uuids, h.granted(all.Tasks[0].ID))
		assert.Equal(t, client.Queued, s.awaitReason("/more", " in use.").State)

		release(t, all.OutputDir)
		s.result("/more", client.Succeeded)
		assert.Empty(t, h.mesos.containers("--all"))
	})
}

func TestTypeMesosRunsThroughDockerElsewhere(t *testing.T) {
	on(t, []string{onMesos}, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		task := c.submitAlone(c.app("/job", "true", 2).with("container.type", "MESOS")).expect(0).jobs()[0].Tasks[0]
		assert.Len(t, task.Report.Nodes, 2)
		assert.Len(t, c.mesos.containers("--all"), 1)
	})
}

func TestIsolatedGPUsOutliveAnAgentRestart(t *testing.T) {
	onIsolator(t, declaredIsolator, nil, func(t *testing.T, h *isolatorHost) {
		s := h.serve()
		s.submit(h.app("/first", untilReleased, 2))
		first := s.awaitRunning("/first")

		h.agent.stop(syscall.SIGKILL)
		h.agent.restart()
		h.agent.awaitOutput("Re-registered with master")
		s.submit(h.app("/second", "true", 2))
		assert.ElementsMatch(t, h.uuids, slices.Concat(first.Tasks[0].GPUs, s.result("/second", client.Succeeded).Tasks[0].GPUs))

		release(t, first.OutputDir)
		assert.Empty(t, s.result("/first", client.Succeeded).Tasks[0].Earlier)
		assert.Equal(t, "start\n", read(t, first.OutputDir, "starts"))
	})
}

func TestAJobsSettingsUnderMesosContainerizer(t *testing.T) {
	flags := map[string]string{"isolation": gpuIsolation + ",posix/rlimits", "sandbox_directory": "/elsewhere"}
	onIsolator(t, declaredIsolator, flags, func(t *testing.T, h *isolatorHost) {
		data := scratch(t)
		require.NoError(t, os.Chmod(data, 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(data, "file"), []byte("data\n"), 0o644))
		jobs := map[string]struct {
			app  app
			want string
		}{
			"/args":    {h.app("", "", 1).with("cmd", nil).with("args", []string{"echo", "$HOME", "a  b"}), "$HOME a  b\n"},
			"/workdir": {h.app("", "pwd; id -u", 1), "/etc\n0\n"},
			"/plain":   {h.app("", "pwd; ls /usr/local/nvidia || echo no driver", 0).with("container.docker.image", plainImage), "/elsewhere\nno driver\n"},
			"/user":    {h.app("", `id -u; touch "$TFMESOS_OUTPUT_DIR/file"`, 1).with("user", "nobody"), "65534\n"},
			"/volumes": {h.app("", "cat /in/file; touch /out/new; touch /in/new || echo read-only", 0).with("container.volumes", []app{
				{"hostPath": data, "containerPath": "/in", "mode": "RO"}, {"hostPath": data, "containerPath": "/out", "mode": "RW"},
			}), "data\nread-only\n"},
			"/limits": {h.app("", "ulimit -Sn; ulimit -Hn; ulimit -Ss; ulimit -Sc; dd if=/dev/zero of=/dev/shm/f bs=1M count=100", 0).
				with("tfmesos.ulimits", app{"nofile": app{"soft": 300, "hard": 400}, "stack": app{"soft": 64 << 20, "hard": -1}, "core": -1}),
				"300\n400\n65536\nunlimited\n"},
		}
		s := h.serve()
		for id, job := range jobs {
			s.submit(job.app.with("id", id))
		}
		for id, job := range jobs {
			s.result(id, client.Succeeded)
			assert.Equal(t, job.want, s.stdout(id), id)
		}
		assert.FileExists(t, filepath.Join(data, "new"))
		assert.NotContains(t, s.stderr.String(), "posix/rlimits")

		// No process may have unlimited files.
		s.submit(h.app("/too-much", "true", 0).with("tfmesos.ulimits", app{"nofile": -1}))
		assert.Contains(t, s.result("/too-much", client.Failed).Tasks[0].Reason, "lower the job's ulimits")
	})
}

func explained(t *testing.T, s *server, job app, cause string, words ...string) {
	t.Helper()
	task := s.result(s.submit(job)[0].ID, client.Failed).Tasks[0]
	assert.Equal(t, cause, task.Cause, task.Reason)
	for _, word := range words {
		assert.Contains(t, task.Reason, word)
	}
}

func TestMesosContainerizerPullsWithTheAgentsLogin(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		mesosProgram(t, "mesos-agent")
		if _, err := exec.LookPath("docker-registry"); err != nil {
			t.Skip("no registry: install docker-registry, and apache2-utils for htpasswd")
		}
		needDocker(t)
		dir, port := scratch(t), freePort(t)
		address := "127.0.0.1:" + port
		for name, text := range map[string]string{
			"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("ada:secret"))),
			"registry.yml": fmt.Sprintf(`{version: 0.1, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}, auth: {htpasswd: {realm: test, path: %q}}}`,
				address, dir+"/blobs", dir+"/htpasswd"),
		} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		mustRun(t, "htpasswd", "-cbB", dir+"/htpasswd", "ada", "secret")
		start(t, exec.Command("docker-registry", "serve", dir+"/registry.yml")).awaitOutput("listening on")
		pushImage(t, "http://ada:secret@"+address+"/v2/private", "1")

		h := newIsolatorHost(t, declaredIsolator, map[string]string{"docker_registry": "http://" + address, "docker_config": dir + "/config.json"})
		s := h.serve()
		in := func(id, image string) app { return h.app(id, "true", 1).with("container.docker.image", image) }
		s.submit(in("/private", address+"/private:1"))
		assert.Len(t, s.result("/private", client.Succeeded).Tasks[0].GPUs, 1)
		explained(t, s, in("/absent", address+"/private:2"), "image-not-pulled", "404", "check its name")
		explained(t, s, in("/no-login", "localhost:"+port+"/private:1"), "image-not-pulled", "401", "--docker_config")
	})
}

func TestFaultsOfMesosContainerizerAreExplained(t *testing.T) {
	t.Run("job", func(t *testing.T) {
		onIsolator(t, declaredIsolator, nil, func(t *testing.T, h *isolatorHost) {
			s := h.serve()
			explained(t, s, h.app("/image", "true", 1).with("container.docker.image", imageName("absent")),
				"image-not-pulled", imageName("absent"), "--docker_registry")
			explained(t, s, h.app("/volume", "true", 1).with("container.volumes", []app{{"hostPath": h.dir + "/absent", "containerPath": "/data", "mode": "RO"}}),
				"launch-failed", h.dir+"/absent", "--host_path_volume_force_creation")
			explained(t, s, h.app("/user", "true", 1).with("user", "no-such-user"), "launch-failed", "no-such-user", "account on the agent")

			s.submit(h.app("/ulimits", "true", 0).with("tfmesos.ulimits", app{"nofile": -1}))
			s.awaitOutput("/ulimits runs on localhost without its ulimits: add posix/rlimits")
		})
	})
	t.Run("no-image-provider", func(t *testing.T) {
		onIsolator(t, declaredIsolator, map[string]string{"image_providers": ""}, func(t *testing.T, h *isolatorHost) {
			explained(t, h.serve(), h.app("/job", "true", 1), "launch-failed", "--image_providers=docker")
		})
	})
	t.Run("no-isolator", func(t *testing.T) {
		// With NVML and the Docker containerizer, such an agent would not even start.
		flags := map[string]string{"containerizers": "mesos", "isolation": "filesystem/linux,docker/runtime,cgroups/pids", "resources": "cpus:8;mem:8192;gpus:4"}
		onIsolator(t, declaredIsolator, flags, func(t *testing.T, h *isolatorHost) {
			s := h.serve()
			explained(t, s, h.app("/image", "true", 1), "no-device-node", "gpu/nvidia")
			explained(t, s, h.app("/host", "true", 1).with("container", nil), "extra-gpu", "gpu/nvidia")
		})
	})
}

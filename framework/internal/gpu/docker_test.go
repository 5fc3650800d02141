package gpu

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func docker(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("docker %s: %w: %s", args[0], err, stderr.String())
	}
	return strings.TrimSpace(string(out)), err
}

// launch gives Docker an Access in the form in which Mesos does.
func launch(t *testing.T, verb, image string, a Access, command string) (name, output string, err error) {
	name = "gpu-test-" + uuid.NewString()
	args := []string{verb, "--net", "host", "--name", name}
	for key, value := range a.Env {
		args = append(args, "-e", key+"="+value)
	}
	for _, v := range a.Volumes {
		require.True(t, v.ReadOnly)
		args = append(args, "-v", v.HostPath+":"+v.ContainerPath+":ro")
	}
	t.Cleanup(func() { _, _ = docker("rm", "--force", name) })
	output, err = docker(slices.Concat(args, flags(a), []string{image, "sh", "-c", command})...)
	return name, output, err
}

type inspection struct {
	Config     struct{ Env []string }
	HostConfig struct {
		Privileged     bool
		Runtime        string
		DeviceRequests []struct {
			Driver    string
			Count     int
			DeviceIDs []string
		}
	}
}

func inspect(t *testing.T, name string) inspection {
	t.Helper()
	out, err := docker("inspect", "--format", "{{json .}}", name)
	require.NoError(t, err)
	var found inspection
	require.NoError(t, json.Unmarshal([]byte(out), &found))
	assert.False(t, found.HostConfig.Privileged)
	return found
}

func TestDockerTakesEachRuntimesParameters(t *testing.T) {
	runtimes, err := docker("info", "--format", "{{json .Runtimes}}")
	if err != nil {
		t.Skipf("needs a Docker engine: %v", err)
	}
	image := "gpu-test-" + uuid.NewString()
	out, err := exec.Command("../../../scripts/image.sh", image).CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() { _, _ = docker("rmi", image) })

	// These containers are only created, so their GPUs need not exist.
	two := []Device{{ID: "GPU-" + uuid.NewString()}, {ID: "GPU-" + uuid.NewString()}}
	create := func(t *testing.T, runtime Runtime) (string, error) {
		name, _, err := launch(t, "create", image, Host{Runtime: runtime}.Access(two, true), "true")
		return name, err
	}

	t.Run("gpus", func(t *testing.T) {
		name, err := create(t, RuntimeGPUs)
		require.NoError(t, err)
		requests := inspect(t, name).HostConfig.DeviceRequests
		require.Len(t, requests, 1)
		assert.Equal(t, IDs(two), requests[0].DeviceIDs)
		assert.Zero(t, requests[0].Count)
	})

	t.Run("nvidia", func(t *testing.T) {
		name, err := create(t, RuntimeNvidia)
		if !strings.Contains(runtimes, `"nvidia"`) {
			require.Error(t, err)
			assert.Regexp(t, "(?i)unknown.*runtime.* nvidia", err.Error(), "the engine looks the runtime up by name")
			return
		}
		require.NoError(t, err)
		found := inspect(t, name)
		assert.Equal(t, "nvidia", found.HostConfig.Runtime)
		assert.Contains(t, found.Config.Env, "NVIDIA_VISIBLE_DEVICES="+strings.Join(IDs(two), ","))
	})

	t.Run("cdi", func(t *testing.T) {
		version, err := docker("version", "--format", "{{.Client.Version}}")
		require.NoError(t, err)
		var major int
		if _, err := fmt.Sscanf(version, "%d", &major); err == nil && major < 25 {
			t.Skipf("needs a Docker client that knows CDI, 25 or later; this is %s", version)
		}
		name, err := create(t, RuntimeCDI)
		require.NoError(t, err)
		requests := inspect(t, name).HostConfig.DeviceRequests
		require.Len(t, requests, 1)
		assert.Equal(t, "cdi", requests[0].Driver)
		assert.Equal(t, []string{"nvidia.com/gpu=" + two[0].ID, "nvidia.com/gpu=" + two[1].ID}, requests[0].DeviceIDs)
	})

	t.Run("devices", func(t *testing.T) {
		dir := t.TempDir()
		h := Host{Runtime: RuntimeDevices, Simulated: dir}
		writeFile(t, filepath.Join(dir, "driver", "marker"), "driver\n")
		require.NoError(t, os.Mkdir(filepath.Join(dir, "dev"), 0o755))
		for _, node := range []string{"nvidiactl", "nvidia-uvm", "nvidia2", "nvidia0", "nvidia1"} {
			require.NoError(t, os.Symlink(os.DevNull, filepath.Join(dir, "dev", node)))
		}
		for _, d := range []Device{gpuA, gpuB, gpuC} {
			d.Path = filepath.Join(dir, d.Path)
			h.Devices = append(h.Devices, d)
			require.NoError(t, os.MkdirAll(h.lockDir(d), 0o755))
		}

		const show = `cat /usr/local/nvidia/marker; echo "$NVIDIA_VISIBLE_DEVICES"
			for f in /dev/nvidia*; do [ -c $f ] && true <>$f && echo $f; done
			for f in /run/tfmesos/locks/*; do [ -d $f ] && echo $f; done; true`
		_, out, err := launch(t, "run", image, h.Access(h.Devices[:2], true), show)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{
			"driver", "void", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia2", "/dev/nvidia0",
			"/run/tfmesos/locks/GPU-a", "/run/tfmesos/locks/GPU-b",
		}, strings.Fields(out))

		_, out, err = launch(t, "run", image, h.Access(nil, true), show)
		require.NoError(t, err)
		assert.Equal(t, "driver\nvoid", out)
	})
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
}

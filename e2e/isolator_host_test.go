package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	isolatedGPUs  = 4
	devicesCgroup = "/sys/fs/cgroup/devices"
	// gpuIsolation is the least with which gpu/nvidia runs images.
	gpuIsolation = "filesystem/linux,docker/runtime,cgroups/devices,gpu/nvidia"
)

// cudaImage asks for the driver as CUDA images do, and has an ENTRYPOINT, a WORKDIR and a USER to get in the way.
var cudaImage = imageName("cuda")

// isolatorHost is a cluster whose one agent runs Mesos's real gpu/nvidia
// isolator, on a stand-in NVML and device nodes that only that agent has.
type isolatorHost struct {
	*cluster
	agent *daemon
	// uuids are in index order.
	uuids   []string
	cgroups string
}

// newIsolatorHost starts the agent with the attributes of simulated GPUs and
// these, and with the flags. A flag with no value is left out.
func newIsolatorHost(t *testing.T, attributes string, flags map[string]string) *isolatorHost {
	program := mesosProgram(t, "mesos-agent")
	if _, err := os.Stat("/proc/driver/nvidia"); err == nil {
		t.Skip("NVIDIA's driver is loaded, so the stand-in device nodes would be real GPUs")
	}
	if _, err := os.Stat(devicesCgroup); err != nil {
		t.Skip("no cgroup v1 devices controller, from which the tests read what the isolator granted")
	}
	c := newMesosCluster(t)
	dir := filepath.Join(c.mesos.dir, "isolator")
	h := &isolatorHost{cluster: c, uuids: c.simulate("localhost", isolatedGPUs).GPUs}
	saveImages(t, filepath.Join(dir, "images"))
	namespace := startGPUNamespace(t, dir)
	h.cgroups = filepath.Base(c.mesos.dir)
	t.Cleanup(func() { removeCgroups(t, h.cgroups) })

	all := map[string]string{
		"master": c.mesos.master.address, "hostname": "localhost", "registration_backoff_factor": "10ms",
		"resources":      "cpus:8;mem:8192;disk:1000;ports:[21000-21099]", // the isolator adds the GPUs
		"attributes":     strings.TrimSuffix("gpu_simulated:"+c.gpuDir+";"+attributes, ";"),
		"containerizers": "mesos,docker", "launcher": "linux", "isolation": gpuIsolation,
		"image_providers": "docker", "docker_registry": dir + "/images", "docker_store_dir": dir + "/store",
		"cgroups_root": h.cgroups, "systemd_enable_support": "false",
		"runtime_dir": dir + "/run", "fetcher_cache_dir": dir + "/cache",
		"docker_socket": dir + "/docker.sock", "docker_kill_orphans": "false", // the engine is shared
	}
	if _, err := os.Stat("/proc/sysrq-trigger"); err != nil {
		all["launcher_dir"] = launcherWithoutSysRq(t, program, dir+"/launcher")
	}
	maps.Copy(all, flags)
	h.agent = c.mesos.startDaemon(func(args ...string) *exec.Cmd {
		for name, value := range all {
			if value != "" {
				args = append(args, "--"+name+"="+value)
			}
		}
		return exec.Command("nsenter", append([]string{"--mount=" + namespace, program}, args...)...)
	})
	h.agent.awaitOutput("Registered with master")
	return h
}

func mustRun(t testing.TB, program string, args ...string) {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, "%s: %s", program, out)
}

// saveImages fills a folder that serves as the agent's --docker_registry.
func saveImages(t testing.TB, dir string) {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	mustRun(t, "bash", "-euc", `
		base=$(docker create --network host "$2" true)
		trap 'docker rm "$base"; docker rmi "$3"' EXIT
		docker commit --change 'ENV NVIDIA_VISIBLE_DEVICES=all' --change 'ENTRYPOINT ["/bin/false"]' \
			--change 'WORKDIR /etc' --change 'USER 4321' "$base" "$3"
		for image in "$2" "$3"; do docker save --output "$1/$image.tar" "$image"; done
	`, "-", dir, plainImage, cudaImage)
}

// startGPUNamespace returns the path of a mount namespace that lasts as long as the test.
func startGPUNamespace(t testing.TB, dir string) string {
	require.NoError(t, os.MkdirAll(dir+"/lib", 0o755))
	mustRun(t, "cc", "-shared", "-fPIC", fmt.Sprint("-DGPUS=", isolatedGPUs), "-Wl,-soname,libnvidia-ml.so.1",
		"-o", dir+"/lib/libnvidia-ml.so.1", "testdata/isolator/nvml.c")
	cmd := exec.Command("testdata/isolator/host.sh", dir, fmt.Sprint(isolatedGPUs))
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	start(t, cmd).awaitOutput("(?m)^ready$")
	return fmt.Sprintf("/proc/%d/ns/mnt", cmd.Process.Pid)
}

// launcherWithoutSysRq lets images run on a kernel that has no /proc/sysrq-trigger,
// which Mesos insists on making read-only: it makes /proc/sys read-only twice instead.
func launcherWithoutSysRq(t testing.TB, agent, dir string) string {
	const launcher = "mesos-containerizer"
	installed := filepath.Join(filepath.Dir(agent), "../libexec/mesos")
	entries, err := os.ReadDir(installed)
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(dir, 0o755))
	for _, entry := range entries {
		if name := entry.Name(); name != launcher {
			require.NoError(t, os.Symlink(filepath.Join(installed, name), filepath.Join(dir, name)))
		}
	}
	script := fmt.Sprintf("#!/bin/bash\n%[1]s=${%[1]s//sysrq-trigger/sys}\nexec '%[2]s' \"$@\"\n",
		"MESOS_CONTAINERIZER_LAUNCH_INFO", filepath.Join(installed, launcher))
	require.NoError(t, os.WriteFile(filepath.Join(dir, launcher), []byte(script), 0o755))
	return dir
}

// removeCgroups removes an agent's --cgroups_root, with the tasks that have outlived the agent.
func removeCgroups(t testing.TB, root string) {
	tops, _ := filepath.Glob("/sys/fs/cgroup/*/" + root)
	var groups []string
	for _, top := range tops {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // a group may go meanwhile
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
	}
	slices.Reverse(groups)
	await(t, "the cgroups under "+root+" to go", func() bool {
		groups = slices.DeleteFunc(groups, func(group string) bool {
			_ = os.WriteFile(group+"/freezer.state", []byte("THAWED"), 0) // only the freezer has it
			members, _ := os.ReadFile(group + "/cgroup.procs")
			for member := range strings.FieldsSeq(string(members)) {
				if pid, err := strconv.Atoi(member); assert.NoError(t, err) && pid > 0 {
					_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
				}
			}
			err := os.Remove(group)
			return err == nil || errors.Is(err, fs.ErrNotExist)
		})
		return len(groups) == 0
	})
}

// app returns a small job of type MESOS, in the image that asks for the driver.
func (h *isolatorHost) app(id, cmd string, gpus int) app {
	return h.cluster.app(id, cmd, gpus).with("container", app{"type": "MESOS", "docker": app{"image": cudaImage}})
}

// granted returns the GPUs that the kernel's devices cgroup allows a running task.
func (h *isolatorHost) granted(taskID string) []string {
	runs, _ := filepath.Glob(filepath.Join(h.mesos.dir, "*/slaves/*/frameworks/*/executors", taskID, "runs/latest"))
	require.Len(h.t, runs, 1)
	container, err := os.Readlink(runs[0])
	require.NoError(h.t, err)
	allowed := read(h.t, devicesCgroup, h.cgroups, filepath.Base(container), "devices.list")
	var uuids []string
	for index, uuid := range h.uuids {
		if strings.Contains(allowed, fmt.Sprintf("c 195:%d rw", index^1)) {
			uuids = append(uuids, uuid)
		}
	}
	return uuids
}

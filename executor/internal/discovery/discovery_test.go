package discovery

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/agent"
	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// simulate makes GPUs whose minors differ from their indexes.
func simulate(t *testing.T, dir string, count int) string {
	matrix, rows := make([]string, count+1), make([]string, count)
	for i := range count {
		fixture.WriteFile(t, filepath.Join(dir, "driver/gpus", fixture.BusID(i), "information"),
			fmt.Sprintf("Model: Simulated GPU\nGPU UUID: %s\nBus Location: %s\nDevice Minor: %d\nMemory: 2048 MiB\n", fixture.UUID(i), fixture.BusID(i), i^1))
		fixture.WriteFile(t, filepath.Join(dir, "dev", fmt.Sprint("nvidia", i^1)), "")
		matrix[0] += fmt.Sprint("\tGPU", i)
		matrix[i+1] = fmt.Sprint("GPU", i, strings.Repeat("\tNV2", i), "\t X ", strings.Repeat("\tNV2", count-i-1))
		rows[i] = fmt.Sprintf("%d, %s, %s, Simulated GPU, 2048 MiB, 1.2", i, fixture.UUID(i), fixture.BusID(i))
	}
	fixture.WriteFile(t, filepath.Join(dir, "driver/bin/nvidia-smi"), "#!/bin/sh\n"+smiScript(strings.Join(rows, "\n"), "", strings.Join(matrix, "\n"), ""))
	fixture.WriteFile(t, filepath.Join(dir, "driver/version"), "1.2\n")
	return dir
}

func (m machine) addEngine(t *testing.T, info, images string) {
	m.env["DOCKER_HOST"] = fixture.Engine(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{"/info": info, "/images/json": images}[r.URL.Path])
	})
}

func TestSimulatedGPUs(t *testing.T) {
	dir := simulate(t, t.TempDir(), 2)
	t.Chdir(dir)
	m := newMachine(t)
	d := m.simulatedGPUs(t.Context(), ".")
	assert.Equal(t, []string{
		fixture.UUID(0) + " nvidia1 " + fixture.BusID(0) + " Simulated GPU 2048 -",
		fixture.UUID(1) + " nvidia0 " + fixture.BusID(1) + " Simulated GPU 2048 -",
		fixture.UUID(0) + " NV2 " + fixture.UUID(1),
	}, describe(d))
	assert.Equal(t, []string{dir, dir + "/dev/nvidia1", "1.2", ""}, []string{d.SimulatedDir, d.Gpus[0].Path, d.DriverVersion, d.GpuProblem})
	assert.True(t, d.Indexed)

	require.NoError(t, os.Remove(filepath.Join(dir, "driver/bin/nvidia-smi")))
	without := m.simulatedGPUs(t.Context(), dir)
	assert.Equal(t, describe(d)[:2], describe(without), "a folder with no nvidia-smi still has its GPUs")
	assert.Equal(t, "1.2", without.DriverVersion)

	assert.Contains(t, m.simulatedGPUs(t.Context(), dir+"/none").GpuProblem, "no simulated GPUs in "+dir+"/none")
}

func TestWhichFolderIsSimulated(t *testing.T) {
	m := newMachine(t)
	folder := func(given string) string { return m.discover(t.Context(), Request{SimulatedDir: given}).SimulatedDir }
	assert.Empty(t, folder(""))
	standing := simulate(t, m.path("/var/lib/tfmesos/simulated-gpus"), 1)
	assert.Equal(t, standing, folder(""))
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	assert.Empty(t, folder(""), "it hides no real GPU")
	m.env["TFMESOS_SIMULATED_GPUS"] = m.path("env")
	assert.Equal(t, m.path("env"), folder(""))
	assert.Equal(t, m.path("given"), folder(m.path("given")))
}

func TestRuntimes(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	m.addGPU(t, "0000:05:00.0", "GPU-b", 1)
	runtimes := func(info string) []string {
		m.addEngine(t, info, "[]")
		return m.discover(t.Context(), Request{}).Docker.GpuRuntimes
	}
	recent := fmt.Sprintf(`{"ServerVersion": "28.2.2", "CDISpecDirs": [%q, %q], "Runtimes": {"runc": {"path": "runc"}}}`, m.path("none"), m.path("cdi"))
	assert.Empty(t, runtimes(recent))

	fixture.WriteFile(t, m.path("bin/nvidia-container-runtime-hook"), "")
	fixture.WriteFile(t, m.path("cdi/nvidia.yaml"), "---\nkind: nvidia.com/gpu\ndevices:\n- name: \"0\"\n- name: \"1\"\n- name: GPU-a\n")
	fixture.WriteFile(t, m.path("cdi/other.yaml"), "kind: example.com/gpu\ndevices:\n- name: GPU-b\n")
	fixture.WriteFile(t, m.path("cdi/broken.json"), "{")
	assert.Equal(t, []string{"gpus"}, runtimes(recent), "one GPU has no name in a spec")

	fixture.WriteFile(t, m.path("cdi/more.json"), `{"kind": "nvidia.com/gpu", "devices": [{"name": "GPU-b"}]}`)
	assert.Equal(t, []string{"cdi", "gpus"}, runtimes(recent))
	assert.Equal(t, []string{"gpus", "nvidia"}, runtimes(`{"ServerVersion": "19.03.1", "Runtimes": {"nvidia": {}}}`))
	assert.Equal(t, []string{"devices"}, runtimes(`{"ServerVersion": "18.09.7", "Plugins": {"Volume": ["local", "nvidia-docker"]}}`))
	assert.Empty(t, runtimes(`{"ServerVersion": "1.13.1"}`))
	fixture.WriteFile(t, m.path("/run/docker/plugins/nvidia-docker.sock"), "")
	assert.Equal(t, []string{"devices"}, runtimes(`{"ServerVersion": "1.13.1"}`))

	assert.Equal(t, []string{"devices"}, m.runtimes(docker.Info{ServerVersion: "28.2.2"}, cdiView{}, &pb.Discovery{SimulatedDir: "/sim"}))
}

func TestImages(t *testing.T) {
	m := newMachine(t)
	m.addEngine(t, `{"ServerVersion": "28.2.2"}`,
		`[{"RepoTags": ["a:1", "a:2"], "RepoDigests": ["a@sha256:0"]}, {"RepoTags": ["<none>:<none>"], "RepoDigests": null}]`)
	d := m.discover(t.Context(), Request{}).Docker
	assert.Equal(t, []string{"a:1", "a:2", "a@sha256:0"}, d.Images)
	assert.False(t, d.MoreImages)

	m.addEngine(t, `{"ServerVersion": "28.2.2"}`, `[{"RepoTags": ["a:1"]}`)
	assert.True(t, m.discover(t.Context(), Request{}).Docker.MoreImages, "the list was cut short")
}

func TestTheLargestHostFitsInAReport(t *testing.T) {
	m := newMachine(t)
	m.addEngine(t, `{"ServerVersion": "28.2.2"}`, "["+strings.Repeat(`{"RepoTags": ["a:1"]},`, 100000)+"{}]")
	d := m.discover(t.Context(), Request{SimulatedDir: simulate(t, t.TempDir(), 200)})
	assert.True(t, d.Docker.MoreImages)
	assert.NotEmpty(t, d.Links)
	assert.Less(t, proto.Size(d), 500<<10)
}

func TestAnEngineThatDoesNotWork(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"did not answer within 1s": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"(denied by plugin \uFFFD)": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "denied by plugin \xff", http.StatusForbidden)
		},
		"unreadable": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
	} {
		m := newMachine(t)
		if m.env["DOCKER_HOST"] = fixture.Engine(t, handler); strings.Contains(want, "within") {
			m.timeout = time.Second
		}
		d := m.discover(t.Context(), Request{SimulatedDir: simulate(t, t.TempDir(), 1)})
		assert.Contains(t, d.Docker.Problem, want)
		assert.Empty(t, d.Docker.Version)
		assert.Empty(t, d.Docker.GpuRuntimes)
		assert.Len(t, d.Gpus, 1, "the rest stands")
	}
}

func TestACDISpecFromBeforeADriverUpgrade(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	m.addEngine(t, fmt.Sprintf(`{"ServerVersion": "29.0.0", "CDISpecDirs": [%q, %q]}`, m.path("cdi"), m.path("run")), "[]")
	library := fixture.WriteFile(t, m.path("lib/libcuda.so.570.86.15"), "")
	spec := fixture.WriteFile(t, m.path("cdi/nvidia.yaml"), "kind: nvidia.com/gpu\ndevices:\n- name: GPU-a\ncontainerEdits:\n  mounts:\n  - hostPath: "+library)
	assert.Empty(t, m.discover(t.Context(), Request{}).Docker.CdiProblem)

	require.NoError(t, os.Remove(library))
	problem := m.discover(t.Context(), Request{}).Docker.CdiProblem
	assert.Contains(t, problem, library)
	assert.True(t, strings.HasSuffix(problem, "`sudo nvidia-ctk cdi generate --output="+spec+"`"), problem)

	fixture.WriteFile(t, m.path("run/nvidia.yaml"), "kind: nvidia.com/gpu\ndevices:\n- name: GPU-a\n")
	assert.Empty(t, m.discover(t.Context(), Request{}).Docker.CdiProblem, "the toolkit's own, fresh spec is in force")
}

func TestAnNvidiaSmiThatLacksItsLibraryAccusesNoCard(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	m.addSMI(t, `echo "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."; exit 12`)
	found := m.realGPUs(t.Context())
	require.Len(t, found.Gpus, 1)
	assert.Empty(t, found.Gpus[0].Fault+found.GpuProblem)
}

func TestTheAgentsOwnEngineIsAsked(t *testing.T) {
	engine := func(version string) string {
		return fixture.Engine(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"ServerVersion": %q}`, version) })
	}
	flags := agent.Flags{DockerSocket: strings.TrimPrefix(engine("29.0.0"), "unix://"), Isolation: "cgroups/devices,gpu/nvidia"}
	d := Run(t.Context(), run.Env{"DOCKER_HOST": engine("20.10.0")}, Request{SimulatedDir: simulate(t, t.TempDir(), 1), Agent: flags})
	assert.Equal(t, "29.0.0", d.Docker.Version)
	assert.True(t, d.GpuIsolator)
}

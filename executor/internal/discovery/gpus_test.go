package discovery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// newMachine has no driver, tool or engine until the test gives it one.
func newMachine(t *testing.T) machine {
	root := t.TempDir()
	return machine{
		root: root, timeout: fixture.Patience, denied: denied,
		env: run.Env{"DOCKER_HOST": "unix://" + fixture.SocketPath(t), "PATH": os.Getenv("PATH")},
		tool: func(name string) string {
			path, _ := run.Env{"PATH": root + "/bin"}.LookPath(name)
			return path
		},
	}
}

// addGPU takes a negative minor for a driver that is too old to give it.
func (m machine) addGPU(t *testing.T, busID, id string, minor int) (node string) {
	text := fmt.Sprintf("Model: \t\t A100\nGPU UUID: \t %s\nBus Location: \t %s\n", id, busID)
	if minor >= 0 {
		text += fmt.Sprintf("Device Minor: \t %d\n", minor)
		node = fixture.WriteFile(t, m.path("/dev", fmt.Sprint("nvidia", minor)), "")
	}
	fixture.WriteFile(t, m.path(driverDir, "gpus", busID, "information"), text)
	return node
}

func (m machine) addSMI(t *testing.T, script string) {
	fixture.WriteFile(t, m.path("bin", "nvidia-smi"), "#!/bin/sh\n"+script+"\n")
}

// smiScript answers a query with these rows, and -L, topo -m and -q -x with the rest.
func smiScript(rows, list, matrix, xml string) string {
	return fmt.Sprintf(`case "$1" in --query-gpu=*) echo 'index, uuid, pci.bus_id, name, memory.total [MiB], driver_version
%s';; -L) echo '%s';; topo) echo '%s';; -q) echo '%s';; esac`, rows, list, matrix, xml)
}

func describe(d *pb.Discovery) []string {
	var lines []string
	for _, g := range d.Gpus {
		numa := "-"
		if g.NumaNode != nil {
			numa = fmt.Sprint(*g.NumaNode)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s %s %d %s", g.Uuid, filepath.Base(g.Path), g.BusId, g.Model, g.MemoryMib, numa))
	}
	for _, l := range d.Links {
		lines = append(lines, l.A+" "+l.Kind+" "+l.B)
	}
	return lines
}

func TestNoDriverIsNoProblem(t *testing.T) {
	m := newMachine(t)
	assert.Empty(t, m.realGPUs(t.Context()).String())
	m.addSMI(t, "echo No devices were found; exit 6")
	assert.Empty(t, m.realGPUs(t.Context()).String())
}

func TestNodesComeFromMinorsNotIndexes(t *testing.T) {
	m := newMachine(t)
	node := m.addGPU(t, "0000:04:00.0", "GPU-a", 2)
	m.addGPU(t, "0000:05:00.0", "GPU-b", -1)
	m.addGPU(t, "0000:0e:00.0", "GPU-c", -1)
	fixture.WriteFile(t, m.path("/sys/bus/pci/devices/0000:04:00.0/numa_node"), "3\n")
	fixture.WriteFile(t, m.path("/sys/bus/pci/devices/0000:05:00.0/numa_node"), "-1\n")
	m.addSMI(t, smiScript(
		"0, GPU-a, 00000000:04:00.0, A100, 40960 MiB, 535.54.03\n1, GPU-b, 00000000:05:00.0, A100, [N/A], 535.54.03\n2, GPU-c, 00000000:0E:00.0, T4, 15360 MiB, 535.54.03",
		"",
		"\tGPU0\tGPU1\tGPU2\tCPU Affinity\tNUMA Affinity\nGPU0\t X \tNV12\tSYS\t0-3\t0\nGPU1\tNV12\t X \tNODE\t0-3\t1\nGPU2\tSYS\tNODE\t X \t0-3\tN/A",
		`<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>
<gpu id="00000000:0E:00.0"><uuid>GPU-c</uuid><minor_number>N/A</minor_number><processes>a && b</processes></gpu>
<gpu id="00000000:05:00.0"><uuid>GPU-b</uuid><minor_number>0</minor_number></gpu></nvidia_smi_log>`))

	d := m.realGPUs(t.Context())
	require.Equal(t, []string{
		"GPU-a nvidia2 0000:04:00.0 A100 40960 3", "GPU-b nvidia0 0000:05:00.0 A100 0 1", "GPU-c . 0000:0e:00.0 T4 15360 -",
		"GPU-a NV12 GPU-b", "GPU-a SYS GPU-c", "GPU-b NODE GPU-c",
	}, describe(d), d.GpuProblem)
	assert.Equal(t, node, d.Gpus[0].Path)
	assert.Equal(t, "535.54.03", d.DriverVersion)
	assert.True(t, d.Indexed)
	assert.Empty(t, d.GpuProblem)
}

func TestSlicesStandForADividedGPU(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 1)
	m.addGPU(t, "0000:05:00.0", "GPU-b", 0)
	m.addSMI(t, smiScript(
		"0, GPU-a, 00000000:04:00.0, A100, 40960 MiB, 550.1\n1, GPU-b, 00000000:05:00.0, A100, 40960 MiB, 550.1",
		"GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb      Device  0: (UUID: MIG-x)\n  MIG 3g.20gb     Device  1: (UUID: MIG-y)\nGPU 1: A100 (UUID: GPU-b)",
		"\tGPU0\tGPU1\nGPU0\t X \tPIX\nGPU1\tPIX\t X ", ""))
	d := m.realGPUs(t.Context())
	assert.Equal(t, []string{
		"MIG-x nvidia1 0000:04:00.0 A100 MIG 1g.5gb 4768 -", "MIG-y nvidia1 0000:04:00.0 A100 MIG 3g.20gb 19073 -", "GPU-b nvidia0 0000:05:00.0 A100 40960 -",
	}, describe(d))
	assert.False(t, d.Indexed, "GPU-b has the index 1 and the position 2")
}

func TestWithoutSMI(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 1)
	require.NoError(t, os.Remove(m.addGPU(t, "0000:05:00.0", "GPU-b", 0)))
	fixture.WriteFile(t, m.path(driverDir, "gpus/0000:07:00.0/information"), "GPU UUID: GPU-e\nGPU Excluded:\t Yes\n")
	for text, version := range map[string]string{
		"NVRM version: NVIDIA UNIX x86_64 Kernel Module  384.81  Sat Sep  2 02:43:11 PDT 2017\nGCC version:  gcc version 5.4.0 \n": "384.81",
		"NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  550.54.15  Release Build\n":                                     "550.54.15",
	} {
		fixture.WriteFile(t, m.path(driverDir, "version"), text)
		d := m.realGPUs(t.Context())
		assert.Equal(t, []string{"GPU-a nvidia1 0000:04:00.0 A100 0 -"}, describe(d))
		assert.Equal(t, version, d.DriverVersion)
		assert.False(t, d.Indexed)
		assert.Empty(t, d.GpuProblem)
	}

	m.addGPU(t, "0000:06:00.0", "GPU-????????-????", 2)
	assert.Contains(t, m.realGPUs(t.Context()).GpuProblem, "0000:06:00.0; put nvidia-smi on PATH")
}

func TestAForbiddenSMIIsNoProblem(t *testing.T) {
	for _, script := range []string{
		"echo 'Failed to initialize NVML: Unknown Error'; exit 255",
		"echo No devices were found; exit 6",
		smiScript("0, GPU-b, 00000000:05:00.0, A100, 1 MiB, 550.1", "", "", ""),
	} {
		m := newMachine(t)
		forbidden := m.addGPU(t, "0000:04:00.0", "GPU-a", 1)
		m.addGPU(t, "0000:05:00.0", "GPU-b", 0)
		m.denied = func(node string) bool { return node == forbidden }
		m.addSMI(t, script)
		d := m.realGPUs(t.Context())
		assert.Equal(t, []string{"GPU-a nvidia1 0000:04:00.0 A100 0 -", "GPU-b nvidia0 0000:05:00.0 A100 0 -"}, describe(d))
		assert.Empty(t, d.GpuProblem)
		assert.False(t, d.Indexed)
	}
}

func TestABrokenDriverMakesEveryCardFaulty(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18": `Driver/library version mismatch"; the driver was upgraded`,
		"echo No devices were found; exit 6":                                         `"No devices were found"; look for Xid errors`,
		"echo \"NVIDIA-SMI has failed because it couldn't communicate\"; exit 9":     "reinstall the driver",
	} {
		m := newMachine(t)
		m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
		m.addSMI(t, script)
		d := m.realGPUs(t.Context())
		assert.Contains(t, d.GpuProblem, want)
		require.Len(t, d.Gpus, 1)
		assert.Contains(t, d.Gpus[0].Fault, want)
	}
}

func TestAnAnswerThatCannotBeReadFaultsNoCard(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	m.addSMI(t, "echo nonsense")
	d := m.realGPUs(t.Context())
	assert.Contains(t, d.GpuProblem, `nvidia-smi says "nonsense"`)
	assert.Empty(t, d.Gpus[0].Fault)
}

func TestALostCardKeepsItsPlaceAndBlanksNoOther(t *testing.T) {
	const lost = "echo 'Unable to determine the device handle for GPU0: 0000:04:00.0: Unknown Error'"
	good := smiScript("1, GPU-b, 00000000:05:00.0, A100, 40960 MiB, 550.1", "", "", "")
	for name, c := range map[string]struct{ script, uuid, first, second string }{
		"among good rows": {good + "; " + lost + "; exit 255", "GPU-a", "GPU-a nvidia1", "40960"},
		"alone":           {`case "$*" in *-i\ *05:00.0) ` + good + "; exit;; esac; " + lost + "; exit 255", "GPU-a", "GPU-a nvidia1", "40960"},
		"alone, always":   {lost + "; exit 255", "GPU-a", "GPU-a nvidia1", "0"},
		"with no UUID":    {good + "; " + lost, "GPU-????????", " nvidia1", "40960"},
	} {
		m := newMachine(t)
		m.addGPU(t, "0000:04:00.0", c.uuid, 1)
		m.addGPU(t, "0000:05:00.0", "GPU-b", 0)
		m.addSMI(t, c.script)
		d := m.realGPUs(t.Context())
		require.Equal(t, []string{c.first + " 0000:04:00.0 A100 0 -", "GPU-b nvidia0 0000:05:00.0 A100 " + c.second + " -"}, describe(d), name)
		assert.Contains(t, d.Gpus[0].Fault, "Unknown Error", name)
		assert.Empty(t, d.Gpus[1].Fault+d.GpuProblem, name)
		assert.True(t, d.Indexed, name)
	}
}

func TestAnOccupantIsToldFromAMesosTask(t *testing.T) {
	m := newMachine(t)
	fixture.WriteFile(t, m.path("/proc/7/environ"), "HOME=/\x00MESOS_SANDBOX=/s\x00")
	fixture.WriteFile(t, m.path("/proc/8/environ"), "HOME=/\x00")
	fixture.SMI{
		Query:     "uuid, memory.used [MiB], memory.total [MiB]\nGPU-a, 9000, 10000\nGPU-b, 9000, 10000\nGPU-c, 0, 10000",
		Processes: "gpu_uuid, pid, used_gpu_memory [MiB], process_name\nGPU-a, 7, 9000, python\nGPU-b, 8, 9000, miner",
	}.Install(t, m.path("bin"))
	gpus := m.realGPUs(t.Context()).Gpus
	require.Len(t, gpus, 3)
	assert.Equal(t, []bool{true, false, false}, []bool{gpus[0].OccupiedByTask, gpus[1].OccupiedByTask, gpus[2].OccupiedByTask})
	assert.Contains(t, gpus[1].Occupant, `process 8 ("miner")`)
	assert.Empty(t, gpus[2].Occupant)
}

func TestAHungSMI(t *testing.T) {
	m := newMachine(t)
	m.addSMI(t, "sleep 3600")
	m.timeout = time.Second
	assert.Contains(t, m.realGPUs(t.Context()).GpuProblem, "did not answer within 1s")
}

func TestStoppingEndsSMI(t *testing.T) {
	m := newMachine(t)
	fifo := m.path("alive")
	require.NoError(t, unix.Mkfifo(fifo, 0o600))
	m.addSMI(t, "sleep 3600 >'"+fifo+"'")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		f, err := os.Open(fifo)
		cancel()
		if err == nil {
			defer f.Close()
			_, err = f.Read(make([]byte, 1))
		}
		ended <- err
	}()
	m.realGPUs(ctx)
	assert.EqualError(t, fixture.Await(t, ended, "the end of nvidia-smi's child"), "EOF")
}

func TestAHungModule(t *testing.T) {
	m := newMachine(t)
	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	version := m.path(driverDir, "version")
	require.NoError(t, unix.Mkfifo(version, 0o600))
	m.timeout = 100 * time.Millisecond
	assert.Contains(t, m.realGPUs(t.Context()).GpuProblem, "driver did not answer")
	require.NoError(t, os.WriteFile(version, nil, 0))
}

package gpu

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
}

// newMachine has no driver until the test gives it one.
func newMachine(t *testing.T) machine {
	dir := t.TempDir()
	return machine{smi: dir + "/nvidia-smi", driverDir: dir + "/proc", devDir: dir + "/dev"}
}

func (m machine) addGPU(t *testing.T, busID, id string, minor int) (node string) {
	t.Helper()
	writeFile(t, filepath.Join(m.driverDir, "gpus", busID, "information"),
		fmt.Sprintf("Model: \t\t A100\nGPU UUID: \t %s\nBus Location: \t %s\nDevice Minor: \t %d\n", id, busID, minor))
	node = fmt.Sprintf("%s/nvidia%d", m.devDir, minor)
	writeFile(t, node, "")
	return node
}

func (m machine) addSMI(t *testing.T, script string) {
	t.Helper()
	writeFile(t, m.smi, "#!/bin/sh\n"+script+"\n")
}

func TestLocalWithNoDriver(t *testing.T) {
	m := newMachine(t)
	h, err := m.host(t.Context())
	require.NoError(t, err)
	assert.Equal(t, Host{Runtime: RuntimeGPUs}, h)

	m.addSMI(t, "echo No devices were found; exit 6")
	h, err = m.host(t.Context())
	require.NoError(t, err)
	assert.Empty(t, h.Devices)
}

func TestLocalJoinsSMIAndTheKernel(t *testing.T) {
	m := newMachine(t)
	first, second := m.addGPU(t, "0000:04:00.0", "GPU-a", 2), m.addGPU(t, "0000:05:00.0", "GPU-b", 0)
	m.addGPU(t, "0000:06:00.0", "GPU-????????-????", 1)
	m.addSMI(t, `if [ "$1" = -L ]; then
echo 'GPU 0: A100 (UUID: GPU-a)
GPU 1: A100 (UUID: GPU-b)
  MIG 1g.5gb      Device  0: (UUID: MIG-x)
  MIG 3g.20gb     Device  1: (UUID: MIG-y)
GPU 2: T4 (UUID: GPU-c)'
else
echo 'index, uuid, pci.bus_id, name, memory.total [MiB]
0, GPU-a, 00000000:04:00.0, A100, 40960 MiB
1, GPU-b, 00000000:05:00.0, A100, [N/A]
2, GPU-c, 00000000:06:00.0, T4, 15360 MiB'
fi`)

	h, err := m.host(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []Device{
		{ID: "GPU-a", Path: first, BusID: "00000000:04:00.0", Model: "A100", MemoryMiB: 40960},
		{ID: "MIG-x", Path: second, BusID: "00000000:05:00.0", Model: "A100 MIG 1g.5gb"},
		{ID: "MIG-y", Path: second, BusID: "00000000:05:00.0", Model: "A100 MIG 3g.20gb"},
		{ID: "GPU-c", BusID: "00000000:06:00.0", Model: "T4", MemoryMiB: 15360},
	}, h.Devices)
	d, err := h.Resolve("2")
	require.NoError(t, err)
	assert.Equal(t, "GPU-c", d.ID, "slices take no index")
}

func TestLocalWithoutSMI(t *testing.T) {
	m := newMachine(t)
	node := m.addGPU(t, "0000:04:00.0", "GPU-a", 1)
	require.NoError(t, os.Remove(m.addGPU(t, "0000:05:00.0", "GPU-b", 0)))
	h, err := m.host(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []Device{{ID: "GPU-a", Path: node, BusID: "0000:04:00.0", Model: "A100"}}, h.Devices)

	m.addGPU(t, "0000:06:00.0", "GPU-????????-????", 2)
	_, err = m.host(t.Context())
	assert.ErrorContains(t, err, "put nvidia-smi on PATH")
}

func TestLocalWithABrokenDriver(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18": "Driver/library version mismatch",
		"echo No devices were found; exit 6":                                         "finds no GPU that it can use",
		"echo nonsense":                                                              "no uuid column",
	} {
		m := newMachine(t)
		m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
		m.addSMI(t, script)
		_, err := m.host(t.Context())
		assert.ErrorContains(t, err, want)
	}
}

func TestLocalGivesUpOnAHungSMI(t *testing.T) {
	m := newMachine(t)
	started := filepath.Join(t.TempDir(), "started")
	require.NoError(t, unix.Mkfifo(started, 0o600))
	m.addSMI(t, "echo >'"+started+"'; exec sleep 3600")

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(started)
		cancel()
	}()
	_, err := m.host(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}

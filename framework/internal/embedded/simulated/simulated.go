// Package simulated makes GPUs that real TensorFlow lists, on a machine that
// has none. They compute nothing: they exist to show which GPUs a task can reach.
//
// A folder of simulated GPUs holds:
//
//	dev/nvidiactl, dev/nvidia-uvm, dev/nvidiaN   links to /dev/null, which need no root
//	driver/gpus/<bus id>/information             as in /proc/driver/nvidia
//	driver/lib64/libsimulated_gpu.so             a TensorFlow device plugin
//	locks/<uuid>/                                what an executor locks
package simulated

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// MaxCount is the most GPUs that one folder holds.
const MaxCount = 64

const (
	model         = "Simulated GPU"
	driverVersion = "simulated"
	memoryMiB     = 2048
)

// Prepare makes count simulated GPUs in dir, readable by any user, and returns
// them as a host. GPUs that dir already holds keep their UUIDs, and none is
// removed, so that several processes may share a folder.
//
// If the TensorFlow plugin cannot be built, Prepare still succeeds, and note
// tells the user what that means.
func Prepare(ctx context.Context, dir string, count int) (host gpu.Host, note string, err error) {
	if count < 1 || count > MaxCount {
		return gpu.Host{}, "", fmt.Errorf("cannot simulate %d GPUs: ask for 1 to %d", count, MaxCount)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return gpu.Host{}, "", err
	}
	if err := gpu.CheckSimulatedDir(dir); err != nil {
		return gpu.Host{}, "", err
	}
	devices, err := makeGPUs(dir, count)
	if err == nil {
		note, err = installPlugin(ctx, filepath.Join(dir, gpu.SimulatedDriver, "lib64", pluginName))
	}
	if err != nil {
		return gpu.Host{}, "", fmt.Errorf("cannot make simulated GPUs in %s: %w", dir, err)
	}
	return gpu.Host{Runtime: gpu.RuntimeDevices, Devices: devices, Driver: driverVersion, Simulated: dir}, note, nil
}

func makeGPUs(dir string, count int) ([]gpu.Device, error) {
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	unlock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if err := claim(dir); err != nil {
		return nil, err
	}
	for _, name := range gpu.ControlNodes() {
		if err := makeNode(filepath.Join(dir, gpu.SimulatedDev, name)); err != nil {
			return nil, err
		}
	}
	devices := make([]gpu.Device, count)
	for index := range devices {
		if devices[index], err = makeGPU(dir, index); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

// claim marks dir as a folder of simulated GPUs. It opens an empty one to all
// users, but leaves the mode of one that has other uses.
func claim(dir string) error {
	gpus := filepath.Join(dir, gpu.SimulatedDriver, "gpus")
	if exists(filepath.Join(dir, gpu.SimulatedDev)) && !exists(gpus) {
		return errors.New("it has a dev of its own: choose a new or empty folder")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err == nil && len(entries) == 0 && info.Mode()&dirMode != dirMode {
		if err := os.Chmod(dir, info.Mode()|dirMode); err != nil {
			return err
		}
	}
	return makeDir(gpus)
}

func makeGPU(dir string, index int) (gpu.Device, error) {
	// No minor equals its index, so that code which confuses the two fails here
	// as it would on some real hosts.
	minor := index ^ 1
	devDir := filepath.Join(dir, gpu.SimulatedDev)
	d := gpu.Device{
		Path:      filepath.Join(devDir, fmt.Sprintf("nvidia%d", minor)),
		BusID:     fmt.Sprintf("0000:%02x:00.0", 0x10+index),
		Model:     model,
		MemoryMiB: memoryMiB,
	}

	file := filepath.Join(dir, gpu.SimulatedDriver, "gpus", d.BusID, "information")
	switch text, err := os.ReadFile(file); {
	case errors.Is(err, fs.ErrNotExist):
		d.ID = "GPU-" + uuid.NewString()
		if err := writeFile(file, information(d, minor)); err != nil {
			return d, err
		}
	case err != nil:
		return d, err
	default:
		known, err := gpu.ParseInformation(string(text), devDir)
		if err != nil {
			return d, fmt.Errorf("%s is damaged (%w): remove it to get a new UUID", file, err)
		}
		d.ID = known.ID
	}

	if err := makeNode(d.Path); err != nil {
		return d, err
	}
	return d, makeDir(filepath.Join(dir, gpu.SimulatedLocks, d.ID))
}

func information(d gpu.Device, minor int) []byte {
	return fmt.Appendf(nil, "Model: \t\t %s\nGPU UUID: \t %s\nBus Type: \t PCIe\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No\n",
		d.Model, d.ID, d.BusID, minor)
}

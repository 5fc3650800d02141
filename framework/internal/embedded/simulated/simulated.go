// Package simulated makes GPUs that real TensorFlow lists, on a machine that
// has none. They compute nothing: they exist to show which GPUs a task can reach.
//
// A folder of simulated GPUs contains:
//
//	dev/nvidiactl, dev/nvidia-uvm, dev/nvidiaN   links to /dev/null, which need no root
//	driver/version                               the driver's version
//	driver/topology                              as nvidia-smi topo -m prints it
//	driver/gpus/<bus id>/information             as in /proc/driver/nvidia, and the memory
//	driver/gpus/<bus id>/broken                  if it exists, the plugin does not list the GPU
//	driver/gpus/<bus id>/fault, slices           the GPU's Fault, and its MIG slices
//	driver/fault, driver/refusal, cdi/           the host's Fault, what Docker then says, and a stale CDI spec
//	driver/bin/nvidia-smi                        a script that answers as nvidia-smi does
//	driver/lib64/libsimulated_gpu.so             a TensorFlow device plugin
//	driver/lib64/simulated_gpu.py                what the plugin changes in TensorFlow
//	locks/<uuid>/                                what an executor locks
package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

const (
	// MaxCount is the most GPUs that one folder contains.
	MaxCount = 64
	// DefaultCount is how many GPUs a new folder gets if no number is asked for.
	DefaultCount = 4
)

// Change is what to do to a folder of simulated GPUs.
type Change struct {
	// Count is how many GPUs are wanted. Zero means those that the folder contains, or else DefaultCount.
	Count int
	// Faults and MIG are keyed by index, and Repair contains indexes. It ends a fault, and MIG mode.
	Faults map[int]Fault
	MIG    map[int][]string
	Repair []int
	// ReloadDriver, if not empty, is the driver's new version. Every GPU then gets another minor.
	ReloadDriver string
}

// Folder is a folder of simulated GPUs.
type Folder struct {
	Host gpu.Host
	// Faults has those of the GPUs by UUID, and Fault is the whole host's.
	Faults map[string]Fault
	Fault  Fault
	// Note, if the TensorFlow plugin could not be built, tells the user what that means.
	Note string
}

// CheckCount says why a folder cannot contain count GPUs, if it cannot.
func CheckCount(count int) error {
	if count < 1 || count > MaxCount {
		return fmt.Errorf("cannot simulate %d GPUs: ask for 1 to %d", count, MaxCount)
	}
	return nil
}

// Apply makes simulated GPUs in dir, readable by any user, and changes them.
// GPUs that dir already contains keep their UUIDs, and none is removed, so that
// several processes may share a folder.
func Apply(ctx context.Context, dir string, change Change) (Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Folder{}, err
	}
	change.Count = cmp.Or(change.Count, countCards(dir), DefaultCount)
	if err := cmp.Or(gpu.CheckSimulatedDir(dir), change.check()); err != nil {
		return Folder{}, err
	}
	if len(change.Repair) > 0 && countCards(dir) == 0 {
		return Folder{}, fmt.Errorf("%s holds no simulated GPU to repair; name the folder that does", dir)
	}
	folder, err := apply(dir, change)
	if err == nil {
		folder.Note, err = installPlugin(ctx, filepath.Join(dir, gpu.SimulatedDriver, "lib64", pluginName))
	}
	if err != nil {
		return Folder{}, fmt.Errorf("cannot make simulated GPUs in %s: %w", dir, err)
	}
	return folder, nil
}

func (c Change) check() error {
	if err := CheckCount(c.Count); err != nil {
		return err
	}
	changed := slices.Concat(slices.Sorted(maps.Keys(c.Faults)), slices.Sorted(maps.Keys(c.MIG)))
	for _, index := range slices.Concat(changed, c.Repair) {
		if index < WholeHost || index >= c.Count {
			return fmt.Errorf("there is no simulated GPU %d: give an index from 0 to %d", index, c.Count-1)
		}
		if slices.Contains(changed, index) && slices.Contains(c.Repair, index) {
			return errors.New("cannot both break and repair the same thing: leave one out")
		}
	}
	if c.ReloadDriver != "" && !versionPattern.MatchString(c.ReloadDriver) {
		return fmt.Errorf("%q is not a driver version: give one such as 570.86", c.ReloadDriver)
	}
	return nil
}

func apply(dir string, change Change) (Folder, error) {
	if err := makeDir(dir); err != nil {
		return Folder{}, err
	}
	unlock, err := lockDir(dir)
	if err != nil {
		return Folder{}, err
	}
	defer unlock()

	if err := claim(dir); err != nil {
		return Folder{}, err
	}
	d, err := loadDriver(dir, change.Count)
	if err != nil {
		return Folder{}, err
	}
	if change.ReloadDriver != "" {
		d.reload(change.ReloadDriver)
	}
	for _, index := range change.Repair {
		if d.setFault(index, ""); index != WholeHost {
			d.cards[index].inMIGMode, d.cards[index].slices = false, nil
		}
	}
	for index, fault := range change.Faults {
		d.setFault(index, fault)
	}
	for index, profiles := range change.MIG {
		d.cards[index].divide(profiles)
	}

	folder := Folder{Host: gpu.Host{Runtime: gpu.RuntimeDevices, Driver: d.version, Simulated: dir}, Faults: map[string]Fault{}, Fault: d.fault}
	for _, c := range d.cards[:change.Count] {
		folder.Host.Devices = append(folder.Host.Devices, c.devices(dir)...)
		if c.fault != "" {
			folder.Faults[c.id] = c.fault
		}
	}
	return folder, d.save()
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

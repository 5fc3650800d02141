package simulated

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// Restore makes a host's GPUs again, with the same UUIDs, if their folder has been removed.
func Restore(ctx context.Context, host gpu.Host) error {
	dir := host.Simulated
	if _, err := os.Stat(filepath.Join(dir, gpu.SimulatedDriver)); err == nil {
		return nil
	}
	err := restore(dir, host.Devices)
	if err == nil {
		_, err = Apply(ctx, dir, Change{})
	}
	if err != nil {
		return fmt.Errorf("cannot make the simulated GPUs in %s again: %w", dir, err)
	}
	return nil
}

func restore(dir string, devices []gpu.Device) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	unlock, err := lockDir(dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := claim(dir); err != nil {
		return err
	}
	d, err := loadDriver(dir, len(devices))
	if err != nil {
		return err
	}
	for i, device := range devices {
		d.cards[i].id = device.ID
	}
	return d.save()
}

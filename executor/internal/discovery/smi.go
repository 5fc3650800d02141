package discovery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
)

var (
	errNoSMI     = errors.New("there is no nvidia-smi")
	errNoDevices = errors.New("nvidia-smi finds no GPU that it can use; the kernel's log has the driver's reason")
)

// smiListing is nvidia-smi's list of GPUs.
type smiListing struct {
	gpus          []smiGPU // in index order
	driverVersion string
	slices        map[string][]migSlice // by the UUID of their GPU
}

type smiGPU struct {
	index int
	gpu.Card
}

// migSlice is a part of a GPU that is in MIG mode.
type migSlice struct {
	id      string
	profile string // "MIG 1g.5gb", or just "MIG" from an old driver
}

func (m machine) listBySMI(ctx context.Context) (smiListing, error) {
	text, err := m.smi(ctx, "--query-gpu=index,uuid,pci.bus_id,name,memory.total,driver_version", "--format=csv")
	if err != nil {
		return smiListing{}, err
	}
	listed, err := parseQuery(text)
	if err != nil {
		return smiListing{}, fmt.Errorf("nvidia-smi's list of GPUs is unreadable (%w); run nvidia-smi to see what is wrong", err)
	}
	if text, err = m.smi(ctx, "-L"); err != nil {
		return smiListing{}, err
	}
	listed.slices = parseList(text)
	return listed, nil
}

// smi returns what nvidia-smi prints, or an error that ends with the fix.
func (m machine) smi(ctx context.Context, args ...string) (string, error) {
	path := m.tool(smi.Name)
	if path == "" {
		return "", errNoSMI
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	output, err := smi.Run(ctx, path, m.env, args...)
	switch {
	case errors.As(err, new(*smi.HungError)):
		return "", fmt.Errorf("%w within %v; %s", err, m.patience, hungFix)
	case strings.Contains(output.Stdout+output.Stderr, "No devices were found"):
		return "", errNoDevices
	case err != nil:
		return "", fmt.Errorf("nvidia-smi says %.*q (%w); reboot if the driver was upgraded, or else reinstall it", smi.MaxQuoted, output.Words(), err)
	}
	return output.Stdout, nil
}

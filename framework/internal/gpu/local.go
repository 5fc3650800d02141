package gpu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// smiTimeout allows for a driver without persistence mode, which initialises
// every GPU on each call.
const smiTimeout = 30 * time.Second

// Local returns this machine's real GPUs. With no NVIDIA driver there are none,
// and that is no error; a driver that is installed but does not answer is one.
func Local(ctx context.Context) (Host, error) {
	return machine{smi: "nvidia-smi", driverDir: "/proc/driver/nvidia", devDir: "/dev"}.host(ctx)
}

// machine says where the driver's parts are.
type machine struct {
	smi, driverDir, devDir string
}

func (m machine) host(ctx context.Context) (Host, error) {
	h := Host{Runtime: RuntimeGPUs}
	if _, err := exec.LookPath(m.smi); err != nil {
		devices, err := m.listByKernel()
		if err != nil {
			return h, fmt.Errorf("the NVIDIA driver does not identify its GPUs (%w): put nvidia-smi on PATH", err)
		}
		h.Devices = devices // Only nvidia-smi knows the indexes.
		return h, nil
	}

	ctx, cancel := context.WithTimeout(ctx, smiTimeout)
	defer cancel()
	query, err := m.runSMI(ctx, "--query-gpu=index,uuid,pci.bus_id,name,memory.total", "--format=csv")
	if errors.Is(err, errNoDevices) && len(m.informationFiles()) == 0 {
		return h, nil
	} else if err != nil {
		return h, err
	}
	gpus, err := parseQuery(query)
	if err != nil {
		return h, fmt.Errorf("cannot read nvidia-smi's list of GPUs: %w", err)
	}
	list, err := m.runSMI(ctx, "-L")
	if err != nil {
		return h, err
	}

	// nvidia-smi's list stands even where the kernel's is unreadable: only the paths are then unknown.
	known, _ := m.listByKernel()
	for i := range gpus {
		d, _ := find(known, gpus[i].ID)
		gpus[i].Path = d.Path
	}
	h.inventory, h.Devices = gpus, withSlices(gpus, parseList(list))
	return h, nil
}

var errNoDevices = errors.New("nvidia-smi finds no GPU that it can use: see the kernel's log for the driver's reason")

func (m machine) runSMI(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, m.smi, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second

	// A hung driver leaves nvidia-smi unkillable, so the wait is apart from the deadline.
	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()
	select {
	case err := <-done:
		said := strings.Join(strings.Fields(stdout.String()+" "+stderr.String()), " ")
		switch {
		case strings.Contains(said, "No devices were found"):
			return "", errNoDevices
		case err == nil:
			return stdout.String(), nil
		case ctx.Err() == nil:
			return "", fmt.Errorf("the NVIDIA driver is installed but does not work: nvidia-smi says %q (%w); reinstall the driver or reboot", said, err)
		}
	case <-ctx.Done():
	}
	return "", fmt.Errorf("nvidia-smi did not answer: %w", ctx.Err())
}

// listByKernel returns the GPUs that the kernel module lists, in bus order. In
// a container it also lists those whose nodes were kept out; they are dropped.
// An error comes with the GPUs that could be read.
func (m machine) listByKernel() ([]Device, error) {
	var devices []Device
	var errs []error
	for _, file := range m.informationFiles() {
		text, err := os.ReadFile(file)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		d, err := ParseInformation(string(text), m.devDir)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", file, err))
			continue
		}
		if _, err := os.Stat(d.Path); d.Path == "" || err == nil {
			devices = append(devices, d)
		}
	}
	return devices, errors.Join(errs...)
}

func (m machine) informationFiles() []string {
	files, _ := filepath.Glob(filepath.Join(m.driverDir, "gpus", "*", "information")) // The pattern is valid.
	return files
}

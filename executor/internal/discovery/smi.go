package discovery

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	smiName = "nvidia-smi"
	// maxSMIBytes holds the full report on a host of 16 GPUs, most of which is clock rates.
	maxSMIBytes = 4 << 20
	maxQuoted   = 300
)

var (
	errNoSMI     = errors.New("there is no nvidia-smi")
	errNoDevices = errors.New("nvidia-smi finds no GPU that it can use; the kernel's log has the driver's reason")
	errHung      = errors.New("nvidia-smi did not answer")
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
	path := m.tool(smiName)
	if path == "" {
		return "", errNoSMI
	}
	stdout, stderr := run.NewTail(maxSMIBytes), run.NewTail(maxQuoted)
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = m.env.List(), stdout, stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := cmd.Start()
	if err == nil {
		done := make(chan error, 1)
		go func() { done <- cmd.Wait() }()
		select {
		case err = <-done:
		case <-ctx.Done():
			// It is not waited for: a hung driver leaves it unkillable.
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			return "", fmt.Errorf("%w within %v; %s", errHung, m.patience, hungFix)
		}
	}

	text := stdout.String()
	switch {
	case strings.Contains(text, "No devices were found"), strings.Contains(stderr.String(), "No devices were found"):
		return "", errNoDevices
	case err != nil:
		said := strings.Join(strings.Fields(text+" "+stderr.String()), " ")
		return "", fmt.Errorf("nvidia-smi says %.*q (%w); reboot if the driver was upgraded, or else reinstall it", maxQuoted, said, err)
	}
	return text, nil
}

package discovery

import (
	"context"
	"os/exec"

	"github.com/tfmesos/tfmesos/proto/wait"
)

// loadUVM loads the module that CUDA needs beside the driver, which nothing else may have done since a reboot.
// CUDA would run the same setuid program, but cannot in a container or under no_new_privs, and CDI needs the node beforehand.
func (m machine) loadUVM(ctx context.Context) {
	program := m.tool("nvidia-modprobe")
	if program == "" || !exists(m.path(driverDir)) || exists(m.path("/dev/nvidia-uvm")) {
		return
	}
	wait.Within(ctx, m.timeout, func() {
		_ = exec.CommandContext(ctx, program, "-u", "-c", "0").Run() // if it fails, the device check names the module
	})
}

package discovery

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

// simulatedGPUs asks a folder of simulated GPUs as it would ask a real driver.
func (m machine) simulatedGPUs(ctx context.Context, dir string) *pb.Discovery {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	d := driver{machine: m, proc: filepath.Join(dir, "driver"), dev: filepath.Join(dir, "dev"), sys: filepath.Join(dir, "sys"), simulated: true}
	env := maps.Clone(m.env)
	env["TFMESOS_SIMULATED_DEV"] = d.dev
	d.smi = &smi.Tool{Env: env, Timeout: m.timeout, Find: func() string {
		path, _ := run.Env{"PATH": filepath.Join(d.proc, "bin")}.LookPath(smi.Name)
		return path
	}}

	found := d.describe(ctx)
	if found.SimulatedDir = dir; len(found.Gpus) == 0 {
		found.GpuProblem = fmt.Sprintf("There are no simulated GPUs in %s that this user can read; name the folder that has them, or run `tfmesos simulate-gpus %[1]s`.", dir)
	}
	return found
}

package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

const restartDocker = "read `journalctl -u docker`, then run `sudo systemctl restart docker`"

func (m machine) askDocker(ctx context.Context) (*pb.Docker, docker.Info) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	engine := docker.New(m.env)
	info, err := engine.Info(ctx)
	if unreachable, ok := errors.AsType[*docker.UnreachableError](err); ok {
		return &pb.Docker{Problem: unreachable.Problem}, info
	} else if errors.Is(err, context.DeadlineExceeded) {
		return &pb.Docker{Problem: fmt.Sprintf("Docker did not answer within %v; %s.", m.timeout, restartDocker)}, info
	} else if err != nil {
		return &pb.Docker{Problem: fmt.Sprintf("Docker does not work (%.*s); %s.", smi.MaxQuoted, err, restartDocker)}, info
	}
	d := &pb.Docker{Version: string(info.ServerVersion)}
	if err := engine.Images(ctx, report.ImageAdder(d)); err != nil {
		d.MoreImages = true
	}
	return d, info
}

// runtimes lists the ways in which the engine can let GPUs into a container, the best first.
func (m machine) runtimes(info docker.Info, devices cdiView, d *pb.Discovery) []string {
	if d.SimulatedDir != "" {
		return []string{"devices"} // NVIDIA's tools know nothing of simulated GPUs
	}
	var runtimes []string
	// CDI is first because its containers keep their GPUs when systemd reloads.
	if devices.hasAll(d.Gpus) {
		runtimes = append(runtimes, "cdi")
	}
	if info.ServerVersion.AtLeast(19, 3) && m.tool("nvidia-container-runtime-hook") != "" {
		runtimes = append(runtimes, "gpus")
	}
	if _, ok := info.Runtimes["nvidia"]; ok {
		runtimes = append(runtimes, "nvidia")
	}
	// The engine lists such a plugin only after its first use.
	if slices.Contains(info.Plugins.Volume, "nvidia-docker") ||
		exists(m.path("/run/docker/plugins/nvidia-docker.sock")) || exists(m.path("/var/lib/nvidia-docker/nvidia-docker.sock")) {
		runtimes = append(runtimes, "devices")
	}
	return runtimes
}

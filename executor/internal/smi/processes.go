package smi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	// A desktop's programs, some of which count as computing, may take this much of a card or a tenth of it.
	desktopMiB = 1024
	// busyPercent is the utilization from which a process has the card, however little memory it uses.
	busyPercent = 50
)

// Process is one that computes on a GPU. In a container, nvidia-smi lists none of the host's.
type Process struct {
	PID       int64
	Name      string
	MemoryMiB int64
}

func (t *Tool) addProcesses(ctx context.Context, gpus []GPU) {
	// The name comes last, since it may contain commas.
	rows := readTable(t.Text(ctx, "--query-compute-apps=gpu_uuid,pid,used_gpu_memory,process_name", "--format=csv"), "gpu_uuid")
	for _, r := range rows {
		i, pid := slices.IndexFunc(gpus, func(g GPU) bool { return g.UUID == r["gpu_uuid"] }), r.amount("pid")
		// MPS's server is how programs reach the card, and no user of its own.
		if i >= 0 && pid != nil && !strings.HasSuffix(r["process_name"], "nvidia-cuda-mps-server") {
			gpus[i].Processes = append(gpus[i].Processes, Process{*pid, r.value("process_name"), *cmp.Or(r.amount("used_gpu_memory"), new(int64))})
		}
	}
	for _, g := range gpus {
		slices.SortStableFunc(g.Processes, func(a, b Process) int { return cmp.Compare(b.MemoryMiB, a.MemoryMiB) })
	}
}

// Occupant says what leaves a task too little of the card, and ends with the fix. It
// returns "" for a card that is free, that only drives a display, or that is in MIG mode.
func (g GPU) Occupant() string {
	if len(g.Slices) > 0 || g.MemoryUsed == nil || g.MemoryMiB == 0 {
		return ""
	}
	var computing int64
	for _, p := range g.Processes {
		computing += p.MemoryMiB
	}
	little, listed := max(desktopMiB, g.MemoryMiB/10), len(g.Processes) > 0
	busy := g.Utilization != nil && *g.Utilization >= busyPercent && g.fields["display_active"] != "Enabled"
	switch {
	case *g.MemoryUsed > g.MemoryMiB/2, computing > little:
	case busy && (listed || *g.MemoryUsed > little):
	case listed && g.fields["compute_mode"] == "Exclusive_Process":
	default:
		return ""
	}

	inUse := fmt.Sprintf("%d of its %d MiB are in use", *g.MemoryUsed, g.MemoryMiB)
	if !listed {
		return inUse + " by a process that " + Name + " does not name; find it on the host with `sudo fuser -v /dev/nvidia*`"
	}
	largest, others := g.Processes[0], ""
	if len(g.Processes) > 1 {
		others = fmt.Sprintf(" and %d more", len(g.Processes)-1)
	}
	return fmt.Sprintf("%s by process %d (%.200q)%s; wait for that to end, or end it on the host with `sudo kill %[2]d`", inUse, largest.PID, largest.Name, others)
}

// Occupant says what fills the slice, or returns "". nvidia-smi does not say which process uses which slice.
func (s Slice) Occupant() string {
	if s.MemoryUsed == nil || *s.MemoryUsed <= max(desktopMiB, s.MemoryMiB/10) || s.sharesMemory() {
		return ""
	}
	return fmt.Sprintf("%d of its %d MiB are in use; find the process on the host with `nvidia-smi`", *s.MemoryUsed, s.MemoryMiB)
}

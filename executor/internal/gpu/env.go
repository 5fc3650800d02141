package gpu

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Env returns the variables that show a task its GPUs. They go over the job's and the image's.
func (a *Allocation) Env() map[string]string {
	ids := a.visibleIDs()
	list := strings.Join(ids, ",")
	env := map[string]string{
		"NV_GPU":                 list,
		"CUDA_VISIBLE_DEVICES":   list,
		"NVIDIA_VISIBLE_DEVICES": cmp.Or(list, "void"),
	}
	if a.numbered {
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(numbers(len(ids)), ",")
	}
	if a.numbered || slices.ContainsFunc(ids, isIndex) {
		// Indexes are nvidia-smi's, while CUDA by default counts the fastest GPU first.
		env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
	}
	if sim := a.Simulation; sim != nil {
		env["TFMESOS_SIMULATED_DEV"] = a.devDir
		env["TFMESOS_SIMULATED_DRIVER"] = sim.DriverDir
		if sim.Plugin != "" {
			env["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"] = sim.Plugin
		}
	}
	return env
}

// visibleIDs names the GPUs as CUDA must be told them. In a container CUDA
// counts only what was let in, so the host's indexes would select wrongly,
// and it knows no GPU by its node.
func (a *Allocation) visibleIDs() []string {
	ids := a.IDs()
	if !a.Container || !slices.ContainsFunc(ids, func(id string) bool { return isIndex(id) || filepath.IsAbs(id) }) {
		return ids
	}
	if slices.ContainsFunc(a.GPUs, func(g GPU) bool { return g.UUID == "" }) {
		return numbers(len(ids))
	}
	for i, g := range a.GPUs {
		ids[i] = g.UUID
	}
	return ids
}

// Number has Env name the GPUs 0, 1, … to CUDA, and reports whether it could. Numbers mean the task's
// own GPUs only where it can open no others, and cannot name a MIG slice.
func (a *Allocation) Number() bool {
	nodes := a.CheckNodes()
	a.numbered = a.Container && nodes.Mismatch == nil && nodes.Gateway == "" && !slices.ContainsFunc(a.GPUs, GPU.IsSlice)
	if a.numbered { // so that the variables list them in the same order
		slices.SortStableFunc(a.GPUs, func(x, y GPU) int { return cmp.Compare(x.BusID, y.BusID) })
	}
	return a.numbered
}

func numbers(count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}

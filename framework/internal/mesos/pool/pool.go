// Package pool adds up an offer's resources, and carves tasks out of them.
package pool

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Pool is an offer's resources, from which tasks are carved. One name may
// stand several times, reserved and not. The reservation is part of a
// resource's identity, so what is taken is a copy of the offered entry with
// only its value changed.
type Pool struct {
	gpuResource string
	entries     []mesos.Resource // reserved ones first, which no other framework can use
	taken       []placement.Milli
}

// New returns the offered resources that a task may use. GPUs are in a set named gpuResource, or "gpus".
func New(offered []mesos.Resource, gpuResource string) *Pool {
	entries := make([]mesos.Resource, 0, len(offered))
	for _, reserved := range []bool{true, false} {
		for _, r := range offered {
			// Volumes, whole disks and resources that may be taken back are not for a job's sandbox.
			if isReserved(r) == reserved && r.Disk == nil && r.Revocable == nil && r.Shared == nil {
				entries = append(entries, r)
			}
		}
	}
	return &Pool{gpuResource: gpuResource, entries: entries, taken: make([]placement.Milli, len(entries))}
}

func reservedFor(r mesos.Resource) string {
	if n := len(r.Reservations); n > 0 {
		return r.Reservations[n-1].GetRole()
	}
	return r.GetRole()
}

func isReserved(r mesos.Resource) bool { return reservedFor(r) != job.Unreserved }

func (p *Pool) namesGPUs(r mesos.Resource) bool {
	return r.GetType() == mesos.SET && (r.Name == p.gpuResource || r.Name == "gpus")
}

func isPorts(r mesos.Resource) bool { return r.GetType() == mesos.RANGES && r.Name == "ports" }

// Sum returns all that was offered.
func (p *Pool) Sum() placement.Resources {
	sum := p.sumOf(p.entries)
	var roles []string
	for _, r := range p.entries {
		if isReserved(r) {
			roles = append(roles, reservedFor(r))
		}
	}
	if n := len(roles); n > 0 {
		slices.Sort(roles)
		sum.Split = &placement.Split{Roles: slices.Compact(roles), Reserved: p.sumOf(p.entries[:n]), Unreserved: p.sumOf(p.entries[n:])}
	}
	return sum
}

func (p *Pool) sumOf(entries []mesos.Resource) placement.Resources {
	var sum placement.Resources
	scalars := map[string]placement.Milli{}
	for _, r := range entries {
		switch {
		case r.GetType() == mesos.SCALAR:
			scalars[r.Name] += placement.ToMilli(r.Scalar.GetValue())
		case p.namesGPUs(r):
			sum.GPUItems = append(sum.GPUItems, r.Set.GetItem()...)
		case isPorts(r):
			for _, ports := range r.Ranges.GetRange() {
				sum.Ports = append(sum.Ports, placement.PortRange{Begin: int(ports.Begin), End: int(ports.End)})
			}
		}
	}
	sum.CPUs, sum.Mem, sum.Disk = scalars["cpus"], scalars["mem"], scalars["disk"]
	sum.GPUCount = int(scalars["gpus"].Float())
	return sum
}

// Take carves out an amount that placement found in the pool's sum.
func (p *Pool) Take(amount placement.Resources) []mesos.Resource {
	scalars := map[string]placement.Milli{
		"cpus": amount.CPUs, "mem": amount.Mem, "disk": amount.Disk, "gpus": placement.ToMilli(float64(amount.GPUCount)),
	}
	items := slices.Clone(amount.GPUItems)

	taken := make([]mesos.Resource, 0, 3) // cpus, mem and GPUs, as a rule
	for i, r := range p.entries {
		switch {
		case amount.KeepsOffReserved && isReserved(r):
		case r.GetType() == mesos.SCALAR:
			share := min(scalars[r.Name], placement.ToMilli(r.Scalar.GetValue())-p.taken[i])
			if share > 0 {
				scalars[r.Name] -= share
				p.taken[i] += share
				r.Scalar = &mesos.Value_Scalar{Value: share.Float()}
				taken = append(taken, r)
			}
		case p.namesGPUs(r):
			var here []string
			for _, item := range r.Set.GetItem() {
				if at := slices.Index(items, item); at >= 0 {
					here, items = append(here, item), slices.Delete(items, at, at+1)
				}
			}
			if len(here) > 0 {
				r.Set = &mesos.Value_Set{Item: here}
				taken = append(taken, r)
			}
		case isPorts(r):
			if here := portsIn(r.Ranges.GetRange(), amount.Ports); len(here) > 0 {
				r.Ranges = &mesos.Value_Ranges{Range: here}
				taken = append(taken, r)
			}
		}
	}
	return taken
}

func portsIn(offered []mesos.Value_Range, wanted []placement.PortRange) []mesos.Value_Range {
	var found []mesos.Value_Range
	for _, ports := range wanted {
		want := mesos.Value_Range{Begin: uint64(ports.Begin), End: uint64(ports.End)}
		if slices.ContainsFunc(offered, func(r mesos.Value_Range) bool { return r.Begin <= want.Begin && want.End <= r.End }) {
			found = append(found, want)
		}
	}
	return found
}

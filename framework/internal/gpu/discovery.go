package gpu

import (
	"cmp"
	"slices"
	"strings"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// RedeclareFix is how an agent's resources or attributes are changed. Mesos would refuse a plain restart.
const RedeclareFix = "drain and stop it, remove meta/slaves/latest from its work folder, and start it with the flags from `tfmesos agent-config`"

// MissingReason says why a device that is Missing is given to no task.
const MissingReason = "the agent declares it, but the host's driver does not list it: look for Xid errors in the kernel's log; " +
	"or, if the card was removed or its MIG slices have changed, drain the agent, remove meta/slaves/latest from its work folder, " +
	"and start it with the flags from `tfmesos agent-config`"

// Link is the path between two GPUs.
type Link struct {
	// A and B are UUIDs.
	A, B string
	// Kind is as nvidia-smi topo -m has it: NV1 and up, PIX, PXB, PHB, NODE or SYS.
	Kind string
}

// driverList is what a host's driver says about its GPUs. The zero value is a host that was never discovered.
type driverList struct {
	discovered bool
	// installed is false on a host with no driver, which contradicts no attribute.
	installed bool
	devices   []Device
	// indexed is set if a device's position is its index.
	indexed bool
	// faults says, by id, why a device can run no task. hostFault is set if none can, whatever its id.
	faults    map[string]string
	hostFault string
}

func readDriverList(found *tfmesospb.Discovery) driverList {
	list := driverList{
		discovered: found != nil,
		installed:  len(found.GetGpus()) > 0 || found.GetDriverVersion() != "",
		indexed:    found.GetIndexed(),
		faults:     map[string]string{},
	}
	for _, g := range found.GetGpus() {
		id, named := g.GetUuid(), uuidPattern.MatchString(g.GetUuid())
		if id == "" && g.GetFault() != "" { // It keeps its place, so that the others keep their indexes.
			id, named = g.GetBusId(), true
		}
		if _, twice := find(list.devices, id); twice || !named {
			list.indexed = false
			continue
		}
		list.devices = append(list.devices, Device{
			ID: id, Path: g.GetPath(), BusID: g.GetBusId(), Model: g.GetModel(), MemoryMiB: g.GetMemoryMib(), Missing: id != g.GetUuid(),
		})
		if g.GetFault() != "" {
			list.faults[id] = g.GetFault()
		}
	}
	if found.GetGpuProblem() != "" && len(list.devices) > 0 && len(list.faults) == len(list.devices) {
		list.hostFault = list.faults[list.devices[0].ID]
	}
	list.indexed = list.indexed && list.installed && !slices.ContainsFunc(list.devices, Device.IsSlice)
	return list
}

// Fault says why discovery found that a GPU can run no task, with the fix, or returns "".
func (h *Host) Fault(id string) string {
	return cmp.Or(h.driver.hostFault, h.driver.faults[id])
}

// KeepFigures gives the GPUs of a discovery the model and memory that an earlier one
// had, where a fault has kept nvidia-smi from telling them this time.
func KeepFigures(found, earlier *tfmesospb.Discovery) {
	for _, g := range found.GetGpus() {
		i := slices.IndexFunc(earlier.GetGpus(), func(old *tfmesospb.FoundGPU) bool { return old.GetUuid() == g.GetUuid() })
		if g.GetMemoryMib() == 0 && i >= 0 {
			g.Model, g.MemoryMib = cmp.Or(earlier.Gpus[i].GetModel(), g.GetModel()), earlier.Gpus[i].GetMemoryMib()
		}
	}
}

// refresh returns what the driver says about a declared device.
func (l driverList) refresh(declared Device) Device {
	if fresh, listed := find(l.devices, declared.ID); listed {
		fresh.Path = cmp.Or(fresh.Path, declared.Path) // An old driver gives no minor.
		return fresh
	}
	if l.wouldList(declared) {
		// Its minor may be another card's by now.
		declared.Missing, declared.Path = true, ""
	}
	return declared
}

// wouldList reports whether the list would contain the device under this id, if the host had it.
func (l driverList) wouldList(d Device) bool {
	if _, isIndex := asIndex(d.ID); isIndex || !l.installed {
		return false
	}
	if !d.IsSlice() {
		return true
	}
	// Only nvidia-smi lists slices, and a new driver also takes their old ids.
	return !strings.Contains(d.ID, "/") && (l.indexed || slices.ContainsFunc(l.devices, Device.IsSlice))
}

func readLinks(found *tfmesospb.Discovery) []Link {
	var links []Link
	for _, l := range found.GetLinks() {
		links = append(links, Link{A: l.GetA(), B: l.GetB(), Kind: l.GetKind()})
	}
	if links != nil {
		return links
	}
	// With no nvidia-smi, the kernel still tells the NUMA nodes.
	for i, a := range found.GetGpus() {
		for _, b := range found.GetGpus()[i+1:] {
			if a.NumaNode != nil && b.NumaNode != nil {
				links = append(links, Link{A: a.GetUuid(), B: b.GetUuid(), Kind: map[bool]string{true: "NODE", false: "SYS"}[a.GetNumaNode() == b.GetNumaNode()]})
			}
		}
	}
	return links
}

// DockerRuntimes returns the runtimes through which a host's Docker can use its GPUs, the best first.
func DockerRuntimes(found *tfmesospb.Discovery) []string {
	noPath := slices.ContainsFunc(found.GetGpus(), func(g *tfmesospb.FoundGPU) bool { return g.GetPath() == "" })
	return slices.DeleteFunc(slices.Clone(found.GetDocker().GetGpuRuntimes()), func(name string) bool {
		runtime, err := ParseRuntime(name)
		return err != nil || runtime == RuntimeDevices && noPath
	})
}

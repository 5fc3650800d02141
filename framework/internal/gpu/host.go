package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Runtime is the way in which GPUs enter a container.
type Runtime string

// The values of the attribute gpu_runtime.
const (
	RuntimeGPUs    Runtime = "gpus"    // docker run --gpus
	RuntimeNvidia  Runtime = "nvidia"  // docker run --runtime=nvidia
	RuntimeCDI     Runtime = "cdi"     // docker run --device=nvidia.com/gpu=…
	RuntimeDevices Runtime = "devices" // device nodes and a driver volume
	RuntimeMesos   Runtime = "mesos"   // Mesos's own isolator chooses
)

// The agent attributes that describe GPUs.
const (
	AttributeIDs       = "gpu_ids"
	AttributeInventory = "gpus"
	AttributeRuntime   = "gpu_runtime"
	AttributeSimulated = "gpu_simulated"
)

// DefaultResource names the set resource whose items are GPUs.
const DefaultResource = "gpu_ids"

// Host is what an agent's attributes, and the discovery of its host, say about its GPUs.
type Host struct {
	Runtime Runtime
	// Devices are the GPUs that the attribute gpu_ids names, in its order; or else
	// those of the inventory; or else all that were discovered.
	Devices []Device
	// Driver is the driver's version.
	Driver string
	// Simulated is the absolute folder of the host's simulated GPUs, or "".
	Simulated string
	Links     []Link
	// Problem, if not empty, says why no GPU task can run here and how to fix that.
	Problem string

	// inventory is that of the attribute gpus, by index.
	inventory []Device
	driver    driverList
	// unnamed is set if no attribute says which of the discovered GPUs are the agent's.
	unnamed bool
}

// Describe joins an agent's attributes, given as text, with what was found on
// its host, which may be nil. The attributes say which GPUs are the agent's;
// about everything else the discovery is fresher, unless it found no driver.
func Describe(attributes map[string]string, found *tfmesospb.Discovery) Host {
	h := Host{Runtime: RuntimeGPUs, Links: readLinks(found), driver: readDriverList(found)}
	if err := h.read(attributes, found); err != nil {
		h.Problem = err.Error()
	}
	return h
}

func (h *Host) read(attributes map[string]string, found *tfmesospb.Discovery) error {
	if dir := cmp.Or(found.GetSimulatedDir(), attributes[AttributeSimulated]); dir != "" {
		if err := CheckSimulatedDir(dir); err != nil {
			return err
		}
		h.Simulated = path.Clean(dir)
	}
	if err := h.readRuntime(attributes, found); err != nil {
		return err
	}
	if blob := attributes[AttributeInventory]; isInventory(blob) {
		var err error
		if h.Driver, h.inventory, err = decodeInventory(blob); err != nil && len(h.driver.devices) == 0 {
			return fmt.Errorf("the GPU inventory in attribute %s is damaged (%w): restart the agent with the whole output of %s",
				AttributeInventory, err, h.inventorySource())
		}
	}
	h.Driver = cmp.Or(found.GetDriverVersion(), h.Driver)
	if problem := found.GetGpuProblem(); problem != "" && len(h.driver.devices) == 0 {
		return errors.New(problem)
	}
	if problem := found.GetDocker().GetCdiProblem(); h.Runtime == RuntimeCDI {
		h.driver.hostFault = cmp.Or(h.driver.hostFault, problem)
	}

	for _, d := range h.inventory {
		h.Devices = append(h.Devices, h.driver.refresh(d))
	}
	if len(h.Devices) == 0 && len(h.driver.devices) > 0 {
		h.Devices, h.unnamed = h.driver.devices, true
	}
	if h.Runtime == RuntimeDevices {
		if err := h.checkNodesAndDriver(); err != nil {
			return err
		}
	}
	if list := attributes[AttributeIDs]; list != "" {
		if err := h.selectDevices(strings.Split(list, ",")); err != nil {
			return fmt.Errorf("attribute %s: %w", AttributeIDs, err)
		}
	}
	return nil
}

// ParseRuntime returns the runtime with the given name. Its error completes a sentence that starts with the flag or attribute.
func ParseRuntime(name string) (Runtime, error) {
	switch runtime := Runtime(name); runtime {
	case RuntimeGPUs, RuntimeNvidia, RuntimeCDI, RuntimeDevices, RuntimeMesos:
		return runtime, nil
	}
	return "", fmt.Errorf("is %q: set it to gpus, nvidia, cdi, devices or mesos", name)
}

func (h *Host) readRuntime(attributes map[string]string, found *tfmesospb.Discovery) error {
	switch name, docker := attributes[AttributeRuntime], DockerRuntimes(found); {
	case name != "":
		runtime, err := ParseRuntime(name)
		if err != nil {
			return fmt.Errorf("attribute %s %w", AttributeRuntime, err)
		}
		h.Runtime = runtime
	case found.GetGpuIsolator():
		h.Runtime = RuntimeMesos
	case isInventory(attributes[AttributeInventory]):
		h.Runtime = RuntimeDevices
	case len(h.driver.devices) > 0 && len(docker) > 0:
		h.Runtime = Runtime(docker[0])
	}
	if h.Simulated != "" && h.Runtime != RuntimeMesos {
		h.Runtime = RuntimeDevices
	}
	return nil
}

// checkNodesAndDriver checks that all is known that the devices runtime needs.
func (h *Host) checkNodesAndDriver() error {
	if len(h.Devices) == 0 || slices.ContainsFunc(h.Devices, lacksPath) {
		return h.errNoPath("each GPU")
	}
	if h.Driver == "" && h.Simulated == "" {
		return fmt.Errorf("the GPU inventory has no driver version, which names the driver's volume: restart the agent with the output of %s",
			h.inventorySource())
	}
	return nil
}

func lacksPath(d Device) bool { return d.Path == "" && !d.Missing }

// selectDevices narrows the host to the GPUs that items name.
func (h *Host) selectDevices(items []string) error {
	var selected []Device
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		d, err := h.Resolve(item)
		if err != nil {
			return err
		}
		if _, twice := find(selected, d.ID); twice {
			return fmt.Errorf("GPU %s is listed twice: list each once", d.ID)
		}
		selected = append(selected, d)
	}
	h.Devices, h.unnamed = selected, false
	return nil
}

// Resolve returns the device that an item of a set resource names. An index
// becomes a UUID where nvidia-smi's order or the inventory is known. A GPU that
// the driver does not list is no error, but Missing, so that the others stay usable.
func (h Host) Resolve(item string) (Device, error) {
	if h.Problem != "" {
		return Device{}, errors.New(h.Problem)
	}
	// The usual case, which is on the path of every launch.
	if d, known := find(h.Devices, item); known && strings.HasPrefix(item, "GPU-") && (h.Runtime != RuntimeDevices || !lacksPath(d)) {
		return d, nil
	}
	if err := checkID(item); err != nil {
		return Device{}, err
	}
	d, known := find(slices.Concat(h.inventory, h.Devices), item)
	if !known {
		d = Device{ID: item}
	}
	switch index, isIndex := asIndex(item); {
	case isIndex && h.driver.indexed && index < len(h.driver.devices):
		d = h.driver.devices[index]
	case isIndex && h.driver.indexed:
		d = Device{ID: item, Missing: true}
	case isIndex && index < len(h.inventory):
		d = h.inventory[index]
	case isIndex && len(h.inventory) > 0:
		return Device{}, fmt.Errorf("there is no GPU %d in the agent's inventory of %d: declare the UUIDs that `nvidia-smi -L` prints",
			index, len(h.inventory))
	}
	if d = h.driver.refresh(d); h.Runtime == RuntimeDevices && lacksPath(d) {
		return Device{}, h.errNoPath(item)
	}
	return d, nil
}

// Identify returns the GPUs behind a scalar gpus resource, given that the agent
// has at least count of them. Where an attribute names them it returns all that
// are named, some perhaps Missing; otherwise the first count that were discovered.
// It never invents indexes, since two tasks could then be given one GPU.
func (h Host) Identify(count int) ([]Device, error) {
	const fix = RedeclareFix
	switch {
	case h.Problem != "":
		return nil, errors.New(h.Problem)
	case len(h.Devices) >= count && h.unnamed:
		return slices.Clone(h.Devices[:count]), nil
	case len(h.Devices) >= count:
		return slices.Clone(h.Devices), nil
	case h.unnamed, len(h.Devices) == 0 && h.driver.installed:
		return nil, fmt.Errorf("the agent offers gpus:%d but its host's driver lists %d: "+
			"if a card has failed, the kernel's log says why; to use what is there, %s", count, len(h.Devices), fix)
	}
	known := "does not say which they are"
	if len(h.Devices) > 0 {
		known = fmt.Sprintf("names only %d", len(h.Devices))
	} else if h.driver.discovered {
		known += ", and its host has no NVIDIA driver to ask"
	}
	return nil, fmt.Errorf("the agent offers gpus:%d but %s: %s, which name each UUID of `nvidia-smi -L` in --resources='%s:{GPU-…,GPU-…}'",
		count, known, fix, DefaultResource)
}

// AgentFlags returns the values of mesos-agent's --resources and --attributes
// that declare the host's GPUs, or "" if it has none.
//
// An agent whose attributes change cannot recover its tasks, so those of a real
// host contain no driver version and no device path: discovery finds them.
func (h Host) AgentFlags() (resources, attributes string) {
	if len(h.Devices) == 0 {
		return "", ""
	}
	if h.Simulated != "" {
		return h.resource(), AttributeInventory + ":" + encodeInventory(h.Driver, h.Devices) + ";" + AttributeSimulated + ":" + h.Simulated
	}
	return h.resource(), AttributeIDs + ":" + strings.Join(IDs(h.Devices), ",") + ";" + AttributeRuntime + ":" + string(h.Runtime)
}

// CheckSimulatedDir says why dir cannot contain simulated GPUs, if it cannot. Its
// path has to pass unchanged through a Mesos attribute and Docker's options.
func CheckSimulatedDir(dir string) error {
	if !path.IsAbs(dir) {
		return fmt.Errorf("the folder of simulated GPUs, %q, is relative: give its absolute path", dir)
	}
	for _, r := range dir {
		if unicode.IsSpace(r) || !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune(`:;,{}[]()"'`, r) {
			return fmt.Errorf("the folder of simulated GPUs, %q, has %q in its path, which a Mesos attribute or a Docker option cannot carry: "+
				"choose a path of letters, digits and / . _ -", dir, r)
		}
	}
	return nil
}

func (h Host) errNoPath(what string) error {
	if h.Simulated != "" {
		return fmt.Errorf("the device path of %s in the simulated folder %s is not known: run `tfmesos simulate-gpus %[2]s` on the agent's host, "+
			"and then `tfmesos doctor` to have it discovered", what, h.Simulated)
	}
	return fmt.Errorf("the devices runtime needs the device path of %s, which neither discovery nor the inventory in attribute %s gives: "+
		"restart the agent with the output of %s, or set its attribute %s to gpus, nvidia or cdi",
		what, AttributeInventory, h.inventorySource(), AttributeRuntime)
}

func (h Host) inventorySource() string {
	if h.Simulated != "" {
		return "`tfmesos simulate-gpus`"
	}
	return "nvidia-docker's /mesos/cli"
}

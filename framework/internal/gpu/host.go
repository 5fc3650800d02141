package gpu

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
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

// Host is what an agent's attributes say about its GPUs.
type Host struct {
	Runtime Runtime
	// Devices are the agent's GPUs in index order. Where the attribute gpu_ids
	// is set, they are the ones that it names, in its order.
	Devices []Device
	// Driver is the driver's version, from the inventory.
	Driver string
	// Simulated is the absolute folder of the host's simulated GPUs, or "".
	Simulated string
	// Problem, if not empty, says why no GPU task can run here and how to mend that.
	Problem string

	// A selection from the machine's GPUs says nothing about their indexes. When
	// Devices is one, inventory holds the whole list, if that is known.
	selection bool
	inventory []Device
}

// ReadHost reads an agent's attributes, given as text.
func ReadHost(attributes map[string]string) Host {
	h := Host{Runtime: RuntimeGPUs}
	if err := h.read(attributes); err != nil {
		h.Problem = err.Error()
	}
	return h
}

func (h *Host) read(attributes map[string]string) error {
	if dir := attributes[AttributeSimulated]; dir != "" {
		if err := CheckSimulatedDir(dir); err != nil {
			return fmt.Errorf("attribute %s: %w", AttributeSimulated, err)
		}
		h.Simulated = path.Clean(dir)
	}
	if blob := attributes[AttributeInventory]; isInventory(blob) {
		h.Runtime = RuntimeDevices
		var err error
		if h.Driver, h.Devices, err = decodeInventory(blob); err != nil {
			return fmt.Errorf("the GPU inventory in attribute %s is damaged (%w): restart the agent with the whole output of %s",
				AttributeInventory, err, h.inventorySource())
		}
	}
	if err := h.readRuntime(Runtime(attributes[AttributeRuntime])); err != nil {
		return err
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

func (h *Host) readRuntime(runtime Runtime) error {
	const choices = "gpus, nvidia, cdi or devices"
	switch runtime {
	case "":
	case RuntimeGPUs, RuntimeNvidia, RuntimeCDI, RuntimeDevices:
		h.Runtime = runtime
	case RuntimeMesos:
		h.Runtime = runtime
		return fmt.Errorf("%s:%s is not supported yet: enable the agent's Docker containerizer and set the attribute to %s",
			AttributeRuntime, runtime, choices)
	default:
		return fmt.Errorf("attribute %s is %q: set it to %s", AttributeRuntime, runtime, choices)
	}
	if h.Simulated != "" {
		h.Runtime = RuntimeDevices
	}
	return nil
}

// checkNodesAndDriver checks that the inventory holds all that the devices runtime needs.
func (h *Host) checkNodesAndDriver() error {
	if len(h.Devices) == 0 || slices.ContainsFunc(h.Devices, func(d Device) bool { return d.Path == "" }) {
		return h.errNoPath("each GPU")
	}
	if h.Driver == "" && h.Simulated == "" {
		return fmt.Errorf("the GPU inventory has no driver version, which names the driver's volume: restart the agent with the output of %s",
			h.inventorySource())
	}
	return nil
}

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
	h.narrow(selected)
	return nil
}

func (h *Host) narrow(devices []Device) {
	if !slices.Equal(devices, h.Devices) {
		h.selection, h.inventory, h.Devices = true, h.Devices, devices
	}
}

// Resolve returns the device that an item of a set resource names. An index
// becomes a UUID where the inventory knows it.
func (h Host) Resolve(item string) (Device, error) {
	if h.Problem != "" {
		return Device{}, errors.New(h.Problem)
	}
	if err := checkID(item); err != nil {
		return Device{}, err
	}
	inventory := h.Devices
	if h.selection {
		inventory = h.inventory
	}
	d, known := find(slices.Concat(h.Devices, inventory), item)
	if !known {
		d = Device{ID: item}
		if index, ok := asIndex(item); ok && len(inventory) > 0 {
			if index >= len(inventory) {
				return Device{}, fmt.Errorf("there is no GPU %d in the agent's inventory of %d: declare the UUIDs that `nvidia-smi -L` prints",
					index, len(inventory))
			}
			d = inventory[index]
		}
	}
	if h.Runtime == RuntimeDevices && d.Path == "" {
		return Device{}, h.errNoPath(item)
	}
	return d, nil
}

// Identify returns the GPUs behind a scalar gpus resource, given that the agent
// has at least count of them. It may return more than count. It never invents
// indexes, since two tasks could then be given one GPU.
func (h Host) Identify(count int) ([]Device, error) {
	if h.Problem != "" {
		return nil, errors.New(h.Problem)
	}
	if len(h.Devices) >= count {
		return slices.Clone(h.Devices), nil
	}
	known := "does not say which they are"
	if len(h.Devices) > 0 {
		known = fmt.Sprintf("names only %d", len(h.Devices))
	}
	return nil, fmt.Errorf("the agent offers gpus:%d but %s: restart it with --attributes='%s:GPU-…,GPU-…' "+
		"or, better, --resources='%s:{GPU-…,GPU-…}' in place of the count, listing every UUID that `nvidia-smi -L` prints",
		count, known, AttributeIDs, DefaultResource)
}

// AgentFlags returns the values of mesos-agent's --resources and --attributes
// that declare the host's GPUs, or "" if it has none.
//
// An agent whose attributes change cannot recover its tasks, so those of a real
// host hold no driver version and no device path. One that was read with the
// devices runtime, which needs both, is declared with the default runtime.
func (h Host) AgentFlags() (resources, attributes string) {
	if len(h.Devices) == 0 {
		return "", ""
	}
	ids := strings.Join(IDs(h.Devices), ",")
	resources = DefaultResource + ":{" + ids + "}"
	if h.Simulated != "" {
		return resources, AttributeInventory + ":" + encodeInventory(h.Driver, h.Devices) + ";" + AttributeSimulated + ":" + h.Simulated
	}
	attributes = AttributeIDs + ":" + ids
	if h.Runtime == RuntimeNvidia || h.Runtime == RuntimeCDI {
		attributes += ";" + AttributeRuntime + ":" + string(h.Runtime)
	}
	return resources, attributes
}

// CheckSimulatedDir says why dir cannot hold simulated GPUs, if it cannot. Its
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
	mend := "restart the agent with the output of " + h.inventorySource()
	if h.Simulated == "" {
		mend += fmt.Sprintf(", or set its attribute %s to gpus, nvidia or cdi", AttributeRuntime)
	}
	return fmt.Errorf("the devices runtime needs the device path of %s, which the inventory in attribute %s does not give: %s",
		what, AttributeInventory, mend)
}

func (h Host) inventorySource() string {
	if h.Simulated != "" {
		return "`tfmesos simulate-gpus`"
	}
	return "nvidia-docker's /mesos/cli"
}

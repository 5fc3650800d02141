package simulated

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// A Fault is something that real hosts suffer from.
type Fault string

// The faults of one card. The TensorFlow plugin and the simulated nvidia-smi read these names.
const (
	// Broken is the only one that nvidia-smi does not show: TensorFlow does not list the card.
	Broken    Fault = "broken"
	Lost      Fault = "lost"
	Reset     Fault = "reset"
	ECC       Fault = "ecc"
	Occupied  Fault = "occupied"
	NoKernels Fault = "no-kernels"
	// Display takes a little memory, as a desktop does, and leaves the card fit for tasks.
	Display Fault = "display"
)

// The faults of a whole host, under each of which a container with a GPU fails to start.
const (
	DriverMismatch Fault = "driver-mismatch"
	Refused        Fault = "refused"
	StaleCDI       Fault = "stale-cdi"
)

// WholeHost stands in a Change for the index of the host itself.
const WholeHost = -1

const (
	faultFile = "fault"
	// goneLibrary is one that a CDI spec names, and that an upgrade of the driver has removed.
	goneLibrary = "/usr/lib/simulated/libcuda.so.570.86.15"

	createFailed = "docker: Error response from daemon: failed to create task for container: failed to create shim task: " +
		"OCI runtime create failed: runc create failed: unable to start container process: error during container init: "
	hookFailed = createFailed + "error running prestart hook #0: exit status 1, stdout: , stderr: Auto-detected mode as 'legacy'\nnvidia-container-cli: "
)

var cardFaults = []Fault{Lost, Reset, ECC, Occupied, Display, NoKernels}

// refusals has what Docker says under each fault of a host.
var refusals = map[Fault]string{
	DriverMismatch: hookFailed + "initialization error: nvml error: driver/library version mismatch (simulated): unknown.\n",
	Refused:        hookFailed + "detection error: nvml error: unknown error (simulated): unknown.\n",
	StaleCDI:       createFailed + "failed to fulfil mount request: open " + goneLibrary + ": no such file or directory: unknown.\n",
}

// ParseFault reads INDEX=FAULT for a card, or FAULT alone for the whole host.
func ParseFault(text string) (index int, fault Fault, err error) {
	number, name, ofCard := strings.Cut(text, "=")
	if !ofCard && refusals[Fault(text)] != "" {
		return WholeHost, Fault(text), nil
	}
	if index, err = strconv.Atoi(number); err == nil && index >= 0 && slices.Contains(cardFaults, Fault(name)) {
		return index, Fault(name), nil
	}
	return 0, "", fmt.Errorf("%q is no fault: give INDEX= and one of %s; or for the whole host, one of %s",
		text, list(cardFaults), list(slices.Sorted(maps.Keys(refusals))))
}

func list(faults []Fault) string {
	names := make([]string, len(faults))
	for i, fault := range faults {
		names[i] = string(fault)
	}
	return strings.Join(names, ", ")
}

func (d *driver) setFault(index int, fault Fault) {
	if index == WholeHost {
		d.fault = fault
	} else {
		d.cards[index].fault = fault
	}
}

func (d *driver) saveFault() error {
	spec := ""
	if d.fault == StaleCDI {
		var devices []string
		for _, c := range d.cards {
			devices = append(devices, fmt.Sprintf(`{"name": %q}`, c.id))
		}
		spec = fmt.Sprintf(`{"kind": "nvidia.com/gpu", "devices": [%s], "containerEdits": {"mounts": [{"hostPath": %q}]}}`, strings.Join(devices, ", "), goneLibrary)
	}
	return cmp.Or(
		setFile(d.file(faultFile), string(d.fault)),
		setFile(d.file(gpu.SimulatedRefusal), refusals[d.fault]),
		setFile(filepath.Join(d.dir, "cdi", "nvidia.json"), spec),
	)
}

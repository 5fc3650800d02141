// Package gpu says which GPUs an agent has and how a task reaches the ones it
// was given. One list of devices becomes the task's NV_GPU, its Docker
// parameters and its locks, so that they cannot disagree.
//
// Only Local does I/O.
package gpu

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Device is one GPU or MIG slice. Its JSON tags are part of the store's format.
type Device struct {
	// ID is a full UUID, or the host's index if nothing better is known.
	ID string `json:"id,omitempty"`
	// Path is the device node on the host, or "" if it is not known. Its number
	// is the minor, which often differs from the index.
	Path      string `json:"path,omitempty"`
	BusID     string `json:"busId,omitempty"`
	Model     string `json:"model,omitempty"`
	MemoryMiB int64  `json:"memoryMiB,omitempty"`
	// Missing marks a GPU that the agent declares and a working driver does not list. See MissingReason.
	Missing bool `json:"missing,omitempty"`
}

// IsSlice reports whether the device is a MIG slice.
func (d Device) IsSlice() bool { return strings.HasPrefix(d.ID, "MIG-") }

// IDs returns the devices' ids, in order.
func IDs(devices []Device) []string {
	ids := make([]string, len(devices))
	for i, d := range devices {
		ids[i] = d.ID
	}
	return ids
}

// MarkSimulated returns text about a GPU, with a mark after it if the GPU is simulated.
func MarkSimulated(text string, simulated bool) string {
	if simulated {
		return text + " (simulated)"
	}
	return text
}

// Abbreviates reports whether text is the start of a UUID, with at least four of its digits. It may end in an ellipsis, as top prints it.
func Abbreviates(text, id string) bool {
	text = strings.TrimRight(text, "….")
	return len(text) >= len("GPU-1234") && uuidPattern.MatchString(id) && strings.HasPrefix(strings.ToLower(id), strings.ToLower(text))
}

var (
	uuidPattern  = regexp.MustCompile(`^(GPU(-[0-9A-Za-z]+)+|MIG(-[0-9A-Za-z]+)+(/[0-9]+/[0-9]+)?)$`)
	indexPattern = regexp.MustCompile(`^(0|[1-9][0-9]{0,3})$`)
)

// checkID refuses anything that does not name exactly one GPU. Docker and
// NVIDIA's runtime give words such as "all" and "void" meanings of their own.
func checkID(id string) error {
	// The first test is for speed, since each launch checks its agent's GPUs.
	if rest, whole := strings.CutPrefix(id, "GPU-"); whole && len(rest) == 36 && uuid.Validate(rest) == nil {
		return nil
	}
	if uuidPattern.MatchString(id) || indexPattern.MatchString(id) {
		return nil
	}
	return fmt.Errorf("%q does not name one GPU: use a UUID (GPU-… or MIG-…) or an index, as `nvidia-smi -L` prints them", id)
}

// asIndex returns the index that id is, if it is one.
func asIndex(id string) (int, bool) {
	if strings.HasPrefix(id, "GPU-") { // the usual case, for which Atoi would allocate an error
		return 0, false
	}
	index, err := strconv.Atoi(id)
	return index, err == nil && index >= 0
}

func find(devices []Device, id string) (Device, bool) {
	for _, d := range devices {
		if d.ID == id {
			return d, true
		}
	}
	return Device{}, false
}

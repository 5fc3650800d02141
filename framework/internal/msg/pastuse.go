package msg

import "time"

// PastUse is how much each user had of the cluster until some time. Its JSON tags are part of the store's format.
//
// The attempts on record give the use since then. So it is stored only when they would no longer add up, as when one is pruned.
type PastUse struct {
	// At is the time up to which use has been counted, and to which it has decayed.
	At time.Time `json:"at,omitzero"`
	// GPUSeconds is keyed by user. CPUs and memory count at the rates of package sharing.
	GPUSeconds map[string]float64 `json:"gpuSeconds,omitempty"`
}

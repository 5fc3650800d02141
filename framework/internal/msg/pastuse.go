package msg

import "time"

// PastUse is how much each user has had of the cluster lately. Its JSON tags are part of the store's format.
type PastUse struct {
	// At is the time to which the figures have been decayed.
	At time.Time `json:"at,omitzero"`
}

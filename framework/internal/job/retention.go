package job

import "time"

// Retention says how much is kept of finished work. A zero sets no limit.
type Retention struct {
	// For counts from a submission's end.
	For time.Duration
	// Runs is how many finished runs are kept, the latest to end.
	Runs int
}

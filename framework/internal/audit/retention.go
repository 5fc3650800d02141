package audit

import "time"

// Retention bounds the log. A limit of 0 is none.
type Retention struct {
	KeepFor     time.Duration
	KeepRecords int
}

// DefaultRetention holds where the config file says nothing.
var DefaultRetention = Retention{KeepFor: 365 * 24 * time.Hour, KeepRecords: 1_000_000}

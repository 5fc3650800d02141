// Package msg holds what goes into the scheduler and what comes out of it: events from Mesos, calls
// to Mesos, and changes to store. The connection and the store know the scheduler only by these.
package msg

// Effects is what the scheduler's caller must do, in the order of the fields.
type Effects struct {
	// Changes must be on disk before anything else is done, or told to a user.
	Changes Changes
	// Calls go to the master in order. They may be lost, provided that the
	// subscription is then opened anew.
	Calls []Call
	// Inquiries may be answered at leisure.
	Inquiries []Inquiry
}

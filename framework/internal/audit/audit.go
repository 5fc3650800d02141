// Package audit says what a record of the audit log holds: who did what, to which job, GPU, host or token.
//
// The JSON tags in this package are part of the store's format.
package audit

import "time"

// Record is one action on one thing. A request that changes three jobs leaves three.
type Record struct {
	// Seq orders the records. The store sets it.
	Seq uint64    `json:"-"`
	At  time.Time `json:"at"`
	Actor
	// Action is a verb, which is the command's name where there is one, such as "kill".
	Action string `json:"action"`
	Kind   Kind   `json:"kind"`
	// Name is a job's id, a GPU's UUID, a hostname, a token's id, and so on.
	Name string `json:"name,omitempty"`
	// Run and Owner are a job's. Owner is also the user of a token.
	Run   string `json:"run,omitempty"`
	Owner string `json:"owner,omitempty"`
	// Detail says the rest, such as "priority 5". It never holds a job's command or variables.
	Detail string `json:"detail,omitempty"`
}

// Actor is who acted.
type Actor struct {
	// User is "" for the operator.
	User string `json:"user,omitempty"`
	// Token is the id of the user's token, and From the address or the local account that the action came from.
	Token string `json:"token,omitempty"`
	From  string `json:"from,omitempty"`
}

// Kind is the kind of thing that was acted on.
type Kind string

// The kinds.
const (
	Job     Kind = "job"
	Group   Kind = "group"
	GPU     Kind = "gpu"
	Host    Kind = "host"
	Token   Kind = "token"
	Image   Kind = "image"
	Upload  Kind = "upload"
	Cluster Kind = "cluster"
	Server  Kind = "server"
)

// Query selects records, the newest first.
type Query struct {
	// Before, if not 0, leaves out the record with that Seq and all later ones.
	Before uint64
	// Since, if set, leaves out earlier records.
	Since time.Time
	Match func(*Record) bool
	// Text, if set, is a part of some field of every record that Match takes. A store can pass over the others without decoding them.
	Text  string
	Limit int
}

// Package refusal says in what way a request is refused, so that no caller has to read its message.
package refusal

import "fmt"

// Kind is an error that every refusal of that kind wraps.
type Kind string

// The kinds of refusal.
const (
	Invalid           Kind = "invalid"
	Forbidden         Kind = "forbidden"
	NotFound          Kind = "not found"
	Conflict          Kind = "conflict"
	Unsuitable        Kind = "unsuitable" // well formed, but not for this cluster
	UnknownDependency Kind = "unknown dependency"
	QueueFull         Kind = "the queue is full"
	Offline           Kind = "not connected to the Mesos master"
	CannotStore       Kind = "the server cannot store changes"
	Stopped           Kind = "the scheduler has stopped"
)

func (k Kind) Error() string { return string(k) }

// Because returns a refusal of this kind, whose message is only the formatted text.
func (k Kind) Because(format string, args ...any) error {
	return refusal{k, fmt.Sprintf(format, args...)}
}

type refusal struct {
	kind Kind
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

package msg

import "encoding/json"

// Webhook is an event that waits to be delivered to one receiver. Its JSON tags are part of the store's format.
type Webhook struct {
	WebhookKey `json:"-"`
	// ID is the same for each receiver and each try.
	ID   string          `json:"id"`
	Body json.RawMessage `json:"body"`
}

// WebhookKey is a webhook's place in its receiver's backlog.
type WebhookKey struct {
	Receiver string
	Seq      uint64
}

// Backlog says that a receiver's stored webhooks have each Seq from First up to, but not including, End.
type Backlog struct{ First, End uint64 }

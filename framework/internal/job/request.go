package job

// Request identifies a request that came with an Idempotency-Key, so that a repeat of it makes no second run.
type Request struct {
	// Key is a hash of the sender's name and key, and Digest one of what was asked for.
	Key    string `json:"key"`
	Digest string `json:"digest"`
	// Warnings are those of its admission. Only the first of its runs has them.
	Warnings []string `json:"warnings,omitempty"`
}

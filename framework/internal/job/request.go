package job

import "slices"

// Request identifies a request that came with an Idempotency-Key, so that a repeat of it makes no second run.
type Request struct {
	// Key is a hash of the sender's name and key, and Digest one of what was asked for.
	Key    string `json:"key"`
	Digest string `json:"digest"`
	// Warnings are those of its admission. Only the first of its runs has them.
	Warnings []string `json:"warnings,omitempty"`
}

// maxScalings is how many requests that made no run a service's run records.
const maxScalings = 100

// RecordScaling notes a request that has scaled the service, or left it as it was. A nil request has no key.
func (s *Service) RecordScaling(request *Request) {
	if request != nil { // in a new list, since readers share the old one
		s.Scalings = slices.Concat(s.Scalings[max(0, len(s.Scalings)+1-maxScalings):], []*Request{request})
	}
}

// Requests returns those that the run records.
func (r *Run) Requests() (all []*Request) {
	if r.Request != nil {
		all = append(all, r.Request)
	}
	if r.Service != nil {
		all = append(all, r.Service.Scalings...)
	}
	return all
}

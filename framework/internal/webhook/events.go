// Package webhook tells other systems what happens to jobs, GPUs and hosts.
//
// An Outbox stands between the engine and the store. It adds each event to the commit of the change that causes it,
// and a goroutine for each receiver delivers the stored ones in order. Requests follow Standard Webhooks.
package webhook

import (
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/plain"
)

// Types lists the types of event.
var Types = []string{
	"job.started", "job.succeeded", "job.failed", "job.killed", "rollout.failed",
	"gpu.faulty", "gpu.missing", "gpu.quarantined", "gpu.disabled", "gpu.healthy",
	"host.lost", "host.faulty", "host.healthy",
}

// Patterns returns all that a receiver may ask for: each type, each family such as job.*, and *.
func Patterns() []string {
	patterns := slices.Clone(Types)
	for _, t := range Types {
		if family := familyOf(t); !slices.Contains(patterns, family) {
			patterns = append(patterns, family)
		}
	}
	return append(patterns, "*")
}

func familyOf(eventType string) string {
	family, _, _ := strings.Cut(eventType, ".")
	return family + ".*"
}

// event is the body of a request.
type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

type healthData struct {
	Host      string     `json:"host"`
	GPU       string     `json:"gpu,omitempty"`
	Model     string     `json:"model,omitempty"`
	Health    msg.Health `json:"health"`
	Was       msg.Health `json:"was"`
	Reason    string     `json:"reason,omitempty"`
	Simulated bool       `json:"simulated"`
}

func healthEvent(change msg.HealthChange, now time.Time) event {
	family, name := "gpu.", string(change.Health)
	if change.GPU == "" {
		family = "host."
	}
	if change.Health == msg.Healthy {
		name = "healthy"
	}
	return event{family + name, now, healthData{
		Host: change.Host, GPU: change.GPU, Model: change.Model, Health: change.Health, Was: change.Was,
		Reason: plain.Text(change.Reason), Simulated: change.Simulated,
	}}
}

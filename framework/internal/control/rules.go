package control

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// Rules are what the operator has set for requests. They may change while the server runs.
type Rules struct {
	// Policy says what jobs may reach, and Secrets holds what they may ask for.
	Policy  policy.Policy
	Secrets secret.Store
	Sharing sharing.Config
	// Namespaces gives each user the ids under their own name.
	Namespaces bool
	// Jobs is what the config file adds to every job.
	Jobs spec.Settings
	// MaxQueuedTasks and MaxRequestRate, which is for each user and second, are 0 for their defaults.
	MaxQueuedTasks, MaxRequestRate int
}

// Rules returns those in force, which must not be changed.
func (c *Control) Rules() *Rules { return c.rules.Load() }

// Reconfigure puts other rules in force. Jobs that have been admitted stay as they are.
func (c *Control) Reconfigure(rules Rules) error {
	return c.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		c.rules.Store(&rules)
		return s.Apply(now, scheduler.Reconfigure{Sharing: rules.Sharing})
	})
}

package control

import (
	"bytes"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// minSecret is the executor's: a shorter value is too common a text to hide.
const minSecret = 4

// Copied tells the scheduler that an attempt's outputs are on the server, or with lost, why some are not.
func (c *Control) Copied(a *job.Attempt, lost string, warnings []string) error {
	done := scheduler.Copied{TaskID: a.ID, EndedAt: a.EndedAt, Lost: c.mask(a, lost)}
	for _, warning := range warnings {
		done.Warnings = append(done.Warnings, c.mask(a, warning))
	}
	return c.apply(done)
}

// CopyDelayed shows with an attempt why its outputs cannot be copied for now, or with "", no longer does.
func (c *Control) CopyDelayed(a *job.Attempt, problem string) error {
	return c.apply(scheduler.CopyDelayed{TaskID: a.ID, Problem: c.mask(a, problem)})
}

// mask hides an attempt's secrets in a text that any user may read. A download may be named after a URL that has one.
func (c *Control) mask(a *job.Attempt, text string) string {
	if text == "" {
		return ""
	}
	if run := c.Records.RunOfTask(a.ID); run != nil {
		for _, secret := range run.Spec.Role(run.TaskOf(a.ID).Role).Secrets {
			value, _ := c.Rules().Secrets.Value(secret.File, secret.Variable != "") // it may have been removed
			if value = bytes.TrimSpace(value); len(value) >= minSecret {
				text = strings.ReplaceAll(text, string(value), "[secret]")
			}
		}
	}
	return text
}

package msg

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The JSON tags in this file are part of the store's format.

// Snapshot is the stored state from which a scheduler starts.
type Snapshot struct {
	FrameworkID string
	Fleet       Fleet
	History     History
	PastUse     PastUse
	Runs        []*job.Run // by Seq
}

// Changes lists the records to store. They point into the scheduler's state,
// so they must be written or copied before its next step. Only attempts never change, and may be kept.
type Changes struct {
	// FrameworkID is non-nil if the id changed.
	FrameworkID *string
	Fleet       *Fleet
	Runs        []*job.Run
	Tasks       []TaskOf
	History     *History
	PastUse     *PastUse
	// Audit is appended to the audit log.
	Audit []audit.Record
	// Webhooks are added to their receivers' backlogs, and then RemovedWebhooks are deleted.
	Webhooks        []Webhook
	RemovedWebhooks []WebhookKey
	// Pruned runs are deleted with their tasks, after all else is written.
	Pruned []*job.Run
	// Sampled tasks have new samples of their GPUs or new metrics, which are shown and not stored.
	Sampled []TaskOf
	// Health comes with a change of Fleet.Reported, and is not stored.
	Health []HealthChange
	// Lists are to be written, in this order, and are not stored.
	Lists []List
}

// Empty reports whether there is nothing to store.
func (c Changes) Empty() bool {
	return c.FrameworkID == nil && c.Fleet == nil && len(c.Runs) == 0 && len(c.Tasks) == 0 && c.History == nil && len(c.Pruned) == 0 &&
		c.PastUse == nil && len(c.Audit) == 0 && len(c.Webhooks) == 0 && len(c.RemovedWebhooks) == 0
}

// List asks for a folder's job.ExperimentsFile. The scheduler waits to be told how that went.
type List struct {
	// Sweep is the id of a submission, and Name tells the list from its others.
	Sweep, Name string
	// Dir is the sweep's own folder, or one in its job.SubsetsDir, which also needs its links.
	Dir string
	// Runs has the ids of the experiments.
	Runs []string
}

// TaskOf is a task with its run.
type TaskOf struct {
	Run  *job.Run
	Task *job.Task
}

// Fleet is what has been decided about hosts and GPUs. It goes by names that outlive an agent's id.
type Fleet struct {
	// OutOfUse is keyed by a GPU's UUID, or by HOST/INDEX.
	OutOfUse map[string]Condition `json:"outOfUse,omitempty"`
	// Drained is keyed by hostname, and says whether the host's tasks are evicted.
	Drained map[string]bool `json:"drained,omitempty"`
	Images  []StandingImage `json:"images,omitempty"`
	// Groups is keyed by id.
	Groups map[string]Group `json:"groups,omitempty"`
	// Reported is keyed by hostname. It is nil unless the server has webhooks.
	Reported map[string]*ReportedHost `json:"reported,omitzero"`
}

// Condition says whether a GPU is in use, and why not.
type Condition struct {
	Health Health `json:"health"`
	Reason string `json:"reason"`
}

// Health says whether a GPU is in use.
type Health string

// A GPU's health. Only Quarantined and Disabled are stored.
const (
	Healthy     Health = "ok"
	Suspect     Health = "suspect"
	Missing     Health = "missing"
	Faulty      Health = "faulty"
	Quarantined Health = "quarantined"
	Disabled    Health = "disabled"
)

// StandingImage is an image that every matching agent is to have.
type StandingImage struct {
	Image       string           `json:"image"`
	Constraints []job.Constraint `json:"constraints,omitempty"`
}

// Group is one of Marathon's groups that was created as such, and so exists even with no app in it.
type Group struct {
	Owner   string    `json:"owner,omitempty"`
	Version time.Time `json:"version"`
}

// History says where the records are not the whole story.
type History struct {
	// PrunedUntil is the latest end of anything that was pruned. Whatever ran after it is still on record.
	PrunedUntil time.Time `json:"prunedUntil,omitzero"`
	// Restored ends each task id since a start from a backup, which does not know the ids used after it was taken.
	Restored string `json:"restored,omitempty"`
}

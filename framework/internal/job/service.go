package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
)

// MaxInstances bounds those of one role.
const MaxInstances = 10_000

// IsService reports whether the job stays up until it is killed, and so can be scaled and replaced.
func (s *Spec) IsService() bool {
	return s.Restart == RestartAlways && s.Retries == Unlimited && !s.Gang && s.Sweep == nil
}

// IsApp reports whether Marathon's API shows the job: a service, or whatever was made there.
func (s *Spec) IsApp() bool { return s.IsService() || s.Definition != nil }

// WithInstances returns a copy of a service's spec with so many instances.
func (s Spec) WithInstances(instances int) Spec {
	s.Roles = slices.Clone(s.Roles)
	s.Roles[0].Instances = instances
	return s
}

// SameTasks reports whether two services differ in nothing but how many instances they have.
func (s *Spec) SameTasks(other *Spec) bool {
	encode := func(spec Spec) []byte {
		spec.Definition, spec.Git, spec.Template = nil, nil, nil
		data, _ := json.Marshal(spec.WithInstances(0)) // a spec always encodes, and so compares as it would once stored
		return data
	}
	return bytes.Equal(encode(*s), encode(*other))
}

// DefaultRolloutTimeout is that of a service which names none.
const DefaultRolloutTimeout = 10 * time.Minute

// RolloutTimeout returns how long after its first task's start a definition must be ready, or 0 for no limit.
func (s *Spec) RolloutTimeout() time.Duration {
	if s.RolloutTimeoutSeconds == Unlimited {
		return 0
	}
	return cmp.Or(Seconds(s.RolloutTimeoutSeconds), DefaultRolloutTimeout)
}

// RolloutFailure says why a service is not what its last change asked for, or returns "".
func (r *Run) RolloutFailure() string {
	switch {
	case r.Service == nil:
		return ""
	case r.Service.TimedOut:
		return fmt.Sprintf("it was not ready within its tfmesos.rolloutTimeout of %s", r.Spec.RolloutTimeout())
	}
	return r.Service.FailedReplacement
}

// Upgrade is Marathon's upgradeStrategy. Both are fractions of the instances.
type Upgrade struct {
	MinimumHealthCapacity float64 `json:"minimumHealthCapacity"`
	MaximumOverCapacity   float64 `json:"maximumOverCapacity"`
}

// DefaultUpgrade starts every new instance before it stops an old one.
var DefaultUpgrade = Upgrade{MinimumHealthCapacity: 1, MaximumOverCapacity: 1}

// Bounds returns how many instances must stay up during a replacement, and how many may exist.
// The second is always the greater, or no step could be taken.
func (s *Spec) Bounds() (least, most int) {
	upgrade, instances := DefaultUpgrade, float64(s.Roles[0].Instances)
	if s.Upgrade != nil {
		upgrade = *s.Upgrade
	}
	const slack = 1e-9 // 100 × 0.07 is a little over 7
	least = int(math.Ceil(instances*upgrade.MinimumHealthCapacity - slack))
	return least, max(int(instances*(1+upgrade.MaximumOverCapacity)+slack), least+1)
}

// Service is what a service's run has beyond a job's. Each definition of a
// service is one run; scaling changes its Instances and nothing else in its Spec.
type Service struct {
	// Slots is the length of Run.Tasks. Those that are not wanted are Retired, and used again before any is added.
	Slots int `json:"slots"`
	// Up is set once all the instances of this or an earlier definition have been ready together.
	Up bool `json:"up,omitempty"`
	// Complete is set once those of this definition have been, with no old one left.
	Complete bool `json:"complete,omitempty"`
	// Replaces and ReplacedBy are the ids of the runs before and after this one.
	Replaces   string `json:"replaces,omitempty"`
	ReplacedBy string `json:"replacedBy,omitempty"`
	// ResumedAfter is set once a replacement has failed, and left this run in charge: no run of its job up to that Seq counts as later.
	ResumedAfter uint64 `json:"resumedAfter,omitempty"`
	// FailedReplacement says why, until the next change. FailedRun is the replacement's id, until another definition is submitted.
	FailedReplacement string `json:"failedReplacement,omitempty"`
	FailedRun         string `json:"failedRun,omitempty"`
	// Abandoned marks a definition from which its service has gone back to an earlier one.
	Abandoned bool `json:"abandoned,omitempty"`
	// RolloutStartedAt is when the rollout timeout began to count. It does so again whenever an instance stops being ready.
	RolloutStartedAt time.Time `json:"rolloutStartedAt,omitzero"`
	// TimedOut is set once that has passed, until all the instances are ready.
	TimedOut bool `json:"timedOut,omitempty"`
	// Inherited is how many GPUs the service held when this run began to replace it. It is 0 once that is done.
	Inherited int `json:"inherited,omitempty"`
	// InheritedCPUs is the same for its CPUs, which count where it asks for no GPU.
	InheritedCPUs float64 `json:"inheritedCpus,omitempty"`
	// Versions lists the latest changes, the oldest first. Only the newest run has them.
	Versions []Version `json:"versions,omitempty"`
	// Scalings lists the latest requests with a key that made no run of their own, the oldest first.
	Scalings []*Request `json:"scalings,omitempty"`
	// Deployment is the latest.
	Deployment Deployment `json:"deployment,omitzero"`
}

// HasInherited reports whether the run may take back anything that its service gives up for it.
func (s *Service) HasInherited() bool { return s.Inherited > 0 || s.InheritedCPUs > 0 }

// DropInherited ends that.
func (s *Service) DropInherited() { s.Inherited, s.InheritedCPUs = 0, 0 }

// ResetTimeout stops the rollout timeout from counting.
func (s *Service) ResetTimeout() { s.RolloutStartedAt, s.TimedOut = time.Time{}, false }

// Outlasts reports whether the run is a service's that went on when the other, a later one, had failed to replace it.
func (r *Run) Outlasts(other *Run) bool {
	return r.Service != nil && r.Seq < other.Seq && other.Seq <= r.Service.ResumedAfter
}

// Version is a service as one change left it.
type Version struct {
	At        time.Time `json:"at"`
	Run       string    `json:"run"`
	Instances int       `json:"instances"`
}

// Deployment is the carrying out of a change. Services that were changed together share its ID.
type Deployment struct {
	ID     string          `json:"id"`
	Action Action          `json:"action"`
	State  DeploymentState `json:"state"`
	At     time.Time       `json:"at"`
	// Owed is how many new instances must be ready before more old ones give way to them.
	Owed int `json:"owed,omitempty"`
}

// Action is what a deployment does.
type Action string

// The actions of a deployment.
const (
	StartService   Action = "start"
	ScaleService   Action = "scale"
	ReplaceService Action = "replace"
	StopService    Action = "stop"
)

// DeploymentState says whether a deployment is over.
type DeploymentState string

// A deployment is Canceled if its service ends or is replaced first.
const (
	Deploying DeploymentState = "deploying"
	Deployed  DeploymentState = "deployed"
	Canceled  DeploymentState = "canceled"
)

// NewTasks returns the run's tasks as they are before any has changed.
func (r *Run) NewTasks() []*Task {
	if r.Service == nil {
		return r.Spec.NewTasks()
	}
	slots := Spec{Roles: []Role{{Name: r.Spec.Roles[0].Name, Instances: r.Service.Slots}}}
	return slots.NewTasks()
}

// Gone reports whether the task is an instance that its service no longer has.
func (t *Task) Gone() bool { return t.Retired && t.State.Ended() }

// Persists reports whether the run is a service that tries again even an instance whose command could not start.
// One that has never started at all fails, as a job does, unless it is one of Marathon's, which never give up.
func (r *Run) Persists() bool {
	return r.Service != nil && (!r.StartedAt.IsZero() || r.Service.Replaces != "" || r.Spec.Definition != nil)
}

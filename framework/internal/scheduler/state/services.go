package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/sorted"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// maxVersions bounds the changes that a service remembers.
const maxVersions = 50

// Service is the live runs of one job that is a service.
type Service struct {
	Current *Run
	// Old lists those that are being replaced, by Seq. After a rollout has failed, some are later than Current.
	Old []*Run
}

// Service returns the live one with that job id, or nil.
func (s *State) Service(jobID string) *Service { return s.services[jobID] }

// Touch says that a job's service, if it has one, may be able to go on, though none of its records has changed.
func (s *State) Touch(jobID string) {
	if v := s.services[jobID]; v != nil {
		s.touched = append(s.touched, v)
	}
}

// TakeTouched returns the services that were added or touched since the last call.
func (s *State) TakeTouched() []*Service {
	touched := s.touched
	s.touched = nil
	return touched
}

// addService enters a live run of a service, whose earlier runs have been added.
func (s *State) addService(r *Run) {
	if r.Service == nil { // it is new, or was stored before services could change
		r.Spec.Roles = slices.Clone(r.Spec.Roles) // for Instances to change in
		r.Service = &job.Service{Slots: len(r.Tasks), Up: !r.StartedAt.IsZero()}
		r.Service.Versions = []job.Version{{At: r.SubmittedAt.Truncate(time.Millisecond), Run: r.ID, Instances: len(r.Tasks)}}
		if !r.Service.Up {
			r.Service.Deployment = job.Deployment{ID: r.ID, Action: job.StartService, State: job.Deploying, At: r.Service.Versions[0].At}
		}
	}
	switch v := s.services[r.Spec.ID]; {
	case v == nil:
		s.services[r.Spec.ID] = &Service{Current: r}
	case v.Current.Outlasts(r.Run):
		v.Old = append(v.Old, r)
	default:
		v.Current, v.Old = r, sorted.Insert(v.Old, v.Current, BySeq)
	}
	s.Touch(r.Spec.ID)
}

// dropService forgets a run that has ended.
func (s *State) dropService(r *Run) {
	if v := s.services[r.Spec.ID]; v.Current != r {
		v.Old = sorted.Remove(v.Old, r, BySeq)
		return
	}
	delete(s.services, r.Spec.ID)
	if r.Service.Deployment.Action == job.StopService {
		r.EndDeployment(job.Deployed)
	}
	r.EndDeployment(job.Canceled)
}

// handOver makes a new record the service's next run. It has no task yet: they are added as room is made.
func (v *Service) handOver(now time.Time, record *job.Run) {
	before := v.Current
	record.Tasks, record.Spec.Roles = nil, slices.Clone(record.Spec.Roles)
	record.Service = &job.Service{Replaces: before.ID}
	if !before.Terminating() { // else it only reuses the id
		record.OutputDir, record.Service.Up, record.Service.Versions = before.OutputDir, before.Service.Up, before.Service.Versions
		record.CopyOutputs, record.Deferred = before.CopyOutputs, before.Deferred
		used := v.inUse()
		record.Service.Inherited = max(used.GPUs(), before.Service.Inherited)
		record.Service.InheritedCPUs = max(used.Of(sharing.CPUs).Float(), before.Service.InheritedCPUs)
		if record.Spec.SameTasks(&before.Spec) && slices.Equal(record.After, before.After) { // a restart
			record.Service.FailedRun = before.Service.FailedRun
		}
	}
	before.EndDeployment(job.Canceled)
	before.Edit().Service.FailedReplacement, before.Edit().Service.FailedRun = "", ""
	before.Edit().Service.ReplacedBy, before.Edit().Service.Versions = record.ID, nil
	beginDeployment(now, record, record.ID, job.ReplaceService)
}

// Predecessor returns the newest earlier definition that could serve on if the current one fails, or nil.
// With complete, one whose instances have all been ready comes before any other.
func (v *Service) Predecessor(complete bool) (found *Run) {
	for _, old := range v.Old {
		if !old.Service.Abandoned && !old.Terminating() && (found == nil || !complete || old.Service.Complete || !found.Service.Complete) {
			found = old
		}
	}
	return found
}

// HandBack undoes the hand-over to the current run, which has failed, so that an earlier one serves on.
// The instances of the failed one are then replaced like any old ones.
func (v *Service) HandBack(before *Run, why string) {
	r, s := v.Current, before.state
	v.Current, v.Old, s.latest[r.Spec.ID] = before, sorted.Insert(sorted.Remove(v.Old, before, BySeq), r, BySeq), before.Of
	for _, old := range v.Old {
		if old.Seq > before.Seq {
			old.Edit().Service.Abandoned = true
		}
	}
	resumed := before.Edit().Service
	resumed.ReplacedBy, resumed.ResumedAfter = "", s.lastSeq
	resumed.FailedRun, resumed.FailedReplacement = r.ID, fmt.Sprintf("Run %s failed to replace it: %s", r.ID, why)
	if r.Active || slices.ContainsFunc(before.Tasks, func(task *job.Task) bool { return task.Retired }) {
		resumed.Inherited, resumed.InheritedCPUs, resumed.Deployment.Owed = r.Service.Inherited, r.Service.InheritedCPUs, 0
	}
	resumed.Versions = slices.DeleteFunc(slices.Clone(r.Service.Versions), func(version job.Version) bool {
		of := s.runs[version.Run]
		return of == nil || of.Seq > before.Seq
	})
	if len(resumed.Versions) == 0 { // they have all given way to those of the replacement
		resumed.Versions = []job.Version{{At: before.SubmittedAt.Truncate(time.Millisecond), Run: before.ID, Instances: before.Spec.Roles[0].Instances}}
	}
	if scaling := r.Service.Deployment; scaling.Action == job.ScaleService { // it was meant for the service, whatever its definition
		before.Spec.Roles[0].Instances = r.Spec.Roles[0].Instances
		resumed.Versions = append(resumed.Versions, job.Version{At: scaling.At, Run: before.ID, Instances: r.Spec.Roles[0].Instances})
	}
	if resumed.Complete {
		resumed.ResetTimeout()
	}
	r.EndDeployment(job.Canceled)
	r.Edit().Service.Versions = nil
	s.outcomes++
	s.Touch(r.Spec.ID)
}

// Complete records that all the run's instances are ready, and no old one is left.
func (r *Run) Complete() {
	r.EndDeployment(job.Deployed)
	service := r.Edit().Service
	service.Up, service.Complete = true, true
	service.DropInherited()
	service.ResetTimeout()
	r.state.outcomes++
}

// TimeOut records that the run's instances have not been ready in time.
func (r *Run) TimeOut() {
	r.Edit().Service.TimedOut = true
	r.state.outcomes++
}

// BeginDeployment records a change that has been made to a service's run.
func (r *Run) BeginDeployment(now time.Time, id string, action job.Action) {
	beginDeployment(now, r.Edit(), id, action)
}

func beginDeployment(now time.Time, r *job.Run, id string, action job.Action) {
	at, versions := now.Truncate(time.Millisecond), r.Service.Versions
	if r.Service.FailedReplacement = ""; r.Service.Complete {
		r.Service.ResetTimeout()
	}
	if len(versions) > 0 && !at.After(versions[len(versions)-1].At) {
		at = versions[len(versions)-1].At.Add(time.Millisecond) // a version goes by its time
	}
	r.Service.Deployment = job.Deployment{ID: id, Action: action, State: job.Deploying, At: at, Owed: r.Service.Deployment.Owed}
	if action != job.StopService {
		r.Service.Versions = slices.Concat(versions[max(0, len(versions)+1-maxVersions):],
			[]job.Version{{At: at, Run: r.ID, Instances: r.Spec.Roles[0].Instances}})
	}
}

// EndDeployment ends the one under way, if there is one.
func (r *Run) EndDeployment(state job.DeploymentState) {
	if r.Service.Deployment.State == job.Deploying {
		r.Edit().Service.Deployment.State = state
	}
}

// AddSlot gives a service's run one more task, which is retired.
func (r *Run) AddSlot() {
	seq := len(r.Tasks)
	record := r.Edit()
	record.Tasks = append(record.Tasks, &job.Task{Seq: seq, Role: r.Spec.Roles[0].Name, Index: seq, State: job.TaskKilled, Retired: true})
	r.Service.Slots = len(r.Tasks)
}

// Replacing reports whether the run is a service's current one, and earlier ones are still live.
func (r *Run) Replacing() bool {
	v := r.state.services[r.Spec.ID]
	return v != nil && v.Current == r && len(v.Old) > 0
}

// Permanent reports whether the run is a service that nothing will end.
func (r *Run) Permanent() bool {
	return r.Service != nil && r.Spec.TimeoutSeconds == 0 && r.Spec.IdleTimeoutSeconds == 0
}

// OldTasks counts the tasks that wait or run in the runs that are being replaced.
func (v *Service) OldTasks() (count int) {
	for _, old := range v.Old {
		count += old.Unended
	}
	return count
}

func (v *Service) inUse() (total sharing.Amount) {
	for _, r := range append([]*Run{v.Current}, v.Old...) {
		total = total.Plus(sharing.AmountOf(&r.Spec.Roles[0]).Times(r.Unended - len(r.Waiting)))
	}
	return total
}

// GiveWay records that old instances are being stopped, so that the current run can have so many.
func (v *Service) GiveWay(instances int) {
	service := v.Current.Edit().Service
	if service.Deployment.Owed = instances; !service.HasInherited() { // the old ones have started since the hand-over
		used := v.inUse()
		service.Inherited, service.InheritedCPUs = used.GPUs(), used.Of(sharing.CPUs).Float()
	}
}

// NeedOfLimits returns what must be kept of its owner's limits while the run waits for them. That is AtOnce, unless only its
// own old instances could make the room. It is then less by what those have that are being stopped, or else by what all have.
func (r *Run) NeedOfLimits() sharing.Amount {
	need := r.AtOnce()
	if r.Service == nil || !r.Replacing() || !r.Account.LimitBesideServices(need).Found() {
		return need
	}
	var all, stopping sharing.Amount
	for _, old := range r.state.services[r.Spec.ID].Old {
		size := sharing.AmountOf(&old.Spec.Roles[0])
		for _, task := range old.Tasks {
			if !task.Launched() {
				continue
			}
			if all = all.Plus(size); task.Retired {
				stopping = stopping.Plus(size)
			}
		}
	}
	return need.Beyond(cmp.Or(stopping, all))
}

// Inherits reports whether old instances have given way to the run's next instance, or else
// whether that only takes back GPUs that its service gave up for it, or CPUs if it asks for no GPU.
func (r *Run) Inherits() bool {
	if r.Service == nil || !r.Service.HasInherited() || r.state.services[r.Spec.ID].Current != r {
		return false
	}
	if r.Unended-len(r.Waiting) < r.Service.Deployment.Owed {
		return true
	}
	need := r.AtOnce()
	after := r.state.services[r.Spec.ID].inUse().Plus(need)
	if need.GPUs() > 0 {
		return after.GPUs() <= r.Service.Inherited
	}
	return after.Of(sharing.CPUs) <= placement.ToMilli(r.Service.InheritedCPUs)
}

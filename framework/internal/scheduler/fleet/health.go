package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A GPU that is faulty or occupied is looked at again until it is well: soon at first, and later less often.
const (
	minRecheck = 5 * time.Second
	maxRecheck = 2 * time.Minute
	// One job's image keeps GPUs faulty for no longer than this, since others may work there. If they do not, the next job finds that out at no cost.
	maxFaultOfAnImage = 10 * time.Minute
)

// health is what keeps an agent's GPUs from tasks for now, beside the faults in its Host.
type health struct {
	occupants map[string]occupant // by GPU id
	// notedCount is how many GPUs the agent was known to have when its last discovery was read.
	notedCount int
	// releasedAt is when one of this scheduler's tasks last left each GPU.
	releasedAt map[string]time.Time
	// unfitSince is zero unless the last discovery found a GPU faulty, missing or occupied.
	unfitSince  time.Time
	checkFaults []*checkFault
	// reported is set once its health has been compared with what was last reported.
	reported bool
}

// occupant is something other than this scheduler's tasks that has a GPU. The zero value is none.
type occupant struct {
	what string
	// task is set if it is the task of another Mesos framework.
	task bool
}

// checkFault is a fault of some GPUs that discovery cannot see. The check that
// showed it is repeated on each in turn, and all come back once it passes.
type checkFault struct {
	gpus  []string
	check *SystemTask // the latest to fail
	since time.Time

	recheckAt time.Time
	recheck   *SystemTask // the one under way
	rechecks  int
}

// Suspects are GPUs that get no task while a diagnosis is under way.
type Suspects struct {
	AgentID string
	GPUs    []string
	Reason  string
}

// AddSuspects takes them out of use, with any that are added to them later.
func (f *Fleet) AddSuspects(s *Suspects) { f.suspects = append(f.suspects, s) }

// RemoveSuspects puts them back.
func (f *Fleet) RemoveSuspects(s *Suspects) {
	f.suspects = slices.DeleteFunc(f.suspects, func(other *Suspects) bool { return other == s })
	if a := f.agents[s.AgentID]; a != nil {
		a.reported = false // at the next tick, when the diagnosis has been acted on
	}
	f.driver.WantOffers()
}

// fault says why a GPU is faulty, or returns "".
func (a *Agent) fault(gpuID string) string {
	if fault := a.Host.Fault(gpuID); fault != "" {
		return fault
	}
	if check := a.FailedCheck(gpuID); check != nil {
		return "a check has failed on it: " + check.Outcome.Reason
	}
	return ""
}

// FailedCheck returns the check that keeps a GPU faulty, or nil.
func (a *Agent) FailedCheck(gpuID string) *SystemTask {
	for _, fault := range a.checkFaults {
		if slices.Contains(fault.gpus, gpuID) {
			return fault.check
		}
	}
	return nil
}

// occupant takes a nil agent too.
func (a *Agent) occupant(gpuID string) occupant {
	if a == nil {
		return occupant{}
	}
	return a.occupants[gpuID]
}

// ForeignProcess says what process outside Mesos fills a GPU, or returns "".
func (a *Agent) ForeignProcess(gpuID string) string {
	if o := a.occupant(gpuID); !o.task {
		return o.what
	}
	return ""
}

// IsUnfit reports whether a GPU is faulty or occupied.
func (a *Agent) IsUnfit(gpuID string) bool {
	return a.fault(gpuID) != "" || a.occupants[gpuID] != occupant{}
}

// HasUnfitGPU reports whether any is faulty, missing or occupied.
func (a *Agent) HasUnfitGPU() bool { return !a.unfitSince.IsZero() || len(a.checkFaults) > 0 }

// AnyFault names one faulty GPU with its fault, or returns "".
func (f *Fleet) AnyFault() string {
	for _, a := range f.Agents() {
		for _, d := range a.Host.Devices {
			if fault := a.fault(d.ID); fault != "" {
				return fmt.Sprintf("on %s, for %s, %s", a.Hostname, d.ID, fault)
			}
		}
	}
	return ""
}

func (f *Fleet) noteReleased(agentID string, gpuIDs ...string) {
	if a := f.agents[agentID]; a != nil {
		for _, id := range gpuIDs {
			a.releasedAt[id] = f.driver.Now
		}
	}
}

// noteOccupants takes in what the agent's latest discovery says of its own GPUs.
func (f *Fleet) noteOccupants(a *Agent) {
	devices, before := a.Devices(), a.occupants
	a.occupants, a.notedCount = map[string]occupant{}, a.Total.GPUCount
	for _, found := range a.Found.GetGpus() {
		id := found.GetUuid()
		if found.GetOccupant() == "" || !slices.Contains(gpu.IDs(devices), id) {
			continue
		}
		ours := f.claimed(state.GPU{AgentID: a.ID, ID: id}) || a.releasedAt[id].After(a.foundAt)
		// Mesos keeps its tasks apart if it knows their GPUs by name. One that a task of ours has run into took its GPU unasked.
		keptApart := a.Host.Runtime == gpu.RuntimeMesos ||
			len(a.Total.GPUItems) > 0 && f.Condition(a.ID, id).Health != msg.Suspect && before[id] == occupant{}
		if !ours && (!found.GetOccupiedByTask() || !keptApart) {
			a.occupants[id] = occupant{found.GetOccupant(), found.GetOccupiedByTask()}
		}
	}

	unfit := len(a.occupants) > 0 || a.Found.GetGpuProblem() != "" && len(devices) == 0 ||
		slices.ContainsFunc(devices, func(d gpu.Device) bool { return d.Missing || a.Host.Fault(d.ID) != "" })
	if !unfit {
		a.unfitSince = time.Time{}
	} else if a.unfitSince.IsZero() {
		a.unfitSince = f.driver.Now
	}
	f.report(a)
}

// nextRecheck returns when to look again at something that has been unfit since a time.
func (f *Fleet) nextRecheck(since time.Time) time.Time {
	return f.driver.Now.Add(min(max(f.driver.Now.Sub(since)/10, minRecheck), maxRecheck))
}

// MarkFaulty takes GPUs out of use until a check that has failed on their host passes.
func (f *Fleet) MarkFaulty(a *Agent, check *SystemTask, gpuIDs ...string) {
	gpuIDs = slices.DeleteFunc(slices.Clone(gpuIDs), func(id string) bool { return a.FailedCheck(id) != nil })
	if now := f.driver.Now; len(gpuIDs) > 0 {
		a.checkFaults = append(a.checkFaults, &checkFault{gpus: gpuIDs, check: check, since: now, recheckAt: f.nextRecheck(now)})
		f.report(a)
	}
}

// ClearFault undoes MarkFaulty for a GPU, and for those that share its fault.
func (f *Fleet) ClearFault(a *Agent, gpuID string) {
	cleared := []string{gpuID}
	if i := slices.IndexFunc(a.checkFaults, func(fault *checkFault) bool { return slices.Contains(fault.gpus, gpuID) }); i >= 0 {
		cleared = a.checkFaults[i].gpus
		a.checkFaults = slices.Delete(a.checkFaults, i, i+1)
	}
	f.reportCleared(a, cleared)
	f.driver.WantOffers()
}

// RecheckNow repeats the checks that keep GPUs faulty, which may have just been mended, and returns them.
func (f *Fleet) RecheckNow(a *Agent) (checks []*SystemTask) {
	for _, fault := range a.checkFaults {
		fault.recheckAt = f.driver.Now
	}
	f.recheck(a)
	for _, fault := range a.checkFaults {
		checks = append(checks, fault.recheck)
	}
	return checks
}

// recheck starts the checks that are due. Only one that fails as the first did keeps its GPUs faulty,
// so that an image or an upload which has gone meanwhile does not.
func (f *Fleet) recheck(a *Agent) {
	for _, fault := range a.checkFaults {
		if fault.recheck != nil || f.driver.Now.Before(fault.recheckAt) {
			continue
		}
		fault.rechecks++
		check := f.AddCheck(a, fault.check.Setup, fault.gpus[fault.rechecks%len(fault.gpus)])
		fault.recheck = check
		check.Then(func() {
			fault.recheck, fault.recheckAt = nil, f.nextRecheck(fault.since)
			expired := check.Image != tfmesospb.EmptyImage && f.driver.Now.Sub(fault.since) >= maxFaultOfAnImage
			sameFault := slices.ContainsFunc([][]cause.Code{DriverCauses, RuntimeCauses, HealthCauses}, func(causes []cause.Code) bool {
				return check.FailedWith(causes...) && fault.check.FailedWith(causes...)
			})
			if sameFault && !expired {
				fault.check = check
			} else if check.State != Skipped {
				f.ClearFault(a, check.GPU)
			}
		})
	}
}

// The kinds of fault that a check can show, and that may pass by themselves.
var (
	// DriverCauses are the host's own once the same check has passed on another.
	DriverCauses = []cause.Code{cause.NoDriver, cause.DriverUnusable}
	// RuntimeCauses are those with which Docker refuses a container its GPUs.
	RuntimeCauses = []cause.Code{cause.NoGPURuntime, cause.GPURuntimeFailed}
	// HealthCauses should show in discovery too.
	HealthCauses = []cause.Code{cause.GPUFaulty, cause.GPUOccupied, cause.GPUOutOfMemory}
)

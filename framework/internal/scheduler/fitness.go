package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// A GPU that is faulty or occupied is looked at again until it is well: soon at first, and later less often.
const (
	minRecheck = 5 * time.Second
	maxRecheck = 2 * time.Minute
	// One job's image keeps GPUs aside for no longer than this, since others may work there. If they do not, the next job finds that out at no cost.
	maxAsideForAnImage = 10 * time.Minute
)

// fitness is what keeps an agent's GPUs from tasks for now, beside the faults in its Host.
// None of it is stored: discovery, or the next launch, finds it again.
type fitness struct {
	occupants map[string]occupant // by GPU id
	// releasedAt is when one of this scheduler's tasks last left each GPU.
	releasedAt map[string]time.Time
	// unfitSince is zero unless the last discovery found a GPU faulty, missing or occupied.
	unfitSince time.Time
	setAside   []*setAside
}

// occupant is something other than this scheduler's tasks that has a GPU. The zero value is none.
type occupant struct {
	what string
	// task is set if it is the task of another Mesos framework.
	task bool
}

func (o occupant) outsideMesos() bool { return o.what != "" && !o.task }

// setAside is GPUs with a fault that discovery cannot see. The check that
// showed it is repeated on each in turn, and all come back once it passes.
type setAside struct {
	gpus   []string
	failed *Step
	since  time.Time

	dueAt   time.Time
	recheck *Step // the one under way
	turn    int
}

// fault says why a GPU is faulty, or returns "". The agent may be nil.
func (a *agent) fault(gpuID string) string {
	if a == nil {
		return ""
	}
	if fault := a.Host.Fault(gpuID); fault != "" {
		return fault
	}
	if aside := a.asideOf(gpuID); aside != nil {
		return "a check has failed on it: " + aside.failed.Outcome.Reason
	}
	return ""
}

func (a *agent) asideOf(gpuID string) *setAside {
	for _, aside := range a.setAside {
		if slices.Contains(aside.gpus, gpuID) {
			return aside
		}
	}
	return nil
}

func (a *agent) isUnfit(gpuID string) bool {
	return a.fault(gpuID) != "" || a.occupants[gpuID] != occupant{}
}

func (a *agent) hasUnfitGPU() bool { return !a.unfitSince.IsZero() || len(a.setAside) > 0 }

func (s *Scheduler) occupant(agentID, gpuID string) occupant {
	if a := s.agents[agentID]; a != nil && a.occupants != nil {
		return a.occupants[gpuID]
	}
	return occupant{}
}

// outForGood reports whether a GPU is out of use until someone acts, so that no job should wait for it.
// A server outlasts the repair of a fault, and a scheduler that ends with its jobs does not.
func (s *Scheduler) outForGood(agentID, gpuID string) bool {
	if health, _ := s.health(agentID, gpuID); health != msg.Faulty {
		return s.takenOutOfUse(agentID, gpuID)
	}
	aside := s.agents[agentID].asideOf(gpuID)
	if aside != nil && aside.failed.failedWith(occupiedCauses) {
		return false // whatever fills it will end
	}
	return !s.config.DiscoverAll || aside != nil && aside.failed.Outcome.Cause == cause.NoGPURuntime
}

// failForFaults fails the runs that only faulty GPUs could run, in a scheduler that ends with its jobs.
func (s *Scheduler) failForFaults() {
	if s.config.DiscoverAll || !s.knowsAgents() {
		return
	}
	fault := s.anyFault()
	if fault == "" {
		return
	}
	var stuck []*run
	for _, l := range s.lines {
		if r := l.runs[0]; s.whyNever(r) != "" && s.whyNeverWithout(r, s.takenOutOfUse) == "" {
			for _, r := range l.runs {
				stuck = insert(stuck, r, runOrder)
			}
		}
	}
	for _, r := range stuck {
		underWay := slices.ContainsFunc(r.Tasks, func(task *job.Task) bool { return task.State != job.TaskQueued && !task.State.Ended() })
		if !underWay && r.Service == nil && !s.hasInquest(r) {
			s.decide(r, job.Failed, "it cannot run without a GPU that is faulty: "+fault)
		}
	}
}

// anyFault names one faulty GPU with its fault, or returns "".
func (s *Scheduler) anyFault() string {
	for _, a := range s.sortedAgents() {
		for _, d := range a.Host.Devices {
			if fault := a.fault(d.ID); fault != "" {
				return fmt.Sprintf("on %s, for %s, %s", a.Hostname, d.ID, fault)
			}
		}
	}
	return ""
}

func (s *Scheduler) takenOutOfUse(agentID, gpuID string) bool {
	health, _ := s.health(agentID, gpuID)
	return health == msg.Quarantined || health == msg.Disabled
}

func (s *Scheduler) noteReleased(agentID string, gpuIDs ...string) {
	a := s.agents[agentID]
	if a == nil || len(gpuIDs) == 0 {
		return
	}
	if a.releasedAt == nil {
		a.releasedAt = map[string]time.Time{}
	}
	for _, id := range gpuIDs {
		a.releasedAt[id] = s.now
	}
}

// noteFitness takes in what the agent's latest discovery says of its own GPUs.
func (s *Scheduler) noteFitness(a *agent) {
	devices, _ := a.GPUs() // an agent with a problem has none
	before := a.occupants
	a.occupants = nil
	for _, found := range a.found.GetGpus() {
		id := found.GetUuid()
		if found.GetOccupant() == "" || !slices.Contains(gpu.IDs(devices), id) {
			continue
		}
		key := gpuKey{a.ID, id}
		ours := s.ledger.claims[key] != nil || s.ledger.checks[key] != nil || a.releasedAt[id].After(a.foundAt)
		// Mesos keeps its tasks apart if it knows their GPUs by name. One that a task of ours has run into took its GPU unasked.
		health, _ := s.health(a.ID, id)
		keptApart := a.Host.Runtime == gpu.RuntimeMesos || len(a.Total.GPUItems) > 0 && health != msg.Suspect && before[id] == occupant{}
		if ours || found.GetOccupiedByTask() && keptApart {
			continue
		}
		if a.occupants == nil {
			a.occupants = map[string]occupant{}
		}
		a.occupants[id] = occupant{found.GetOccupant(), found.GetOccupiedByTask()}
	}

	unfit := a.occupants != nil || a.found.GetGpuProblem() != "" && len(devices) == 0 ||
		slices.ContainsFunc(devices, func(d gpu.Device) bool { return d.Missing || a.Host.Fault(d.ID) != "" })
	if !unfit {
		a.unfitSince = never
	} else if a.unfitSince.IsZero() {
		a.unfitSince = s.now
	}
}

// nextLook returns when to look again at something that has been unfit since a time.
func (s *Scheduler) nextLook(since time.Time) time.Time {
	return s.now.Add(min(max(s.now.Sub(since)/10, minRecheck), maxRecheck))
}

// putAside makes GPUs faulty on the word of a check that has failed on their host.
func (s *Scheduler) putAside(a *agent, failed *Step, gpuIDs ...string) {
	gpuIDs = slices.DeleteFunc(slices.Clone(gpuIDs), func(id string) bool { return a.asideOf(id) != nil })
	if len(gpuIDs) > 0 {
		a.setAside = append(a.setAside, &setAside{gpus: gpuIDs, failed: failed, since: s.now, dueAt: s.nextLook(s.now)})
	}
}

// bringBack ends the setting aside of a GPU, and of those that share its fault.
func (s *Scheduler) bringBack(a *agent, gpuID string) {
	a.setAside = slices.DeleteFunc(a.setAside, func(aside *setAside) bool { return slices.Contains(aside.gpus, gpuID) })
	s.wantOffers = true
}

// recheck starts the checks that are due. Only one that fails as the first did keeps its GPUs aside,
// so that an image or an upload which has gone meanwhile does not.
func (s *Scheduler) recheck(a *agent) {
	for _, aside := range a.setAside {
		if aside.recheck != nil || s.now.Before(aside.dueAt) {
			continue
		}
		aside.turn++
		check := s.addCheck(a, aside.failed.role, aside.gpus[aside.turn%len(aside.gpus)])
		check.env, check.outputDir, check.upload, aside.recheck = aside.failed.env, aside.failed.outputDir, aside.failed.upload, check
		check.then(func() {
			aside.recheck, aside.dueAt = nil, s.nextLook(aside.since)
			expired := aside.failed.role.Image() != tfmesospb.EmptyImage && s.now.Sub(aside.since) >= maxAsideForAnImage
			if !expired && check.failedLike(aside.failed) {
				aside.failed = check
			} else if check.State != StepSkipped {
				s.bringBack(a, check.GPU)
			}
		})
	}
}

package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A replacement would wait for ever if the old instances held all that the new
// ones need. So when no offer has suited for a while, old ones give way, even below
// minimumHealthCapacity: only those in whose place a new one fits, only once its image
// is there, and no more until one more new instance is ready. A bad definition
// therefore costs one place at most.

// stallAfter is how long a new instance waits for an offer first.
const stallAfter = 5 * time.Second

func (v *service) gpusHeld() int {
	held := func(r *run) int { return (r.unended - len(r.waiting)) * r.Spec.Roles[0].GPUs }
	total := held(v.current)
	for _, old := range v.old {
		total += held(old)
	}
	return total
}

// inherits reports whether the run's next instance only takes back GPUs that its service gave up
// for it. It then goes before the whole queue, or an update would cost a service its place.
func (s *Scheduler) inherits(r *run) bool {
	if r == nil || r.Service == nil || r.Service.Inherited == 0 || r.Service.ReplacedBy != "" {
		return false
	}
	gpus := r.Spec.Roles[0].GPUs
	return gpus > 0 && s.services.byJob[r.Spec.ID].gpusHeld()+gpus <= r.Service.Inherited
}

// watchForStall follows every other step of a replacement.
func (s *Scheduler) watchForStall(v *service, ready int) {
	r := v.current
	if !s.stalled(v, ready) || ready < r.Service.Deployment.Owed {
		if v.stalledSince = never; len(r.waiting) > 0 {
			s.wakeBy(v, s.now.Add(stallAfter)) // a backoff or a GPU diagnosis ends with no change to any record
		}
		return
	}
	if v.stalledSince.IsZero() || s.offline != "" || v.stalledSince.Before(s.subscribedAt) {
		v.stalledSince = s.now
	}
	if s.now.Sub(v.stalledSince) >= stallAfter {
		v.stalledSince = s.now
		s.giveWay(v, ready)
	}
	s.wakeBy(v, v.stalledSince.Add(stallAfter))
}

// stalled reports whether a new instance waits for room, and nothing else is under way that would make some.
// While no new instance is ready, one that has failed by itself speaks against the definition.
func (s *Scheduler) stalled(v *service, ready int) bool {
	r := v.current
	for _, task := range r.Tasks {
		if _, isReady := (instance{r, task}).readyFrom(false); isReady || task.Gone() {
			continue
		}
		last := task.Last()
		failedByItself := last != nil && (last.State == job.TaskFailed && !last.Diagnosed || last.State == job.TaskFinished)
		if task.State != job.TaskQueued || !s.held[task].IsZero() || ready == 0 && (failedByItself || s.hasInquest(r)) {
			return false
		}
	}
	return len(r.waiting) > 0 && !slices.ContainsFunc(v.old, func(old *run) bool {
		return old.Terminating() || slices.ContainsFunc(old.Tasks, func(task *job.Task) bool { return task.Retired && !task.Gone() })
	})
}

// giveWay stops the fewest old instances of one agent in whose place a new one fits.
func (s *Scheduler) giveWay(v *service, ready int) {
	r, role := v.current, &v.current.Spec.Roles[0]
	if len(s.pulls(role.Image())) > 0 {
		return
	}
	old := instances(v.old...)
	sortByWorth(old, r.Spec.KillOldest)
	victims := s.fewestToStop(r, old)
	if victims == nil {
		return
	}
	if on := s.agents[victims[0].AgentID]; role.Container != nil && !on.Isolates(role) {
		image := on.image(role.Image())
		failed := image.failedSince(r.SubmittedAt, s.now)
		if s.mustPull(on, role, r.SubmittedAt) || !image.present && !failed {
			s.pull(on, role.Image(), role.Container.ForcePull)
			return
		}
		// After any other failure, the agent's own login may do.
		if failed && image.failure.Cause == cause.ImageNotFound {
			v.obstacle = ", which do not give way: " + image.failure.Reason
			return
		}
	}

	r.Service.Deployment.Owed, v.obstacle = ready+1, ""
	s.saveRun(r)
	for _, i := range old {
		if i.State == job.TaskQueued { // it would take the room
			s.retire(i.run, i.Task, cause.Replaced)
		}
	}
	for _, a := range victims {
		s.retire(a.run, a.task, cause.Replaced)
	}
}

func (s *Scheduler) fewestToStop(r *run, old []instance) []*attempt {
	var victims, best []*attempt
	request := s.request(r, &r.Spec.Roles[0], func(agentID, gpuID string) placement.Availability {
		health, _ := s.health(agentID, gpuID)
		if health == msg.Healthy && slices.ContainsFunc(victims, func(a *attempt) bool { return slices.Contains(a.GPUs, gpuID) }) {
			return placement.Available
		}
		return s.holdOrHealth(agentID, gpuID)
	})
	byAgent := map[string][]*attempt{}
	for _, i := range slices.Backward(old) {
		if !alive(i.State) || s.agents[i.Last().AgentID] == nil {
			continue
		}
		a := s.attempts[i.Last().ID]
		victims = append(byAgent[a.AgentID], a) //nolint:gocritic // it is put back
		if byAgent[a.AgentID] = victims; best != nil && len(victims) >= len(best) {
			continue
		}
		if request.Fits(offerWithout(s.agents[a.AgentID], victims)) {
			best = victims
		}
	}
	return best
}

// offerWithout returns what the agent would offer if the attempts had ended.
func offerWithout(on *agent, gone []*attempt) *placement.Offer {
	whole, free := on.Agent, withShares(on.lastFree, on, gone)
	// Which part their shares came from is not known, and a new definition seldom accepts other parts than the old.
	if split := on.lastFree.Split; split != nil {
		free.Split = &placement.Split{Roles: split.Roles, Reserved: withShares(split.Reserved, on, gone), Unreserved: withShares(split.Unreserved, on, gone)}
	} else if role := gone[0].role(); !role.Accepts(job.Unreserved) {
		free.Split = &placement.Split{Reserved: withShares(placement.Resources{}, on, gone), Unreserved: on.lastFree}
	}
	// Where the master lists no agents, GPUs that have been held since the scheduler started are in no total.
	whole.Total = whole.Total.AtLeast(free)
	return &placement.Offer{Agent: &whole, Free: free}
}

func withShares(free placement.Resources, on *agent, attempts []*attempt) placement.Resources {
	free.GPUItems, free.Ports = slices.Clone(free.GPUItems), slices.Clone(free.Ports)
	for _, a := range attempts {
		role := a.role()
		need := placement.Need(role)
		free.CPUs += need.CPUs
		free.Mem += need.Mem
		free.Disk += need.Disk
		if a.Isolated || len(on.Total.GPUItems) == 0 && on.Total.GPUCount > 0 {
			free.GPUCount += role.GPUs
		} else {
			free.GPUItems = append(free.GPUItems, a.GPUs...)
		}
		for _, port := range a.Ports {
			free.Ports = append(free.Ports, placement.PortRange{Begin: port, End: port})
		}
	}
	return free
}

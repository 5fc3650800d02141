package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// gpuName names a GPU across the cluster: by its UUID, or as HOST/INDEX.
func gpuName(host, id string) string {
	if _, err := strconv.Atoi(id); err == nil {
		return host + "/" + id
	}
	return id
}

func (s *Scheduler) saveFleet() { s.effects.Changes.Fleet, s.wantOffers = &s.fleet, true }

func (s *Scheduler) health(agentID, gpuID string) (health msg.Health, why string) {
	a := s.agents[agentID]
	if a != nil && len(s.fleet.OutOfUse) > 0 {
		if verdict, ok := s.fleet.OutOfUse[gpuName(a.Hostname, gpuID)]; ok {
			return verdict.Health, verdict.Reason
		}
	}
	if fault := a.fault(gpuID); fault != "" {
		return msg.Faulty, fault
	}
	for _, q := range s.inquests {
		if q.AgentID == agentID && slices.Contains(q.suspects, gpuID) {
			return msg.Suspect, "job " + q.run.Spec.ID + " failed its check there: " + q.Reason
		}
	}
	return msg.Healthy, ""
}

// holdOrHealth is the ledger as a job's tasks see it.
func (s *Scheduler) holdOrHealth(agentID, gpuID string) placement.Availability {
	return cmp.Or(s.onlyHealth(agentID, gpuID), s.holder(agentID, gpuID))
}

// holder is the ledger, with the tasks of other frameworks that discovery has seen.
func (s *Scheduler) holder(agentID, gpuID string) placement.Availability {
	hold := s.ledger.Hold(agentID, gpuID)
	if hold == placement.Available && s.occupant(agentID, gpuID).task {
		return placement.OtherFramework
	}
	return hold
}

func (s *Scheduler) takeOutOfUse(name string, verdict msg.Condition) {
	if s.fleet.OutOfUse == nil {
		s.fleet.OutOfUse = map[string]msg.Condition{}
	}
	s.fleet.OutOfUse[name] = verdict
	s.saveFleet()
}

// findGPU returns the agent and id of the GPU with that gpuName.
func (s *Scheduler) findGPU(name string) (*agent, string, error) {
	for _, a := range s.sortedAgents() {
		devices, _ := a.GPUs() // an agent with a problem has none to find
		for _, device := range devices {
			if gpuName(a.Hostname, device.ID) == name {
				return a, device.ID, nil
			}
		}
	}
	return nil, "", refusal.NotFound.Because("there is no GPU %q; give a whole id from tfmesos gpus, and if that id is only an index, as HOST/INDEX", name)
}

// disable takes a GPU out of use. A task that has it runs on.
func (s *Scheduler) disable(now time.Time, name, reason string) error {
	s.now = now
	a, _, err := s.findGPU(name)
	switch {
	case err != nil:
		return err
	case a.Isolates(&job.Role{GPUs: 1}):
		return refusal.Conflict.Because("Mesos's isolator chooses the GPUs of %s, so none can be left out; "+
			"drain the host, or take the GPU out of its --nvidia_gpu_devices", a.Hostname)
	}
	s.takeOutOfUse(name, msg.Condition{Health: msg.Disabled, Reason: cmp.Or(reason, "by an operator")})
	return nil
}

// enable puts a GPU back in use.
func (s *Scheduler) enable(now time.Time, name string) error {
	s.now = now
	a, id, err := s.findGPU(name)
	if _, stored := s.fleet.OutOfUse[name]; err != nil && !stored {
		return err
	}
	delete(s.fleet.OutOfUse, name)
	s.saveFleet()
	if a != nil {
		s.bringBack(a, id)
	}
	for _, q := range slices.Clone(s.inquests) {
		if a != nil && q.AgentID == a.ID && slices.Contains(q.suspects, id) {
			s.closeInquest(q)
		}
	}
	return nil
}

func (s *Scheduler) evicts(host string) bool { return s.fleet.Drained[host] }

func (s *Scheduler) agentsOn(host string) ([]*agent, error) {
	agents := slices.DeleteFunc(s.sortedAgents(), func(a *agent) bool { return a.Hostname != host })
	if _, drained := s.fleet.Drained[host]; len(agents) == 0 && !drained {
		return nil, refusal.NotFound.Because("there is no agent on a host called %q; see tfmesos gpus", host)
	}
	return agents, nil
}

// drain keeps new tasks off a host. With evict, those that it has are stopped, and run again at no cost.
func (s *Scheduler) drain(now time.Time, host string, evict bool) error {
	s.now = now
	agents, err := s.agentsOn(host)
	if err != nil {
		return err
	}
	if s.fleet.Drained == nil {
		s.fleet.Drained = map[string]bool{}
	}
	s.fleet.Drained[host] = evict
	s.saveFleet()
	for _, a := range agents {
		a.Drained = true
	}
	s.tick()
	return nil
}

// undrain gives a host tasks again. Its driver may have changed, so it is discovered first.
func (s *Scheduler) undrain(now time.Time, host string) error {
	s.now = now
	agents, err := s.agentsOn(host)
	if err != nil {
		return err
	}
	delete(s.fleet.Drained, host)
	s.saveFleet()
	for _, a := range agents {
		if a.Drained = a.Unavailable != ""; a.GPUCount(a.Total) > 0 {
			s.rediscover(a)
		}
	}
	return nil
}

// forgetImage takes an image off the standing list.
func (s *Scheduler) forgetImage(name string) error {
	named := func(standing msg.StandingImage) bool { return standing.Image == imageKey(name) }
	switch {
	case slices.ContainsFunc(s.fleet.Images, named):
		s.fleet.Images = slices.DeleteFunc(s.fleet.Images, named)
		s.saveFleet()
		return nil
	case slices.ContainsFunc(s.StandingImages(), named):
		return refusal.Conflict.Because("%q is under prepull in the server's config file; take it out there", name)
	}
	return refusal.NotFound.Because("%q is not on the standing list; see tfmesos pull --list", name)
}

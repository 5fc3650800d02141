package scheduler

import (
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Preview returns the launch of the first task of each role of a new run, and changes nothing. Each role gets
// an agent on which one task would fit if that were empty, or else a made-up one. Inputs are its dependencies' output folders.
func (s *Scheduler) Preview(record job.Run, inputs []string) []msg.Launch {
	scratch := New(Config{}, msg.Snapshot{FrameworkID: s.frameworkID})
	now := s.now
	scratch.now = now
	for i, dir := range inputs {
		done := scratch.add(&job.Run{ID: fmt.Sprint("input", i), OutputDir: dir, Result: &job.Result{State: job.Succeeded}})
		record.After = append(record.After, done.ID)
	}
	record.SubmittedAt, record.Tasks = now, record.Spec.NewTasks()
	if !record.Spec.Gang { // whose members are told of one another
		record.Tasks = record.Tasks[:min(1, len(record.Tasks))]
	}
	r := scratch.add(&record)

	places := map[string]placement.Placement{}
	var firsts []*attempt
	for _, task := range r.Tasks {
		if task.Index == 0 {
			places[task.Role] = s.placeIfEmpty(r.Spec.Role(task.Role))
			on := places[task.Role].Offer.Agent
			scratch.learn(on, on.Total).executor.path = s.executorPath(on.ID)
		}
		if a := scratch.newAttempt(r, task, places[task.Role]); task.Index == 0 {
			firsts = append(firsts, a)
		}
	}
	launches := make([]msg.Launch, len(firsts))
	for i, a := range firsts {
		launches[i] = scratch.launch(a, places[a.task.Role])
	}
	return launches
}

// executorPath makes one up for an agent where the executor has yet to be installed.
func (s *Scheduler) executorPath(agentID string) string {
	if a := s.agents[agentID]; a != nil && (a.executor.path != "" || a.executor.withoutHostTasks()) {
		return a.executor.path
	}
	return "/WORK-DIR/tfmesos/DIGEST/tfmesos-executor"
}

func (s *Scheduler) placeIfEmpty(role *job.Role) placement.Placement {
	nothingHeld := placement.Ledger(func(string, string) placement.Availability { return placement.Available })
	var offers []*placement.Offer
	for _, a := range s.sortedAgents() {
		offers = append(offers, &placement.Offer{Agent: new(a.Agent), Free: a.Total})
	}
	if place, fits := placement.NewRequest(role, nil, nothingHeld).Place(offers); fits {
		return place
	}

	const plenty = 1e12
	made := &placement.Agent{
		ID: msg.StandInAgent, Hostname: "AGENT-HOST", URL: "http://AGENT-HOST:5051", Host: gpu.Describe(nil, nil),
		Total: placement.Resources{
			CPUs: placement.ToMilli(plenty), Mem: placement.ToMilli(plenty), Disk: placement.ToMilli(plenty),
			Ports: []placement.PortRange{{Begin: 31000, End: 32000 + len(role.Ports)}},
		},
	}
	if role.RequirePorts {
		made.Total.Ports[0] = placement.PortRange{Begin: 1, End: 65535}
	}
	for i := range role.GPUs {
		made.Total.GPUItems = append(made.Total.GPUItems, fmt.Sprintf("GPU-00000000-0000-0000-0000-%012d", i))
	}
	// It meets whatever else the role asks of an agent.
	sized := job.Role{CPUs: role.CPUs, Mem: role.Mem, Disk: role.Disk, GPUs: role.GPUs, Ports: role.Ports, RequirePorts: role.RequirePorts}
	offer := &placement.Offer{Agent: made, Free: made.Total}
	place, _ := placement.NewRequest(&sized, nil, nothingHeld).Place([]*placement.Offer{offer})
	return place
}

package view

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Agents returns the agents in the API's types.
func Agents(all []*scheduler.AgentGPUs) []client.Agent {
	agents := make([]client.Agent, len(all))
	for i, a := range all {
		agents[i] = viewAgent(a)
	}
	return agents
}

func viewAgent(a *scheduler.AgentGPUs) client.Agent {
	agent := client.Agent{
		ID: a.AgentID, Host: a.Host, Simulated: a.Simulated, Declared: a.Count, Problem: a.Problem,
		Driver: a.Driver, Drained: a.Drained, Tasks: a.Tasks, Executor: a.Executor, GPUs: make([]client.GPU, len(a.GPUs)),
	}
	if a.Count > 0 {
		agent.Runtime = string(a.Runtime)
	}
	for i, g := range a.GPUs {
		agent.GPUs[i] = viewGPU(g)
	}
	for _, link := range a.Links {
		agent.Links = append(agent.Links, client.Link{A: link.A, B: link.B, Kind: link.Kind})
	}
	if found := a.Discovery; found != nil {
		agent.Discovery = &client.Discovery{
			At: a.DiscoveredAt, Found: len(found.Gpus), GPUProblem: found.GpuProblem,
			Docker: found.Docker.GetVersion(), DockerProblem: found.Docker.GetProblem(), Runtimes: found.Docker.GetGpuRuntimes(),
			CDIProblem: found.Docker.GetCdiProblem(),
		}
	}
	return agent
}

func viewGPU(g scheduler.GPU) client.GPU {
	view := client.GPU{
		ID: g.ID, Model: g.Model, Path: g.Path, BusID: g.BusID, MemoryMiB: g.MemoryMiB,
		State: client.GPUFree, Health: client.Health(g.Health), Reason: g.Why,
	}
	switch {
	case g.Attempt != nil:
		view.State, view.Job, view.Task = client.GPUHeld, g.Run.Spec.ID, g.Attempt.ID
		view.Owner, view.Use = g.Run.Spec.Owner, viewUseOf(g.Attempt, g.ID)
		if g.Attempt.Unconfirmed {
			view.State = client.GPUUnconfirmed
		}
	case g.Hold == placement.Allocated: // a check of the scheduler's own
		view.State = client.GPUHeld
	case g.Occupant != "":
		view.State, view.Reason = client.GPUOccupied, cmp.Or(g.Why, g.Occupant)
	case g.Hold == placement.OtherFramework:
		view.State = client.GPULocked
	}
	return view
}

// Operation returns one in the API's types.
func Operation(op *scheduler.Operation) client.Operation {
	view := client.Operation{ID: op.ID, Done: op.Done(), Steps: make([]client.Step, len(op.Steps))}
	for i, step := range op.Steps {
		view.Steps[i] = client.Step{
			Kind: client.StepKind(step.Kind), Test: client.Test(step.Test), Agent: step.AgentID, Host: step.Host, GPU: step.GPU, Image: step.Image,
			Simulated: step.Simulated && step.Kind == msg.Check, State: client.StepState(step.State),
			Cause: string(step.Outcome.Cause), Reason: step.Outcome.Reason, Message: step.Outcome.Message, Report: viewReport(step.Report),
			DoneBytes: step.Progress.GetDoneBytes(), TotalBytes: step.Progress.GetTotalBytes(),
		}
	}
	return view
}

// Images returns the standing list in the API's types.
func Images(all []msg.StandingImage) client.StandingList {
	list := client.StandingList{Images: make([]client.StandingImage, len(all))}
	for i, standing := range all {
		list.Images[i].Image = standing.Image
		for _, c := range standing.Constraints {
			list.Images[i].Constraints = append(list.Images[i].Constraints, []string{c.Field, string(c.Operator), c.Value})
		}
	}
	return list
}

// Standing returns a job's place in the queue in the API's types.
func Standing(standing scheduler.Standing) client.Standing {
	spec := &standing.Run.Spec
	view := client.Standing{
		ID: spec.ID, State: client.JobState(standing.State), Reason: standing.Reason,
		Position: standing.Position, Waiting: standing.Waiting, Priority: spec.Priority,
		Owner: spec.Owner, OwnerGPUs: standing.OwnerGPUs, OwnerLimit: standing.OwnerLimit,
		HeldOn: append([]string{}, standing.HeldOn...), Roles: []client.RoleStanding{},
	}
	for _, role := range standing.Roles {
		turnedDown := make([]client.Rejection, len(role.Rejections))
		for i, rejection := range role.Rejections {
			turnedDown[i] = client.Rejection(rejection)
		}
		view.Roles = append(view.Roles, client.RoleStanding{Role: role.Role, Needs: role.Needs, Fitting: role.Fitting, TurnedDown: turnedDown})
	}
	return view
}

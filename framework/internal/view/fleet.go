package view

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/proto/plain"
)

// Agents returns the agents in the API's types.
func Agents(all []*fleet.AgentGPUs) []client.Agent {
	agents := make([]client.Agent, len(all))
	for i, a := range all {
		agents[i] = viewAgent(a)
	}
	return agents
}

func viewAgent(a *fleet.AgentGPUs) client.Agent {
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

func viewGPU(g fleet.GPU) client.GPU {
	view := client.GPU{
		ID: g.ID, Model: g.Model, Path: g.Path, BusID: g.BusID, MemoryMiB: g.MemoryMiB,
		State: client.GPUFree, Health: client.Health(g.Health), Reason: g.Reason,
	}
	switch {
	case g.Claimant != nil:
		view.State, view.Job, view.Task = client.GPUHeld, g.Claimant.Run.Spec.ID, g.Claimant.ID
		view.Owner, view.Use = g.Claimant.Run.Spec.Owner, viewUseOf(g.Claimant.Attempt, g.ID)
		if g.Claimant.Unconfirmed {
			view.State = client.GPUUnconfirmed
		}
	case g.Availability == placement.Allocated: // a check of the scheduler's own
		view.State = client.GPUHeld
	case g.ForeignProcess != "":
		view.State, view.Reason = client.GPUOccupied, cmp.Or(g.Reason, g.ForeignProcess)
	case g.Availability == placement.OtherFramework:
		view.State = client.GPULocked
	}
	return view
}

// Operation returns a pull or an examination in the API's types.
func Operation(op *fleet.Operation) client.Operation {
	view := client.Operation{ID: op.ID, Done: op.Done(), Steps: make([]client.SystemTask, len(op.Tasks))}
	for i, t := range op.Tasks {
		view.Steps[i] = client.SystemTask{
			Kind: client.SystemTaskKind(t.Kind), Test: client.Test(t.Test), Agent: t.AgentID, Host: t.Host, GPU: t.GPU, Image: t.Image,
			Simulated: t.Simulated && t.Kind == msg.Check, State: client.SystemTaskState(t.State),
			Cause: string(t.Outcome.Cause), Reason: plain.Text(t.Outcome.Reason), Message: plain.Text(t.Outcome.Message), Report: viewReport(t.Report),
			DoneBytes: t.Progress.GetDoneBytes(), TotalBytes: t.Progress.GetTotalBytes(),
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

// Standing returns the job's place in the queue in the API's types.
func (j *Job) Standing(standing scheduler.Standing) client.Standing {
	spec := &standing.Run.Spec
	view := client.Standing{
		ID: spec.ID, State: j.row().State, Starting: j.row().Starting, Reason: plain.Text(standing.Reason),
		Position: standing.Position, Waiting: standing.Waiting, Priority: spec.Priority,
		Owner: spec.Owner, OwnerGPUs: standing.Run.Account.Used.GPUs(), OwnerLimit: standing.Run.Account.GPUs,
		Deferred: j.row().Deferred, EstimatedStart: standing.EstimatedStart, NoEstimate: standing.NoEstimate,
		HeldOn: append([]string{}, standing.ReservedOn...), Roles: []client.RoleStanding{},
	}
	if dependency := standing.Run.WaitsFor(); dependency != nil && standing.Run.FailedDependency() == nil {
		view.WaitsFor, view.WaitsForService = dependency.Spec().ID, dependency.Spec().IsService()
	}
	for _, role := range standing.Roles {
		turnedDown := make([]client.Rejection, len(role.Rejections))
		for i, rejection := range role.Rejections {
			turnedDown[i] = client.Rejection{Reason: rejection.Reason, Agents: rejection.Agents, Host: rejection.Host, Detail: rejection.Detail}
		}
		view.Roles = append(view.Roles, client.RoleStanding{Role: role.Role, Needs: role.Needs, Fitting: role.Fitting, TurnedDown: turnedDown})
	}
	return view
}

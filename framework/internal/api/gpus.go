package api

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

const maxReason = 1000

func (s *Server) listGPUs(w http.ResponseWriter, _ *http.Request) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.GPUList, error) {
		return client.GPUList{Agents: viewAgents(sched)}, nil
	})
}

func viewAgents(sched *scheduler.Scheduler) []client.Agent {
	agents := []client.Agent{}
	for _, a := range sched.GPUs() {
		agents = append(agents, viewAgent(a))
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

// changeGPUs makes a change, and answers with the GPUs as they then are.
func (s *Server) changeGPUs(w http.ResponseWriter, r *http.Request, change func(*scheduler.Scheduler, time.Time) error) error {
	if err := s.Engine.Update(change); err != nil {
		return err
	}
	return s.listGPUs(w, r)
}

func (s *Server) releaseGPU(w http.ResponseWriter, r *http.Request) error {
	return s.changeGPUs(w, r, func(sched *scheduler.Scheduler, now time.Time) error { return sched.Release(now, r.PathValue("id")) })
}

func (s *Server) disableGPU(w http.ResponseWriter, r *http.Request) error {
	reason := r.URL.Query().Get("reason")
	if len(reason) > maxReason {
		return failure(http.StatusBadRequest, "the reason is %d bytes long; shorten it to %d", len(reason), maxReason)
	}
	return s.changeGPUs(w, r, func(sched *scheduler.Scheduler, now time.Time) error {
		return sched.Disable(now, r.PathValue("id"), reason)
	})
}

func (s *Server) enableGPU(w http.ResponseWriter, r *http.Request) error {
	return s.changeGPUs(w, r, func(sched *scheduler.Scheduler, now time.Time) error { return sched.Enable(now, r.PathValue("id")) })
}

func (s *Server) drain(w http.ResponseWriter, r *http.Request) error {
	evict, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("evict"), "true"))
	if err != nil {
		return failure(http.StatusBadRequest, "evict must be true or false")
	}
	return s.changeGPUs(w, r, func(sched *scheduler.Scheduler, now time.Time) error {
		return sched.Drain(now, r.PathValue("host"), evict)
	})
}

func (s *Server) undrain(w http.ResponseWriter, r *http.Request) error {
	return s.changeGPUs(w, r, func(sched *scheduler.Scheduler, now time.Time) error { return sched.Undrain(now, r.PathValue("host")) })
}

package api

import (
	"net/http"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func (s *Server) listGPUs(w http.ResponseWriter, _ *http.Request) error {
	list := client.GPUList{Agents: []client.Agent{}}
	err := s.Engine.View(func(sched *scheduler.Scheduler) error {
		for _, a := range sched.GPUs() {
			agent := client.Agent{
				ID: a.AgentID, Host: a.Host, Simulated: a.Simulated, Declared: a.Count, Problem: a.Problem,
				GPUs: make([]client.GPU, len(a.GPUs)),
			}
			for i, g := range a.GPUs {
				agent.GPUs[i] = viewGPU(g)
			}
			list.Agents = append(list.Agents, agent)
		}
		return nil
	})
	if err == nil {
		writeJSON(w, http.StatusOK, list)
	}
	return err
}

func viewGPU(g scheduler.GPU) client.GPU {
	view := client.GPU{ID: g.ID, Model: g.Model, State: client.GPUFree}
	switch {
	case g.Hold == placement.HeldElsewhere:
		view.State = client.GPULocked
	case g.Attempt != nil:
		view.State, view.Job, view.Task = client.GPUHeld, g.Run.Spec.ID, g.Attempt.ID
		if g.Attempt.Unconfirmed {
			view.State = client.GPUUnconfirmed
		}
	}
	return view
}

func (s *Server) releaseGPU(w http.ResponseWriter, r *http.Request) error {
	err := s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		return sched.Release(now, r.PathValue("id"))
	})
	if err != nil {
		return err
	}
	return s.listGPUs(w, r)
}

package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// What the methods in this file return is valid only until the next step.

// Connection returns the framework's id, and why there is no subscription if there is none.
func (s *Scheduler) Connection() (frameworkID, offline string) { return s.frameworkID, s.offline }

// Latest returns the latest run of each job, in order of submission.
func (s *Scheduler) Latest() []*job.Run {
	runs := make([]*job.Run, 0, len(s.latest))
	for _, r := range slices.SortedFunc(maps.Values(s.latest), runOrder) {
		runs = append(runs, r.Run)
	}
	return runs
}

// Run returns a run of a job: the latest if runID is empty.
func (s *Scheduler) Run(jobID, runID string) (*job.Run, error) {
	r, err := s.find(jobID, runID)
	if err != nil {
		return nil, err
	}
	return r.Run, nil
}

func (s *Scheduler) find(jobID, runID string) (*run, error) {
	r := s.latest[jobID]
	if r == nil {
		return nil, refuse(ErrNotFound, "there is no job %q; see tfmesos ls", jobID)
	}
	if runID != "" {
		if r = s.runs[runID]; r == nil || r.Spec.ID != jobID {
			return nil, refuse(ErrNotFound, "job %s has no run %q", jobID, runID)
		}
	}
	return r, nil
}

// Sandbox locates the files of the attempt with that Mesos task id.
func (s *Scheduler) Sandbox(taskID string) (Sandbox, error) {
	if step := s.launched[taskID]; step != nil {
		return Sandbox{AgentURL: step.agentURL, FrameworkID: s.frameworkID, ExecutorID: taskID}, nil
	}
	a := s.attempts[taskID]
	if a == nil {
		return Sandbox{}, refuse(ErrNotFound, "there is no task %q; see tfmesos status", taskID)
	}
	url := a.AgentURL
	if known := s.agents[a.AgentID]; known != nil {
		url = known.URL // it may have come back on another port
	}
	return Sandbox{AgentURL: url, FrameworkID: a.FrameworkID, ExecutorID: a.ID}, nil
}

func (s *Scheduler) sortedAgents() []*agent {
	return slices.SortedFunc(maps.Values(s.agents), func(a, b *agent) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ID, b.ID))
	})
}

// Explainer returns a function that says why a run is in its state, or "" if that needs no saying.
func (s *Scheduler) Explainer() func(*job.Run) string {
	var offers []*placement.Offer
	if len(s.queue) > 0 {
		for _, a := range s.sortedAgents() {
			offers = append(offers, &placement.Offer{Agent: &a.Agent, Free: a.lastFree})
		}
	}
	return func(record *job.Run) string {
		r := s.runs[record.ID]
		switch {
		case r.Result != nil:
			return r.Result.Reason
		case s.offline != "":
			return "the scheduler is not connected to the Mesos master: " + s.offline
		case r.KillRequested:
			return "being killed"
		}
		reasons := []string{r.FirstFailure(), s.whyWaiting(r, offers), s.whyUnsettled(r)}
		return strings.Join(slices.DeleteFunc(reasons, func(text string) bool { return text == "" }), "; ")
	}
}

func (s *Scheduler) whyWaiting(r *run, offers []*placement.Offer) string {
	if len(r.waiting) == 0 {
		return ""
	}
	task := r.waiting[0]
	role, why := r.Spec.Role(task.Role), ""
	if _, held := s.held[task]; held {
		why = "pausing before the next attempt"
	}
	why = cmp.Or(why, s.whyInquest(task), s.request(r, role).Explain(offers), s.whyPulling(role), "waiting for Mesos's next offer")
	if len(r.Tasks) > 1 {
		why = fmt.Sprintf("%d of %d tasks waiting: %s", len(r.waiting), len(r.Tasks), why)
	}
	if last := task.Last(); last != nil {
		why += fmt.Sprintf("; attempt %d ended %s: %s", last.Number, last.State, last.Reason)
	}
	return why
}

func (s *Scheduler) whyUnsettled(r *run) string {
	why := ""
	for _, task := range r.Tasks {
		switch {
		case task.State == job.TaskUnreachable:
			return fmt.Sprintf("agent %s is unreachable; its tasks count as lost after %s",
				task.Last().Host, s.config.UnreachableTimeout)
		case task.State == job.TaskStaging && why == "":
			why = fmt.Sprintf("launching on %s: fetching files and image, and listing devices", task.Last().Host)
		}
	}
	return why
}

// WhyNever says why a task of the role would not fit on any known agent even
// if the agent were empty and not drained, or returns "" if it would.
func (s *Scheduler) WhyNever(role *job.Role) string {
	var offers []*placement.Offer
	for _, a := range s.sortedAgents() {
		whole := a.Agent
		whole.Discovering, whole.Drained = false, false
		offers = append(offers, &placement.Offer{Agent: &whole, Free: a.Total})
	}
	return placement.NewRequest(role, nil, holdFunc(func(agentID, gpuID string) placement.Hold {
		if health, _ := s.health(agentID, gpuID); health == Quarantined || health == Disabled {
			return placement.OutOfUse
		}
		return placement.NotHeld
	})).Explain(offers)
}

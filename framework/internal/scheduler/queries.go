package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// What the methods in this file return is valid only until the next step.

// Connection says how far the scheduler has come with Mesos.
type Connection struct {
	FrameworkID string
	// Offline says why there is no subscription, and is empty while there is one.
	Offline string
	// KnowsAgents is set once it has had its chance to learn which agents there are.
	KnowsAgents bool
}

// Connection returns the present one.
func (s *Scheduler) Connection() Connection {
	return Connection{s.frameworkID, s.offline, s.knowsAgents()}
}

// Job returns a job's latest submission, or nil.
func (s *Scheduler) Job(jobID string) *job.Submission {
	sub, _ := s.job(jobID)
	return sub
}

func (s *Scheduler) job(jobID string) (*job.Submission, error) {
	if sub := s.latest[jobID]; sub != nil {
		return &sub.Submission, nil
	}
	return nil, job.NotFound(jobID)
}

// relayedWithin is how long after an attempt's end its output may still be on its way.
const relayedWithin = 10 * time.Second

// Sandbox locates the files of the attempt with that Mesos task id.
func (s *Scheduler) Sandbox(taskID string) (msg.Sandbox, error) {
	if step := s.launched[taskID]; step != nil {
		return msg.Sandbox{AgentURL: step.agentURL, FrameworkID: s.frameworkID, ExecutorID: taskID}, nil
	}
	a := s.attempts[taskID]
	if a == nil {
		return msg.Sandbox{}, refusal.NotFound.Because("there is no task %q; see tfmesos status", taskID)
	}
	url := a.AgentURL
	if known := s.agents[a.AgentID]; known != nil {
		url = known.URL // it may have come back on another port
	}
	sandbox := msg.Sandbox{AgentURL: url, FrameworkID: a.FrameworkID, ExecutorID: a.ID}
	if s.now.Sub(a.EndedAt) < relayedWithin {
		sandbox.Expected = a.Relayed
	}
	return sandbox, nil
}

// Explainer returns a function that says why a run is in its state, or "" if that needs no saying.
func (s *Scheduler) Explainer() func(runID string) string {
	noRoom := map[*line]string{}
	return func(runID string) string {
		r := s.runs[runID]
		switch {
		case r.Result != nil:
			return r.Result.Reason
		case s.offline != "":
			return "the scheduler is not connected to the Mesos master: " + s.offline
		case r.KillRequested:
			return "being killed"
		case r.Ending != nil:
			return strings.TrimPrefix(r.Ending.Reason+"; stopping its remaining tasks", "; ")
		case r.Breaking:
			return strings.TrimSuffix("a member has failed, so the others are being stopped; "+s.whyUnsettled(r), "; ")
		}
		reasons := []string{s.whyDeploying(r), s.whyWaiting(r, noRoom), s.whyUnsettled(r)}
		if !r.Spec.Gang {
			reasons = slices.Insert(reasons, 0, r.FirstFailure())
		}
		return strings.Join(slices.DeleteFunc(reasons, func(text string) bool { return text == "" }), "; ")
	}
}

func (s *Scheduler) whyUnsettled(r *run) string {
	why := ""
	for _, task := range r.Tasks {
		switch {
		case task.State == job.TaskUnreachable:
			return fmt.Sprintf("agent %s is unreachable; its tasks count as lost after %s",
				task.Last().Host, s.config.UnreachableTimeout)
		case task.State == job.TaskStaging && why == "" && !r.Stopping():
			why = fmt.Sprintf("launching on %s: fetching files and image, and listing devices", task.Last().Host)
		}
	}
	return why
}

// WhyNever says why a gang, or any task of another job, would not fit on the
// known agents even if they were empty and not drained, or returns "" if it would.
func (s *Scheduler) WhyNever(spec *job.Spec) string {
	return s.whyNever(&run{Run: &job.Run{Spec: *spec, Tasks: spec.NewTasks()}})
}

func (s *Scheduler) whyNever(r *run) string { return s.whyNeverWithout(r, s.outForGood) }

// whyNeverWithout says why the empty cluster could not run it without the GPUs that are out, or returns "".
func (s *Scheduler) whyNeverWithout(r *run, out func(agentID, gpuID string) bool) string {
	var offers []*placement.Offer
	for _, a := range s.sortedAgents() {
		whole := a.Agent
		whole.Discovering, whole.Drained = false, false
		offers = append(offers, &placement.Offer{Agent: &whole, Free: a.Total})
	}
	ledger := placement.Ledger(func(agentID, gpuID string) placement.Availability {
		if out(agentID, gpuID) {
			return placement.OutOfUse
		}
		return placement.Available
	})

	if r.Spec.Gang {
		if p := planGang(r, offers, ledger, s.requests(r)); p.whyNot != nil {
			return p.whyNot()
		}
		return ""
	}
	request := placement.NewRequest(&r.Spec.Roles[0], nil, ledger)
	request.Excludes = s.avoids(r)
	if why := request.Explain(offers); why != "" && len(r.Tasks) > 0 {
		return "it " + why
	}
	return ""
}

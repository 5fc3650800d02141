package scheduler

import (
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// missedScheduler reports whether a launch failed only because the scheduler, which
// serves its files, was away or has been replaced since the launch. Nothing of it has run.
func (s *Scheduler) missedScheduler(launchedAt time.Time, outcome job.Outcome) bool {
	return (outcome.Cause == cause.ExecutorNotFetched || outcome.Cause == cause.UploadNotFetched) && launchedAt.Before(s.subscribedAt)
}

// A container keeps its published ports for a moment after its task's end, and for
// some 20 s if its agent has restarted without it. So a launch is repeated for a while.
const (
	portsLinger = time.Minute
	portsPause  = time.Second
)

func (s *Scheduler) notePortsReleased(a *attempt) {
	if on := s.agents[a.AgentID]; on != nil && a.State.Ended() && a.Cause != cause.PortInUse && a.role().Network != nil {
		on.portsReleasedAt = s.now
	}
}

// portLingered reports whether a launch may have failed only because the container before it had yet to give up a port.
func (s *Scheduler) portLingered(a *attempt, outcome job.Outcome) bool {
	on := s.agents[a.AgentID]
	return outcome.Cause == cause.PortInUse && on != nil && a.LaunchedAt.Before(on.portsReleasedAt.Add(portsLinger))
}

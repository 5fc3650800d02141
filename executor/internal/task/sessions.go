package task

import (
	"net"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/session"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// abandonedAfter is how long an interactive task keeps its GPUs for a user who may be gone for good.
const abandonedAfter = 10 * time.Minute

func (t *Task) newSessions() *session.Server {
	hosts := []string{"127.0.0.1", "::1", t.host.Address}
	if agent, _, err := net.SplitHostPort(run.ParseEnv(t.host.Environ)["MESOS_AGENT_ENDPOINT"]); err == nil && !t.host.OwnNetwork {
		hosts = append(hosts, agent)
	}
	sessions := &session.Server{Scheduler: t.launch.Server, Hosts: slices.Compact(hosts), Log: t.host.Log}
	if t.launch.Interactive {
		sessions.Console = session.NewConsole(abandonedAfter)
	}
	return sessions
}

// awaitUser holds an interactive command back until someone is there to see its first output.
func (t *Task) awaitUser(spec *run.Spec) *pb.Outcome {
	if !t.launch.Interactive {
		return nil
	}
	err := t.sessions.Console.Await(t.term, spec, func() {
		t.end(cause.Abandoned.Because("The task was killed because nobody was attached to its terminal for %g minutes.", abandonedAfter.Minutes()), t.grace())
	})
	if err != nil {
		return cause.CannotStart.Because("The task cannot open a terminal (%v); check that it has /dev/ptmx and /dev/pts.", err)
	}
	return t.stopOutcome()
}

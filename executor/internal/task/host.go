package task

import (
	"github.com/tfmesos/tfmesos/executor/internal/discovery"
	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/pull"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

func (t *Task) discover() *pb.Outcome {
	env := run.ParseEnv(t.host.Environ)
	found := discovery.Run(t.term, env, discovery.Request{SimulatedDir: t.launch.Discover.SimulatedDir, Agent: env["MESOS_AGENT_ENDPOINT"]})
	if t.term.Err() != nil {
		return t.stopOutcome()
	}
	t.discovery = found
	return &pb.Outcome{}
}

func (t *Task) pull(progress func(driver.Status)) *pb.Outcome {
	engine := docker.New(run.ParseEnv(t.host.Environ))
	failure := pull.Run(t.term, engine, t.launch.Pull, func(p *pb.PullProgress) {
		progress(driver.Status{State: driver.Running, Data: report.Encode(&pb.Report{PullProgress: p})})
	})
	switch {
	case failure == nil:
		return &pb.Outcome{}
	case t.term.Err() != nil:
		return t.stopOutcome()
	}
	return failure
}

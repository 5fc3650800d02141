package task

import (
	"os"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/executor/internal/agent"
	"github.com/tfmesos/tfmesos/executor/internal/discovery"
	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/pull"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// isAnotherBuild reports whether the file that the scheduler launched has been replaced since it was verified.
func (t *Task) isAnotherBuild() bool {
	if t.launch.ExecutorDigest == "" {
		return false
	}
	digest, err := agent.Digest("/proc/self/exe")
	return err == nil && digest != t.launch.ExecutorDigest
}

func (t *Task) install() *pb.Outcome {
	self, err := os.Executable()
	if err == nil {
		t.executorPath, err = agent.Install(self, t.sandbox())
	}
	if err != nil {
		return cause.CannotStart.Because("The executor cannot be kept on the agent (%v); check the agent's --work_dir.", err)
	}
	return &pb.Outcome{}
}

func (t *Task) discover() *pb.Outcome {
	env := run.ParseEnv(t.host.Environ)
	found := discovery.Run(t.term, env, discovery.Request{SimulatedDir: t.launch.Discover.SimulatedDir, Agent: agent.ReadFlags(t.term, env)})
	if t.term.Err() != nil {
		return t.stopOutcome()
	}
	t.discovery = found
	return &pb.Outcome{}
}

func (t *Task) pull(progress func(driver.Status)) *pb.Outcome {
	env := run.ParseEnv(t.host.Environ)
	engine := docker.New(agent.ReadFlags(t.term, env).WithDocker(env))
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

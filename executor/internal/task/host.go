package task

import (
	"cmp"
	"os"

	"github.com/tfmesos/tfmesos/executor/internal/agent"
	"github.com/tfmesos/tfmesos/executor/internal/discovery"
	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/pull"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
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
		t.found.ExecutorPath, err = agent.Install(self, t.sandbox())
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
	t.found.Discovery = found
	return &pb.Outcome{}
}

func (t *Task) pull() *pb.Outcome {
	env := run.ParseEnv(t.host.Environ)
	engine := docker.New(agent.ReadFlags(t.term, env).WithDocker(env))
	failure := pull.Run(t.term, engine, t.launch.Pull, func(p *pb.PullProgress) {
		t.progress(t.status(driver.Running, &pb.Report{PullProgress: p}))
	})
	if failure == nil {
		return &pb.Outcome{}
	}
	return cmp.Or(t.stopOutcome(), failure)
}

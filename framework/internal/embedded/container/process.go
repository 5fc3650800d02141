package container

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// Process runs executors on the host, as Mesos's own containerizer does when it
// has no image and no isolation.
type Process struct {
	Log logrus.FieldLogger
}

// Run implements Containerizer.
func (p Process) Run(ctx context.Context, spec Spec) (Termination, error) {
	if image := spec.Container.GetMesos().GetImage(); image != nil {
		return Termination{}, protocol.Errorf("Unsupported container image type: %v", image.GetType())
	}
	cmd := hostCommand(spec)
	if err := cmd.Start(); IsShortage(err) {
		return Termination{}, err
	} else if err != nil {
		// In Mesos it is a helper process that fails, so the launch itself succeeds.
		fmt.Fprintf(spec.Sandbox.Stderr, "Failed to execute '%s': %v\n", spec.Command.GetValue(), err)
		return Termination{Status: 1 << 8}, nil
	}

	// The executor is reaped last, so that its pid, which is also the id of its
	// session, cannot pass to a stranger while the session is being killed.
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		awaitExit(cmd.Process.Pid)
	}()
	select {
	case <-exited:
	case <-ctx.Done():
	}
	if err := killFamily(cmd.Process.Pid, "MESOS_DIRECTORY="+spec.Sandbox.Dir); err != nil {
		p.Log.WithError(err).Warn("Could not kill all of an executor's processes")
		_ = cmd.Process.Kill() // it may have exited
	}
	<-exited
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Unknown("Abnormal executor termination: " + err.Error()), nil
	}
	return Termination{Status: int32(cmd.ProcessState.Sys().(syscall.WaitStatus))}, nil
}

func hostCommand(spec Spec) *exec.Cmd {
	var cmd *exec.Cmd
	if spec.Command.GetShell() {
		cmd = exec.Command("/bin/sh", "-c", spec.Command.GetValue())
	} else {
		// The arguments begin with argv[0], which is empty if there are none.
		cmd = exec.Command(spec.Command.GetValue())
		cmd.Args = []string{""}
		if len(spec.Command.Arguments) > 0 {
			cmd.Args = spec.Command.Arguments
		}
	}
	cmd.Dir = spec.Sandbox.Dir
	cmd.Env = slices.Concat( // later values win
		spec.Sandbox.Owner.Environ(),
		assignments(spec.Env),
		[]string{"PWD=" + spec.Sandbox.Dir, "MESOS_SANDBOX=" + spec.Sandbox.Dir},
		assignments(commandEnv(spec.Command)),
	)
	cmd.Stdout, cmd.Stderr = spec.Sandbox.Stdout, spec.Sandbox.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: spec.Sandbox.Owner.Credential}
	return cmd
}

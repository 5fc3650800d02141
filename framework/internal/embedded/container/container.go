// Package container runs an executor, as a plain process or under Docker.
package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

// UnknownStatus stands for the wait status of a process that was not the agent's child.
const UnknownStatus = -1

// A Spec describes one run of an executor.
type Spec struct {
	ID        string
	Command   *mesos.CommandInfo
	Container *mesos.ContainerInfo // may be nil
	Sandbox   *sandbox.Sandbox
	Env       map[string]string // the agent's variables
	Resources resource.List     // the executor's and its task's
	// Registered reports whether the executor has registered, which proves that it started.
	Registered func() bool
}

// A Termination says how an executor ended.
type Termination struct {
	Status  int32  // its wait status, or UnknownStatus
	Message string // may be empty
}

// Unknown returns a termination that has no wait status.
func Unknown(message string) Termination { return Termination{Status: UnknownStatus, Message: message} }

// A Containerizer runs executors.
type Containerizer interface {
	// Run returns when the executor and all that it started are gone. Ending ctx
	// destroys them. An error means that the launch failed.
	Run(ctx context.Context, spec Spec) (Termination, error)
}

// IsShortage reports whether this process or its machine has run out of descriptors or processes. That is no task's fault, and passes.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EAGAIN)
}

// commandEnv returns the variables that the command itself sets.
func commandEnv(command *mesos.CommandInfo) map[string]string {
	env := map[string]string{}
	for _, v := range command.GetEnvironment().GetVariables() {
		env[v.Name] = v.GetValue()
	}
	return env
}

// assignments returns env as sorted NAME=value pairs.
func assignments(env map[string]string) []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// describe words a wait status as Mesos does.
func describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		name := status.Signal().String()
		return "terminated with signal " + strings.ToUpper(name[:1]) + name[1:]
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

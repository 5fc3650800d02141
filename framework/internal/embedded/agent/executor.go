package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/libprocess"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

const (
	defaultShutdownGrace = 5 * time.Second
	suspendedAfter       = time.Second
)

type executorState int

const (
	registering executorState = iota
	running
	terminating
	terminated
)

type executor struct {
	framework *framework
	task      *task
	state     executorState

	lifetime context.Context // ends when the container is destroyed or gone
	destroy  context.CancelFunc
	deadline *time.Timer      // of registration, and later of shutdown
	timedOut bool             // it did not register in time
	agent    libprocess.PID   // as the executor knows it
	link     *libprocess.Link // nil until it registers
}

func (e *executor) id() string { return e.task.info.Executor.ExecutorID.Value }

func (e *executor) shutdownGrace() time.Duration {
	if grace := e.task.info.Executor.ShutdownGracePeriod; grace != nil {
		return time.Duration(grace.Nanoseconds)
	}
	return defaultShutdownGrace
}

// launch creates the sandbox for a task's executor, and starts the executor in the background. It calls release once that has gone.
func (a *Agent) launch(f *framework, t *task, release func()) error {
	e := &executor{framework: f, task: t, agent: a.privatePID()}
	info, containerID := t.info.Executor, uuid.NewString()
	for _, other := range f.tasks {
		if other.executor != nil && other.executor.id() == e.id() {
			return protocol.Errorf("Master wants to launch executor, but one already exists")
		}
	}
	resources, err := resource.FromProto(slices.Concat(info.Resources, t.info.Resources))
	if err != nil {
		return err
	}
	name := cmp.Or(info.Command.GetUser(), f.info.User)
	owner, err := sandbox.LookupUser(name)
	if err != nil {
		return protocol.Errorf("Failed to create executor directory: Failed to chown directory to '%s': %w", name, err)
	}
	box, err := a.Sandboxes.Create(f.id, e.id(), containerID, owner)
	if err != nil {
		return protocol.Errorf("Failed to create executor directory: %w", err)
	}
	spec := container.Spec{
		ID: containerID, Command: info.Command, Container: info.Container, Sandbox: box,
		Env: a.environment(e, box), Resources: resources,
		Registered: func() bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			return e.link != nil
		},
	}

	t.executor, f.executors[e.id()], a.byPrivateName[e.agent.Name] = e, e, e
	e.lifetime, e.destroy = context.WithCancel(context.Background())
	a.awaitRegistration(e, a.RegistrationTimeout)
	a.running.Go(func() {
		end, err := a.run(e.lifetime, e, spec)
		box.Close()
		release()
		a.Ended(box.Dir)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.executorEnded(e, end, err)
	})
	return nil
}

// awaitRegistration destroys an executor that has not registered in time. A timer that
// fires late shows that this process was suspended, and has yet to read what came meanwhile.
func (a *Agent) awaitRegistration(e *executor, timeout time.Duration) {
	due := time.Now().Add(timeout)
	e.deadline = a.after(timeout, func() {
		switch {
		case e.state != registering:
		case time.Since(due) > suspendedAfter:
			a.awaitRegistration(e, a.RegistrationTimeout)
		default:
			e.state, e.timedOut = terminating, true
			e.destroy()
		}
	})
}

// run fetches an executor and runs it to its end, without the lock.
func (a *Agent) run(ctx context.Context, e *executor, spec container.Spec) (container.Termination, error) {
	kind := mesos.ContainerInfo_MESOS
	if spec.Container != nil {
		kind = spec.Container.GetType()
	}
	containerizer := a.Containerizers[kind]
	if containerizer == nil {
		fmt.Fprintf(spec.Sandbox.Stderr, "None of the enabled containerizers could create a container of type %v\n", kind)
		return container.Unknown("Abnormal executor termination: unknown container"), nil
	}

	err := a.Fetcher.Fetch(ctx, spec.Command.URIs, spec.Sandbox.Dir, spec.Sandbox.Owner.Name)
	if errors.Is(ctx.Err(), context.Canceled) {
		return container.Unknown("Container destroyed while fetching"), nil
	}
	if err := errors.Join(err, spec.Sandbox.Chown()); container.IsShortage(err) {
		return container.Termination{}, err
	} else if err != nil {
		// Mesos's fetcher is a process, so the status carries only its exit code.
		fmt.Fprintln(spec.Sandbox.Stderr, err)
		return container.Termination{}, protocol.Errorf("Failed to fetch all URIs for container '%s': exited with status 1", spec.ID)
	}
	stopListening, err := a.listenOnNetwork(ctx, e, spec)
	if ctx.Err() != nil && err != nil {
		return container.Unknown("Container destroyed during launch"), nil
	} else if err != nil {
		return container.Termination{}, err
	}
	defer stopListening()
	return containerizer.Run(ctx, spec)
}

// executorEnded fails the task, if its executor left it unfinished.
func (a *Agent) executorEnded(e *executor, end container.Termination, launchErr error) {
	f := e.framework
	e.state = terminated
	e.deadline.Stop()
	e.destroy()
	delete(f.executors, e.id())
	delete(a.byPrivateName, e.agent.Name)

	reason, message := mesos.REASON_EXECUTOR_TERMINATED, cmp.Or(end.Message, "Executor terminated")
	switch {
	case launchErr != nil:
		end.Status = container.UnknownStatus
		reason, message = mesos.REASON_CONTAINER_LAUNCH_FAILED, "Failed to launch container: "+launchErr.Error()
	case e.timedOut:
		reason = mesos.REASON_EXECUTOR_REGISTRATION_TIMEOUT
		message = strings.TrimSuffix("Executor did not register within "+formatDuration(a.RegistrationTimeout)+"; "+end.Message, "; ")
	}
	a.Log.WithField("executor", e.id()).Debug(message)
	if a.frameworks[f.id] != f {
		return
	}
	if container.IsShortage(launchErr) {
		a.turnBack(f, e.task, launchErr)
		return
	}
	a.reportExit(f, e.id(), end.Status)
	a.endTask(f, e.task, mesos.TASK_FAILED, reason, message)
}

func (a *Agent) reportExit(f *framework, executorID string, waitStatus int32) {
	a.reports.Put(func(m Master) { m.ExecutorExited(a.ID, f.id, executorID, waitStatus) })
}

// ShutdownExecutor asks an executor to exit, and destroys it after its grace period.
func (a *Agent) ShutdownExecutor(frameworkID, executorID string) {
	a.withFramework(frameworkID, func(f *framework) {
		if e := f.executors[executorID]; e != nil {
			a.shutdown(e)
		}
	})
}

func (a *Agent) shutdown(e *executor) {
	if e.state >= terminating {
		return
	}
	e.state = terminating
	e.deadline.Stop()
	if e.link == nil {
		e.destroy() // it has no task yet, and cannot be asked
		return
	}
	e.link.Send(shutdownMessage)
	e.deadline = time.AfterFunc(e.shutdownGrace(), e.destroy)
}

// Package task takes one launch from its locks, through the check and the
// command, to its last status. It also runs system tasks.
package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/logs"
	"github.com/tfmesos/tfmesos/executor/internal/metrics"
	"github.com/tfmesos/tfmesos/executor/internal/probe"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/secret"
	"github.com/tfmesos/tfmesos/executor/internal/session"
	"github.com/tfmesos/tfmesos/executor/internal/usage"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// lastErrorBytes of standard error contain the error that ended a program, with its traceback.
const lastErrorBytes = 32 << 10

// Host is what a task takes from the executor's process.
type Host struct {
	// Argv is the command that Docker appended to the executor's arguments, if any.
	Argv []string
	// Executor is a path from which the executor can start itself.
	Executor string
	// Entrypoints are the places where a container may have NVIDIA's entrypoint.
	Entrypoints    []string
	Environ        []string
	Stdout, Stderr *os.File
	// Address is the task's own IP address. OwnNetwork says that it is a container's, and not the agent's.
	Address    string
	OwnNetwork bool
	// Log takes the lines that the user needs to see.
	Log *log.Logger
}

// A Task is one launch. It implements driver.Task.
type Task struct {
	host      Host
	launch    *pb.Launch
	launchErr error
	mask      secret.Mask
	progress  func(driver.Status)
	messages  chan []byte
	kills     chan struct{}
	// found and warnings are what the task has learnt so far, for its last status.
	found    *pb.Report
	warnings []string
	// imports is nil unless the check is to be made again for what the command imports.
	imports *probe.Watch
	// sessions serves exec, forward and attach.
	sessions *session.Server

	stdout, stderr *logs.Log
	// ownSandbox is the folder that the command takes for its sandbox, and madeHome the home folder that was made for it, if any.
	ownSandbox, madeHome string
	oldMetrics           metrics.Version

	copied copied

	// released ends when the scheduler lets the command start.
	released context.Context
	release  context.CancelFunc

	// term ends at the first request to stop, with a stopped as its cause; kill ends when the earliest grace period does.
	term, kill context.Context
	sendTerm   context.CancelCauseFunc
	sendKill   context.CancelFunc
	// overtime ends when the executor must report, or be destroyed before it has.
	overtime    context.Context
	endOvertime context.CancelCauseFunc
}

// New returns the task for a TaskInfo's data.
func New(host Host, data []byte) *Task {
	t := &Task{host: host, launch: &pb.Launch{}, found: &pb.Report{}, messages: make(chan []byte), kills: make(chan struct{}, 1)}
	t.launchErr = proto.Unmarshal(data, t.launch)
	t.mask, t.copied.requests = secret.NewMask(t.launch.Secrets), make(chan *pb.SnapshotRequest, 2)
	if host.OwnNetwork {
		t.found.ContainerIp = host.Address
	}
	t.found.ImageDigest = report.Head(run.ParseEnv(host.Environ)[pb.ImageDigestVariable], 512)
	t.openLogs()
	t.sessions = t.newSessions()
	t.overtime, t.endOvertime = context.WithCancelCause(context.Background())
	t.term, t.sendTerm = context.WithCancelCause(context.Background())
	t.kill, t.sendKill = context.WithCancel(context.Background())
	t.released, t.release = context.WithCancel(context.Background())
	return t
}

// Receive obeys a Control. One that it cannot read is as good as lost, and the scheduler will repeat it.
func (t *Task) Receive(data []byte) {
	var control pb.Control
	switch {
	case proto.Unmarshal(data, &control) != nil:
	case control.Start:
		t.release()
	case control.Tunnel != nil:
		t.sessions.Dial(control.Tunnel)
	}
	t.copied.ask(control.Snapshot)
}

// Stop ends the check at once, or the command after its grace period. A later
// call can shorten that period.
func (t *Task) Stop(stop driver.Stop) {
	grace := t.grace()
	if stop.Grace != nil {
		grace = *stop.Grace
	}
	if stop.Limit != nil {
		grace = min(grace, *stop.Limit)
		time.AfterFunc(*stop.Limit, func() { t.endOvertime(errShutdown) })
	}
	t.end(requestOutcome(stop.Origin), grace)
	if stop.Origin == driver.Kill {
		select {
		case t.kills <- struct{}{}:
		default: // one answer serves both
		}
	}
}

// end stops the task's programs. The outcome of the first call becomes the task's.
func (t *Task) end(outcome *pb.Outcome, grace time.Duration) {
	t.sendTerm(stopped{outcome})
	time.AfterFunc(grace, t.sendKill)
}

// Run returns the last status, by which time no process is left and the locks are free.
func (t *Task) Run(progress func(driver.Status)) driver.Status {
	stopAnswering := t.answerKills(progress)
	t.found.Outcome = t.run()
	t.sessions.Close()
	stopAnswering()
	t.closeLogs(t.found.Outcome)
	switch cause.Code(t.found.Outcome.Cause) {
	case "":
		return t.status(driver.Finished, t.found)
	case cause.Killed, cause.Shutdown, cause.AgentLost:
		return t.status(driver.Killed, t.found)
	}
	return t.status(driver.Failed, t.found)
}

// status encodes a report, capped and without the task's secrets. Every report passes through it.
func (t *Task) status(state driver.State, r *pb.Report) driver.Status {
	r = report.Cap(r)
	t.mask.Report(r)
	data, _ := proto.Marshal(r) // fails only on invalid UTF-8
	return driver.Status{State: state, Message: r.Outcome.GetReason(), Data: data}
}

func (t *Task) run() *pb.Outcome {
	switch {
	case t.launchErr != nil:
		return cause.BadLaunch.Because("The executor cannot read the task's data (%v); use the tfmesos-executor that came with the scheduler.", t.launchErr)
	case t.isAnotherBuild():
		return cause.ExecutorChanged.Because("The executor on the agent has been replaced by another version.")
	case t.launch.Install != nil:
		return t.install()
	case t.launch.Discover != nil:
		return t.discover()
	case t.launch.Pull != nil:
		return t.pull()
	case t.launch.MakeCache != "":
		return t.makeCache()
	case t.launch.OpenSandbox != "":
		return t.openSandbox()
	}
	return t.runJob()
}

func (t *Task) runJob() *pb.Outcome {
	t.resetProcess()
	var allocation *gpu.Allocation
	if failure := t.askDriver(func() { allocation = gpu.Resolve(t.launch) }); failure != nil {
		return failure
	}
	locks, busy, err := gpu.Lock(t.launch.Gpus)
	defer locks.Release()
	if err != nil {
		return cause.LockFailed.Because("The task cannot lock a %s (%v); let its user read that folder, or create it.", allocation.Noun(), err)
	}
	if len(busy) > 0 {
		outcome := cause.GPUBusy.Because("Another task on this host holds the lock of %s %s; wait for it to end, or use another.", allocation.Noun(), strings.Join(busy, ", "))
		outcome.BusyGpus = busy
		return outcome
	}

	if t.launch.IsolatedGpus > 0 {
		var failure *pb.Outcome
		allocation, failure = probe.Check{Launch: t.launch, Allocation: allocation}.FindIsolated(t.term)
		if failure = cmp.Or(t.stopOutcome(), failure); failure != nil {
			return failure
		}
		t.found.IsolatedGpus = allocation.IDs()
	}
	if failure := cmp.Or(t.numberGPUs(allocation), checkInputs(t.launch.InputDirs)); failure != nil {
		return failure
	}

	if failure := t.fetchOutputs(); failure != nil {
		return failure
	}

	env := environment(t.host.Environ, t.launch, allocation)
	sandbox, removeUpload, failure := t.enterSandbox(env)
	defer removeUpload()
	if failure != nil {
		return failure
	}
	t.ownSandbox, t.madeHome = sandbox, giveHome(env, t.launch, sandbox, "/tmp", "/dev/shm")
	introduceToJAX(env, sandbox, "/tmp", "/dev/shm")
	revoke, failure := t.grant(env, sandbox)
	defer revoke()
	if failure != nil {
		return failure
	}
	plan := newPlan(t.launch, t.host, env)
	t.prepareOutput()

	check := probe.Check{Launch: t.launch, Allocation: allocation, Command: t.toCheck(plan), Env: env, Executor: t.host.Executor, Entrypoint: plan.entrypoint, Locks: locks}
	removePackages, failure := t.installRequirements(check)
	defer removePackages()
	if failure != nil {
		return failure
	}

	monitor := usage.NewMonitor(t.launch, allocation, env)
	if unfit := monitor.Before(t.term); unfit != nil && t.term.Err() == nil {
		return unfit
	}
	if t.launch.CheckOnly && t.launch.AwaitStart { // so that the checks of two tasks overlap
		t.progress(t.status(driver.Starting, &pb.Report{Ready: true}))
		t.awaitStart()
	}
	mismatch := t.check(check)
	if t.term.Err() != nil {
		return t.stopOutcome()
	}
	checked := proto.CloneOf(t.found)
	checked.Ready = mismatch == nil
	t.progress(t.status(driver.Starting, checked))
	if mismatch != nil {
		return mismatch
	}
	if t.launch.CheckOnly {
		return &pb.Outcome{}
	}
	if t.launch.AwaitStart {
		if t.awaitStart(); t.term.Err() != nil {
			return t.stopOutcome()
		}
	}
	return t.runCommand(plan.command, env, locks, monitor)
}

func (t *Task) awaitStart() {
	select {
	case <-t.released.Done():
	case <-t.term.Done():
	}
}

// check sets the listing, and returns the mismatch that forbids the command, if any.
func (t *Task) check(check probe.Check) *pb.Outcome {
	if t.launch.Check == pb.Check_CHECK_OFF {
		return nil
	}
	result := check.Run(t.term)
	if t.term.Err() != nil {
		return nil
	}
	listing, mismatch := result.Listing, result.Mismatch
	t.found.Listing, t.imports = listing, probe.NewWatch(check, result)
	if mismatch != nil && t.launch.Check == pb.Check_CHECK_REPORT && !result.Stuck {
		listing.Note = strings.TrimSpace(mismatch.Reason + ` The command runs anyway, because tfmesos.check is "report". ` + listing.Note)
		mismatch = nil
	}
	listing.Note = t.mask.Text(listing.Note)
	// A job without GPUs need not hear that it has no TensorFlow.
	if listing.Note != "" && (len(check.Allocation.GPUs) > 0 || result.Mismatch != nil) {
		t.host.Log.Print(listing.Note)
	}
	if sandbox := t.sandbox(); sandbox != "" {
		_ = report.WriteListing(sandbox, listing) // an image's own user may not write there
	}
	return mismatch
}

func (t *Task) runCommand(argv []string, env run.Env, locks gpu.Locks, monitor *usage.Monitor) *pb.Outcome {
	if len(argv) == 0 {
		return cause.NoCommand.Because(`The task has nothing to run; give the job a "cmd" or "args", or an image with an ENTRYPOINT or CMD.`)
	}
	tail, stdoutTail := run.NewTail(lastErrorBytes), run.NewTail(lastErrorBytes)
	stdout, flushStdout := t.masked(io.MultiWriter(stdoutTail, t.stdout))
	stderr, flushStderr := t.masked(io.MultiWriter(tail, &monitor.Log, t.stderr))
	spec := run.Spec{Argv: argv, Env: env, Inherit: locks, Stdout: stdout, Stderr: stderr}
	if failure := t.awaitUser(&spec); failure != nil {
		return failure
	}
	work, finishMetrics := t.watchWorkDir(env), t.followMetrics()
	process, err := run.Start(spec)
	if err != nil {
		finishMetrics()
		outcome := startOutcome(t.launch, argv[0], env, err)
		outcome.Reason = cmp.Or(windowsLineEnds(argv[:1], env, true), outcome.Reason)
		return outcome
	}
	t.sessions.Admit(session.Command{Process: process, Spec: spec, Stopping: t.term})
	t.progress(driver.Status{State: driver.Running})
	stopWatching, stopSampling, stopImports := t.watchHealth(process, env), t.sample(monitor), t.watchImports()
	ending, stopSnapshots := t.offerSnapshots(run.Ending{Term: t.term.Done(), Signal: t.stopSignal(), Kill: t.kill.Done(), Leftovers: t.grace()})
	exit := process.Wait(ending)
	stopSnapshots()
	stopWatching()
	stopSampling()
	stopImports()
	flushStdout()
	flushStderr()
	finishMetrics()
	t.found.Usage = monitor.Usage()

	outcome := t.stopOutcome()
	if !exit.Stopped {
		outcome = t.recheck(monitor.After(t.term, exitOutcome(t.launch, exit), tail.String()))
	}
	outcome.ExitCode, outcome.Signal, outcome.StderrTail = new(int32(exit.Code)), exit.SignalName(), tail.String()
	t.remark(argv, env, exit, outcome)
	if outcome.Cause == "" {
		t.remarkOnError(stdoutTail.String(), tail.String())
	}
	t.collect(work, outcome)
	return outcome
}

func (t *Task) sandbox() string { return run.ParseEnv(t.host.Environ)["MESOS_SANDBOX"] }

func (t *Task) grace() time.Duration { return time.Duration(t.launch.KillGraceSeconds) * time.Second }

// stopSignal is the job's, or else its image's, or 0.
func (t *Task) stopSignal() syscall.Signal {
	if !t.launch.Container {
		return 0
	}
	return syscall.Signal(pb.LinuxSignal(cmp.Or(t.launch.StopSignal, run.ParseEnv(t.host.Environ)[pb.ImageSignalVariable])))
}

// stopOutcome says why the task was stopped, or is nil if it has not been.
func (t *Task) stopOutcome() *pb.Outcome {
	stop, _ := errors.AsType[stopped](context.Cause(t.term))
	return stop.outcome
}

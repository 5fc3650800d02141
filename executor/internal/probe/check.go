// Package probe asks TensorFlow, or else PyTorch or JAX, in a child process, which devices
// a task can use, and compares its answer and the device nodes with the allocation.
// The library then runs one small operation on each GPU.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	defaultTimeout = 5 * time.Minute
	minImportMiB   = 512
)

// sourceNodes is the source of a listing that no library gave.
const sourceNodes = "device-nodes"

// A Check is the device check that runs before a task's command.
type Check struct {
	Launch     *pb.Launch
	Allocation *gpu.Allocation
	// Command is what the task is to run, and Env its environment.
	Command []string
	Env     run.Env
	// Executor is the program that finds the command's interpreters. Without it, the one on PATH is asked.
	Executor string
	// Entrypoint, if set, is a program that completes that environment and then execs its arguments.
	Entrypoint string
	// Locks are inherited by the child, which touches the GPUs.
	Locks gpu.Locks
}

// Result is what a check found.
type Result struct {
	Listing *pb.Listing
	// Mismatch says why the task does not have exactly its GPUs or cannot use them, and is nil if all is well.
	Mismatch *pb.Outcome
	// Stuck is set if the child could not be killed. Nothing may run beside it.
	Stuck bool

	// passed lists the installations that were checked, as they were at began.
	passed []installation
	began  time.Time
}

// Run makes the check. If ctx ends first, the result means nothing.
func (c Check) Run(ctx context.Context) Result {
	began, answers := time.Now(), []answer{{}}
	if !c.lacksPlugin() && !c.notWorthAsking() {
		ctx, cancel := context.WithTimeout(ctx, c.timeout())
		defer cancel()
		answers = c.askInterpreters(ctx)
	}
	// The nodes come second, because on a host CUDA's first use may be what creates them.
	nodes := c.checkNodes(ctx)
	var result Result
	var passed []installation
	for _, a := range answers {
		if result = c.judge(a, nodes); result.Mismatch != nil {
			break
		}
		passed = append(passed, installationOf(a.Library, a.Folder, a.python))
	}
	result.passed, result.began = passed, began
	return result
}

func (c Check) checkNodes(ctx context.Context) gpu.Nodes {
	var nodes gpu.Nodes
	if !wait.Within(ctx, c.timeout(), func() { nodes = c.Allocation.CheckNodes() }) {
		return gpu.Nodes{Mismatch: c.nodeTimeout()}
	}
	return nodes
}

// FindIsolated returns the allocation that Mesos's isolator made, or why it cannot be told.
func (c Check) FindIsolated(ctx context.Context) (*gpu.Allocation, *pb.Outcome) {
	var allocation *gpu.Allocation
	var mismatch *pb.Outcome
	if !wait.Within(ctx, c.timeout(), func() { allocation, mismatch = c.Allocation.Isolated(int(c.Launch.GetIsolatedGpus())) }) {
		return nil, c.nodeTimeout()
	}
	return allocation, mismatch
}

// nodeTimeout explains an open that did not return. That of a hung GPU's node can block for ever.
func (c Check) nodeTimeout() *pb.Outcome {
	return cause.CheckTimeout.Because("A device node did not open within %v; look for a hung %s in the agent's kernel log.", c.timeout(), c.Allocation.Noun())
}

func (c Check) timeout() time.Duration {
	return cmp.Or(time.Duration(c.Launch.GetCheckTimeoutSeconds())*time.Second, defaultTimeout)
}

// lacksPlugin reports whether the task has simulated GPUs that no TensorFlow could list.
func (c Check) lacksPlugin() bool {
	sim := c.Allocation.Simulation
	return sim != nil && sim.HasCards && sim.Plugin == "" && len(c.Allocation.GPUs) > 0
}

// notWorthAsking reports whether a task with nothing to confirm has so little
// memory that an import would only thrash until the kernel ends it.
func (c Check) notWorthAsking() bool {
	l := c.Launch
	return l.GetCheck() == pb.Check_CHECK_REPORT && len(c.Allocation.GPUs) == 0 && l.GetContainer() && l.GetMemMib() < minImportMiB
}

func (c Check) judge(a answer, nodes gpu.Nodes) Result {
	listing := &pb.Listing{Source: sourceNodes, Version: a.Version, Nodes: nodes.Open}
	var mismatch *pb.Outcome
	switch why := c.whyUnasked(a); {
	case a.exit.Survivors:
		mismatch = cause.CheckTimeout.Because("The device check is stuck and cannot be killed; look for a hung %s in the agent's kernel log.", c.Allocation.Noun())
	case a.Listed && why == "":
		listing.Source, listing.Devices = a.library().source, a.Devices
		mismatch, listing.Note = c.compare(a, nodes)
		noNodes := len(nodes.Open) == 0 && nodes.Mismatch.GetCause() == string(cause.NoDeviceNode)
		if mismatch == nil && noNodes && c.Allocation.Simulation == nil {
			nodes.Mismatch = nil // the library reaches the right GPUs by some other way
		}
		if mismatch == nil {
			var note string
			mismatch, note = c.judgeOperation(a)
			listing.Note = strings.TrimSpace(listing.Note + " " + note)
		}
	case why != "" && nodes.Gateway != "":
		listing.Note = fmt.Sprintf("%s, and GPUs behind %s have no device nodes, so nothing was checked.", why, nodes.Gateway)
	case why != "":
		listing.Note = fmt.Sprintf("%s, so only the %s device nodes were checked.", why, c.Allocation.Noun())
	default:
		mismatch = c.explainSilence(a)
	}
	if listing.Source == sourceNodes {
		for _, node := range nodes.Own {
			listing.Devices = append(listing.Devices, &pb.Device{Name: node, Type: "GPU", Description: c.Allocation.Noun() + " device node"})
		}
	}

	if mismatch != nil && c.isOffPath(a.python) {
		mismatch.Reason += fmt.Sprintf(" The check used %s, which the command runs; tfmesos.python names another.", a.command())
	}

	// A wrong node is the deeper cause of whatever the library made of it.
	if mismatch = cmp.Or(nodes.Mismatch, mismatch); mismatch != nil {
		mismatch.StderrTail = a.log
	}
	return Result{Listing: listing, Mismatch: mismatch, Stuck: a.exit.Survivors}
}

// whyUnasked says why there was no library to ask, or "" if there was or should have been.
func (c Check) whyUnasked(a answer) string {
	python := a.command()
	switch {
	case c.lacksPlugin():
		return "The plugin that shows simulated GPUs to TensorFlow was not built (that takes a C compiler on the host)"
	case c.notWorthAsking():
		return fmt.Sprintf("The job has no GPU, and less than the %d MiB that importing TensorFlow takes", minImportMiB)
	case a.python.Argv == nil:
		return "There is no Python on the job's PATH"
	case a.Absent:
		return "TensorFlow is not installed for " + python + ", nor is PyTorch or JAX"
	case a.Listed && a.library().source != sourceTensorFlow && c.Allocation.Simulation != nil && len(c.Allocation.GPUs) > 0 && len(a.gpus()) == 0:
		return a.library().name + " cannot see simulated GPUs"
	case a.Unlistable:
		return "This TensorFlow is too old to list its devices"
	case a.exit.Stopped && !a.Started && a.python.Dir != "": // as "uv run" does, it may be installing the environment
		return fmt.Sprintf("%s did not start within %v", python, c.timeout())
	case a.neverRan() && len(c.Launch.GetPython()) == 0:
		return fmt.Sprintf("%s does not start (%s)", python, a.startFailure())
	}
	return ""
}

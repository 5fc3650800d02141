package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/bench/trace"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// realPolicy runs the real scheduler on a replayed cluster. It stands for a
// master with no other framework, which makes its offers whenever it is asked to.
type realPolicy struct {
	cluster   *trace.Cluster
	scheduler *scheduler.Scheduler
	agents    []*placement.Agent
	tasks     map[string]*trace.Task // by job id
	launched  map[*trace.Task]string // the Mesos task id
	// waiting counts the tasks of each shape that have not started, and discovered the agents whose GPUs the scheduler has seen.
	waiting    map[trace.Shape]int
	discovered int
}

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func tfmesos(cluster *trace.Cluster, _ []trace.Shape) trace.Policy {
	p := &realPolicy{
		cluster: cluster, scheduler: scheduler.New(scheduler.Config{}, msg.Snapshot{}),
		tasks: map[string]*trace.Task{}, launched: map[*trace.Task]string{}, waiting: map[trace.Shape]int{},
	}
	for i, node := range cluster.Nodes {
		p.agents = append(p.agents, &placement.Agent{ID: strconv.Itoa(i), Hostname: strconv.Itoa(i), Total: resources(node.Size)})
	}
	p.step(msg.Subscribed{FrameworkID: "bench"})
	p.step(msg.Agents{Agents: p.agents})
	return p
}

func resources(size trace.Size) placement.Resources {
	return placement.Resources{GPUCount: size.GPUs, CPUs: placement.Milli(size.CPUs), Mem: placement.Milli(size.Mem) * 1000}
}

func (p *realPolicy) now() time.Time {
	return epoch.Add(time.Duration(p.cluster.Now * float64(time.Second)))
}

func (p *realPolicy) step(event msg.Event) { p.scheduler.Step(p.now(), event) }

func jobID(task *trace.Task) string { return "/" + strconv.Itoa(task.ID) }

func (p *realPolicy) Arrived(task *trace.Task) {
	// With the executor's share, a task takes what it takes under the baselines.
	need := resources(task.Size)
	role := job.Role{
		Name: job.DefaultRole, Instances: 1, Cmd: "true", GPUs: task.GPUs,
		CPUs: (need.CPUs - placement.ExecutorCPUs).Float(), Mem: max(need.Mem-placement.ExecutorMem, 0).Float(),
	}
	if task.Models != "" {
		role.GPUModels = strings.Split(task.Models, "|")
	}
	p.tasks[jobID(task)] = task
	p.waiting[task.Shape]++
	must(p.scheduler.Apply(p.now(), scheduler.Submit{Runs: []*job.Run{{ID: strconv.Itoa(task.ID), Spec: job.Spec{ID: jobID(task), Roles: []job.Role{role}}}}}))
	p.answerCalls()
}

func (p *realPolicy) Ended(task *trace.Task) {
	p.step(msg.Status{TaskID: p.launched[task], State: job.TaskFinished})
	delete(p.launched, task)
	p.answerCalls()
}

func (p *realPolicy) Dropped(task *trace.Task) {
	p.stopWaiting(task)
	must(p.scheduler.Apply(p.now(), scheduler.Kill{JobIDs: []string{jobID(task)}}))
}

func (p *realPolicy) stopWaiting(task *trace.Task) {
	delete(p.tasks, jobID(task))
	if p.waiting[task.Shape]--; p.waiting[task.Shape] == 0 {
		delete(p.waiting, task.Shape)
	}
}

// answerCalls answers the scheduler's calls until it makes no more. It offers once unasked, as Mesos would when a refusal ends.
func (p *realPolicy) answerCalls() {
	for offered := false; ; offered = true {
		calls, wanted := p.scheduler.Flush().Calls, !offered && len(p.tasks) > 0
		for _, call := range calls {
			switch call := call.(type) {
			case msg.Revive:
				wanted = true
			case msg.Accept:
				for _, launch := range call.Launches {
					p.launch(launch)
					wanted = wanted || launch.System != ""
				}
			}
		}
		if !wanted {
			return
		}
		p.offer()
	}
}

// offer leaves out the agents that no waiting task fits. The scheduler could only decline those, which would be most of a replay's time.
func (p *realPolicy) offer() {
	shapes := slices.Collect(maps.Keys(p.waiting))
	var offers []*placement.Offer
	for i, free := range p.cluster.Free {
		if p.discovered < len(p.agents) || slices.ContainsFunc(shapes, func(s trace.Shape) bool { return s.Fits(free) }) {
			offers = append(offers, &placement.Offer{Agent: p.agents[i], Free: resources(free.Size)})
		}
	}
	if len(offers) > 0 {
		p.step(msg.Offers{Offers: offers})
	}
}

func (p *realPolicy) launch(launch msg.Launch) {
	node, err := strconv.Atoi(launch.Agent.ID)
	must(err)
	status := msg.Status{TaskID: launch.TaskID, State: job.TaskRunning}
	if launch.System == msg.Discover {
		p.discovered++
		status.State, status.Discovery = job.TaskFinished, &tfmesospb.Discovery{}
		for i := range p.cluster.Nodes[node].GPUs {
			status.Discovery.Gpus = append(status.Discovery.Gpus,
				&tfmesospb.FoundGPU{Uuid: fmt.Sprintf("GPU-%d-%d", node, i), Model: p.cluster.Nodes[node].Model})
		}
	} else {
		task := p.tasks[launch.JobID]
		p.cluster.Launch(task, node)
		p.launched[task] = launch.TaskID
		p.stopWaiting(task)
	}
	p.step(status)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

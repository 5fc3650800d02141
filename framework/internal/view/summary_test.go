package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestGPUsAreCountedAndFoundByOwner(t *testing.T) {
	spec := job.Spec{ID: "/train", Owner: "ada", Roles: []job.Role{{Name: "worker", Instances: 2, GPUs: 3}}}
	records := NewRecords(msg.Snapshot{Runs: []*job.Run{{ID: "r", Spec: spec, Tasks: spec.NewTasks()}}})
	free := client.GPU{State: client.GPUFree, Health: client.Healthy}
	agents := []client.Agent{
		{Host: "busy", Simulated: true, GPUs: []client.GPU{
			free, {State: client.GPUHeld, Job: "/train", Owner: "ada", Health: client.Disabled}, {State: client.GPUFree, Health: client.Quarantined},
			{State: client.GPUUnconfirmed, Job: "/train", Owner: "ada", Use: &client.GPUUse{Idle: true}}, {State: client.GPULocked, Health: client.Healthy},
		}},
		{Host: "drained", Drained: true, GPUs: []client.GPU{free}},
		{Host: "unknown", Declared: 2, Problem: "its GPUs are being discovered"},
	}
	sum := Summary(records.Jobs(), agents)
	assert.Equal(t, client.GPUCounts{Total: 8, Free: 1, Held: 2, Unavailable: 5, Idle: 1, Simulated: 5}, sum.GPUs)
	assert.Equal(t, map[string]int{"ada": 2}, sum.Owners)
	assert.Equal(t, []int{1, 2, 6}, []int{sum.Waiting, sum.Tasks[client.TaskQueued], sum.QueuedGPUs})

	for _, text := range []string{"Ada", "quarantined", "/train", "bus"} {
		assert.Equal(t, client.AgentPage{Total: 1, Agents: agents[:1], Owners: map[string]string{"/train": "ada"}}, AgentPage(MatchAgents(agents, text), 1), text)
	}
}

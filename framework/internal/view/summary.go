package view

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
)

// MatchAgents returns those that have the text in their name, or in the id, model, health, state, job or owner of one of their GPUs, in any case.
func MatchAgents(agents []client.Agent, text string) []client.Agent {
	text = strings.ToLower(text)
	return slices.DeleteFunc(slices.Clone(agents), func(agent client.Agent) bool {
		return !contains(text, agent.Host) && !slices.ContainsFunc(agent.GPUs, func(gpu client.GPU) bool {
			return contains(text, gpu.ID, gpu.Model, string(gpu.Health), string(gpu.State), gpu.Job, gpu.Owner)
		})
	})
}

func contains(lower string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lower) })
}

// AgentPage returns the agents as one page of so many.
func AgentPage(agents []client.Agent, total int) client.AgentPage {
	page := client.AgentPage{Total: total, Agents: []client.Agent{}, Owners: map[string]string{}}
	for _, agent := range agents {
		agent.Links = nil // most of an agent's size, and of no use to a map
		page.Agents = append(page.Agents, agent)
		for _, gpu := range agent.GPUs {
			if gpu.Owner != "" {
				page.Owners[gpu.Job] = gpu.Owner
			}
		}
	}
	return page
}

// Summary counts jobs, tasks and GPUs.
func Summary(jobs []*Job, agents []client.Agent) client.Summary {
	sum := client.Summary{
		Agents: len(agents), Tasks: map[client.TaskState]int{}, Owners: map[string]int{},
		Jobs: map[client.JobState]int{client.Queued: 0, client.Running: 0, client.Succeeded: 0, client.Failed: 0, client.Killed: 0},
	}
	for _, j := range jobs {
		r := j.row()
		if sum.Jobs[r.State]++; r.State.Ended() {
			continue
		}
		if r.Waiting() {
			sum.Waiting++
		}
		sum.QueuedGPUs += r.QueuedGPUs
		for state, count := range r.Tasks {
			if !state.Ended() {
				sum.Tasks[state] += count
			}
		}
	}
	for _, agent := range agents {
		countGPUs(&sum, agent)
	}
	return sum
}

func countGPUs(sum *client.Summary, agent client.Agent) {
	counts := &sum.GPUs
	// An agent with a problem lists fewer than it declares.
	total := max(len(agent.GPUs), agent.Declared)
	counts.Total += total
	counts.Unavailable += total - len(agent.GPUs)
	if agent.Simulated {
		counts.Simulated += total
	}
	for _, gpu := range agent.GPUs {
		switch {
		case gpu.State == client.GPUHeld || gpu.State == client.GPUUnconfirmed:
			counts.Held++
			sum.Owners[gpu.Owner]++
			if gpu.Use != nil && gpu.Use.Idle {
				counts.Idle++
			}
		case gpu.State == client.GPUFree && gpu.Health == client.Healthy && !agent.Drained:
			counts.Free++
		default:
			counts.Unavailable++
		}
	}
}

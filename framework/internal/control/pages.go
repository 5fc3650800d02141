package control

import (
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// goodFor returns how long to cache an answer, given the time that it took the scheduler.
// Any number of readers therefore get a bounded share of its time. A cheap answer is not cached.
func goodFor(took time.Duration) time.Duration {
	if took < 2*time.Millisecond {
		return 0
	}
	return min(30*took, 10*time.Second)
}

// cached is an answer of the scheduler's that pages ask for again and again.
type cached[T any] struct {
	mu    sync.Mutex
	value T
	until time.Time
}

func (a *cached[T]) get(c *Control, read func(*scheduler.Scheduler) T) (T, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.config.Now().Before(a.until) {
		return a.value, nil
	}
	return ask(c, func(s *scheduler.Scheduler) (T, error) {
		start := c.config.Now()
		a.value = read(s)
		a.until = start.Add(goodFor(c.config.Now().Sub(start)))
		return a.value, nil
	})
}

func showAgents(s *scheduler.Scheduler) []client.Agent { return view.Agents(s.GPUs()) }

// Summary counts the jobs and GPUs, and returns the agents that it counted, which must not be changed.
func (c *Control) Summary() (client.Summary, []client.Agent, error) {
	agents, err := c.agents.get(c, showAgents)
	if err != nil {
		return client.Summary{}, nil, err
	}
	connection, err := c.Connection()
	summary := view.Summary(c.Records.Jobs(), agents)
	summary.Offline = connection.Offline
	return summary, agents, err
}

// AgentPage returns a page of the agents that have the text in their name or in one of their GPUs.
func (c *Control) AgentPage(text string, offset, limit int) (client.AgentPage, error) {
	agents, err := c.agents.get(c, showAgents)
	matches := view.MatchAgents(agents, text)
	return view.AgentPage(page(matches, offset, limit), len(matches)), err
}

// JobPage returns a page of the jobs that match: the newest first, or those that wait in the queue's order.
func (c *Control) JobPage(who auth.Identity, filter client.JobFilter) (client.JobPage, error) {
	const headLength = 500 // the rest of the queue is sorted by priority alone
	matches := c.matchJobs(who, filter)
	if filter.State == client.Waiting {
		head, err := c.head.get(c, func(s *scheduler.Scheduler) []string { return s.QueueHead(headLength) })
		if err != nil {
			return client.JobPage{}, err
		}
		view.SortAsQueued(matches, head)
	} else {
		slices.Reverse(matches)
	}
	shown := page(matches, filter.Offset, filter.Limit)
	reasons, err := c.askReasons(shown, view.Reasons.AddForRow)
	answer := client.JobPage{Total: len(matches), Jobs: make([]client.JobRow, len(shown))}
	for i, j := range shown {
		answer.Jobs[i] = j.Row(reasons)
	}
	return answer, err
}

func page[T any](all []T, offset, limit int) []T {
	all = all[min(offset, len(all)):]
	return all[:min(limit, len(all))]
}

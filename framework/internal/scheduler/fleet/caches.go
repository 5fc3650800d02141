package fleet

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// An agent keeps each user's installed requirements in a folder that only their tasks are given. Docker would make
// it for root alone, so a system task makes it first. Where that fails, tasks are launched without one.

// The task's success is trusted for cacheMemory, since something may remove the folder, and its failure for cacheRetry.
const cacheMemory, cacheRetry = time.Hour, 5 * time.Minute

// cache is what is known of one user's folder on one agent.
type cache struct {
	making, made bool
	until        time.Time
}

// HasCache reports whether the agent has the folder for a role's requirements.
func (a *Agent) HasCache(role *job.Role) bool { return a.caches[role.RequirementsCache].made }

func (f *Fleet) mustMakeCache(a *Agent, role *job.Role) bool {
	return role.RequirementsCache != "" && !f.driver.Now.Before(a.caches[role.RequirementsCache].until)
}

// makeCache starts the system task, unless it is under way.
func (f *Fleet) makeCache(a *Agent, name string) {
	if a.caches[name].making {
		return
	}
	if a.caches == nil {
		a.caches = map[string]cache{}
	}
	a.caches[name] = cache{making: true}
	role := new(*onHost.Role)
	role.RequirementsCache = name
	t := f.add(a, &SystemTask{Kind: msg.Cache, Setup: Setup{Role: role}})
	t.Then(func() {
		if a.caches[name] = (cache{until: f.driver.Now.Add(cacheRetry)}); t.State == Succeeded {
			a.caches[name] = cache{made: true, until: f.driver.Now.Add(cacheMemory)}
		}
	})
}

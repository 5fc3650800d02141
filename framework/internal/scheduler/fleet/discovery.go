package fleet

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// A discovery is repeated this often, to notice a new driver or image; a failed one sooner.
const (
	rediscoverEvery = 10 * time.Minute
	rediscoverAfter = time.Minute
)

// routinePerSecond bounds the discoveries that nothing waits for. Those of a large cluster would otherwise all come at once, ahead of its jobs.
const routinePerSecond = 200

// discovery is what the executor has found on an agent.
type discovery struct {
	// Found is nil until the agent has been discovered.
	Found   *tfmesospb.Discovery
	foundAt time.Time

	discoverer *SystemTask // the one under way
	discoverAt time.Time   // when the next is due; zero before the first has ended
}

// Needs says what waiting tasks need to know of GPUs.
type Needs struct{ IDs, Models bool }

// maintain starts the installation, the discovery and the pulls that an agent is due.
func (f *Fleet) maintain(a *Agent, needs Needs) {
	if f.Config.Server && a.executor.triedAt.IsZero() && f.mustInstall(a) {
		f.install(a)
	}
	if a.Found != nil && a.Total.GPUCount > a.notedCount { // its first offers showed only some
		f.noteOccupants(a)
	}
	hasGPUs := a.Total.GPUCount > 0 || len(a.Total.GPUItems) > 0
	if hasGPUs && a.discoverer == nil && !f.driver.Now.Before(a.discoverAt) {
		switch {
		case a.Found == nil && (needs.Models && !a.knowsModels() || (needs.IDs || f.Config.Server) && a.needsDiscovery()):
			f.discover(a)
			a.Discovering = a.discoverAt.IsZero() // after a failure, what the agent declares has to do
		case !a.unfitSince.IsZero() || f.Config.Server && f.routine.AllowN(f.driver.Now, 1):
			f.discover(a)
		}
	}
	f.pullStanding(a)
}

// needsDiscovery reports whether what the agent declares is not enough for a GPU
// task. A count with no gpu_runtime may belong to Mesos's isolator.
func (a *Agent) needsDiscovery() bool {
	_, err := a.GPUs()
	return err != nil || a.Total.GPUCount > 0 && a.Attributes[gpu.AttributeRuntime] == ""
}

// AwaitsDiscovery reports whether nothing has yet been tried that would say which its GPUs are.
func (a *Agent) AwaitsDiscovery() bool {
	if a.Found != nil || !a.discoverAt.IsZero() || a.Host.Problem != "" {
		return false
	}
	_, err := a.GPUs()
	return err != nil
}

func (a *Agent) knowsModels() bool { return len(a.Host.Devices) > 0 && a.Host.Devices[0].Model != "" }

// Rediscover gives the agent no GPU task until a discovery that starts from now on has ended, and returns that.
func (f *Fleet) Rediscover(a *Agent) *SystemTask {
	a.Discovering = true
	if a.discoverer == nil || !a.discoverer.Waiting() { // one that runs may have looked too early
		f.discover(a)
	}
	return a.discoverer
}

// discover starts a discovery, which supersedes any that is under way.
func (f *Fleet) discover(a *Agent) {
	t := f.add(a, &SystemTask{Kind: msg.Discover, Setup: onHost})
	a.discoverer = t
	t.Then(func() {
		// Even one that was superseded is newer than what was known, and what waits for it goes by it.
		if t.Found != nil && !t.launchedAt.Before(a.foundAt) {
			gpu.KeepFigures(t.Found, a.Found)
			a.Found, a.foundAt = t.Found, t.launchedAt
			a.Host, f.unrated = gpu.Describe(a.Attributes, a.Found), true
			f.noteOccupants(a)
			f.noteImages(a)
		}
		if a.discoverer != t {
			return
		}
		a.discoverer, a.Discovering, a.Undiscovered = nil, false, t.Outcome.Reason
		switch {
		case t.Found == nil:
			a.discoverAt = f.driver.Now.Add(rediscoverAfter)
		case a.unfitSince.IsZero():
			a.discoverAt = f.driver.Now.Add(rediscoverEvery)
		default:
			a.discoverAt = f.nextRecheck(a.unfitSince)
		}
	})
}

package fleet

import (
	"cmp"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// This file has what the fleet learns from launches, and which failed ones are made again at no cost.

const (
	// maxMisses is how often in a row an installed executor may turn out to be gone before that costs an attempt.
	maxMisses = 3
	// A container keeps its published ports for a moment after its task's end, and for
	// some 20 s if its agent has restarted without it. So a launch is repeated for a while.
	portsLinger  = time.Minute
	portsBackoff = time.Second
)

// Started follows an attempt's executor, which shows that its GPUs are not locked, and that its agent has its image.
func (f *Fleet) Started(a *state.Attempt) {
	for _, id := range a.GPUs {
		delete(f.locks, state.GPU{AgentID: a.AgentID, ID: id})
	}
	on := f.agents[a.AgentID]
	if on != nil && a.StartedAt.Equal(f.driver.Now) && !a.LaunchedAt.Before(f.driver.SubscribedAt) { // its own check has just passed
		f.reportCleared(on, a.GPUs)
	}
	if on != nil && a.Role().Container != nil && !a.Isolated {
		f.image(on, a.Role().Image()).present, on.executor.misses = true, 0
		if a.ImageDigest != "" { // by which a rerun will ask for it
			f.image(on, a.ImageDigest).present = true
		}
	}
}

// Released follows the closing of an attempt.
func (f *Fleet) Released(a *state.Attempt) {
	f.noteReleased(a.AgentID, a.GPUs...)
	if on := f.agents[a.AgentID]; on != nil {
		on.Offered, on.taskEndedAt = false, f.driver.Now
		if a.State.Ended() && a.Cause != cause.PortInUse && a.Role().Network != nil {
			on.portsReleasedAt = f.driver.Now
		}
	}
}

// Launched is what Relaunch needs to know of a Mesos task.
type Launched struct {
	AgentID string
	Role    *job.Role
	// AskedAt is when its job was submitted.
	AskedAt, At time.Time
}

// Relaunch reports whether a launch that failed so is to be made again at no cost, and after what backoff. That is so if nothing
// of it has run, and what stopped it has passed or can be mended from here. It may replace the outcome by a more telling one.
func (f *Fleet) Relaunch(l Launched, outcome *job.Outcome) (backoff time.Duration, again bool) {
	a := f.agents[l.AgentID]
	switch {
	case f.missedScheduler(l.At, *outcome):
		return 0, true
	case a == nil:
	case outcome.Cause == cause.PortInUse:
		return portsBackoff, l.At.Before(a.portsReleasedAt.Add(portsLinger))
	case outcome.Cause == cause.SandboxClosed && l.Role.Container != nil && !a.Isolates(l.Role) && !namesOtherUser(l.Role):
		i := f.image(a, l.Role.Image())
		i.otherUserSince = cmp.Or(i.otherUserSince, f.driver.Now)
		return 0, l.At.Before(i.otherUserSince)
	case outcome.Cause == cause.ExecutorChanged:
		return 0, f.installAgain(&a.executor, l.At)
	case outcome.Cause.In(cause.ImageNotPulled, cause.LaunchTimeout) && l.Role.Container != nil && !a.Isolates(l.Role):
		return 0, pullFirst(f.image(a, l.Role.Image()), l, outcome)
	}
	return 0, false
}

// RunsAsOther reports whether a role's container is known not to run as root. An image's own USER shows only in a launch that fails for it.
func (f *Fleet) RunsAsOther(on *Agent, role *job.Role) bool {
	return role.Container != nil && (namesOtherUser(role) || !f.image(on, role.Image()).otherUserSince.IsZero())
}

func namesOtherUser(role *job.Role) bool {
	user, _, _ := strings.Cut(role.User, ":")
	return user != "" && user != "0" && user != "root"
}

// missedScheduler reports whether a launch failed only because the scheduler, which serves its files, was away or has been replaced since.
func (f *Fleet) missedScheduler(launchedAt time.Time, outcome job.Outcome) bool {
	return outcome.Cause.In(cause.ExecutorNotFetched, cause.UploadNotFetched, cause.OutputsNotFetched) && launchedAt.Before(f.driver.SubscribedAt)
}

// installAgain follows a launch that found the installed executor gone, or of another version.
func (f *Fleet) installAgain(i *installation, launchedAt time.Time) bool {
	if i.path != "" && !launchedAt.Before(i.triedAt) {
		if f.driver.Now.Sub(i.triedAt) >= reinstallAfter {
			i.misses = 0 // that installation had lasted
		}
		i.path = ""
		i.misses++
	}
	return i.misses <= maxMisses
}

// pullFirst follows a launch that did not get its image. If a pull has failed already, its outcome is the more telling.
func pullFirst(i *image, l Launched, outcome *job.Outcome) bool {
	switch {
	case i.pulledAt.After(l.At):
		return true
	case i.failedSince(l.AskedAt, l.At):
		reachedRegistry := i.failure.Cause.In(cause.WrongPassword, cause.LoginRequired, cause.ImageNotFound, cause.ImageNotPulled)
		if outcome.Cause == cause.ImageNotPulled && reachedRegistry {
			*outcome = i.failure
		}
		return false
	case l.At.Sub(i.pulledAt) < pullMemory:
		return false // it was there, so something else is wrong
	}
	i.present, i.absent = false, true
	return true
}

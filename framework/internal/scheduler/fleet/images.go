package fleet

import (
	"time"

	"github.com/distribution/reference"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// An image reaches an agent in one of two ways. A launch pulls it with the
// agent's own login, but only within the registration timeout. A system task has
// the scheduler's login and no timeout, but needs the Docker socket. A task is
// launched at once unless its image is known to be absent, and each way is
// tried if the other fails.

// pullMemory is how long the result of a pull is trusted.
const pullMemory = 10 * time.Minute

// image is what is known of one image on one agent.
type image struct {
	// otherUserSince is when its container was found unable to write to its sandbox.
	otherUserSince  time.Time
	present, absent bool // neither, if unknown
	pull            *SystemTask
	// pulledAt is when a pull last succeeded, and freshAt when one asked the registry to do so.
	pulledAt, freshAt time.Time
	failedAt          time.Time
	failure           job.Outcome
}

// imageKey gives the spellings of one image one name.
func (f *Fleet) imageKey(name string) string {
	const remembered = 10_000 // parsing takes microseconds, and every offer asks
	key, known := f.imageKeys[name]
	if !known {
		if key = name; len(f.imageKeys) >= remembered {
			clear(f.imageKeys)
		}
		if named, err := reference.ParseDockerRef(name); err == nil {
			key = reference.FamiliarString(named)
		}
		f.imageKeys[name] = key
	}
	return key
}

func (f *Fleet) image(a *Agent, name string) *image {
	key := f.imageKey(name)
	if a.images[key] == nil {
		a.images[key] = &image{absent: a.allImages}
	}
	return a.images[key]
}

// ImageCost ranks agents for an image: present, on its way, unknown, absent.
func (f *Fleet) ImageCost(agentID, name string) int {
	a := f.agents[agentID]
	switch image := a.images[f.imageKey(name)]; {
	case image != nil && image.present:
		return 0
	case image != nil && image.pull != nil:
		return 1
	case image == nil && !a.allImages || image != nil && !image.absent:
		return 2
	}
	return 3
}

// noteImages takes in those that the agent's latest discovery found.
func (f *Fleet) noteImages(a *Agent) {
	docker := a.Found.GetDocker()
	a.allImages = docker.GetVersion() != "" && !docker.GetMoreImages()
	for _, image := range a.images {
		if a.allImages && image.pulledAt.Before(a.foundAt) {
			image.present, image.absent = false, true
		}
	}
	for _, name := range docker.GetImages() {
		f.image(a, name).present = true
	}
}

func (i *image) failedSince(since, now time.Time) bool {
	return !i.failedAt.Before(since) && now.Sub(i.failedAt) < pullMemory
}

// OwesPull reports whether a role that forces a pull has had none on the agent since then.
func (f *Fleet) OwesPull(a *Agent, role *job.Role, since time.Time) bool {
	return role.Container != nil && role.Container.ForcePull && f.image(a, role.Image()).freshAt.Before(since)
}

// mustPull reports whether a role, asked for at that time, has to wait for a pull on the agent.
func (f *Fleet) mustPull(a *Agent, role *job.Role, since time.Time) bool {
	if role.Container == nil || a.Isolates(role) { // Mesos's containerizer has a store of its own
		return false
	}
	image := f.image(a, role.Image())
	lacking := !image.present && (image.absent || image.pull != nil)
	return (lacking || f.OwesPull(a, role, since)) && !image.failedSince(since, f.driver.Now)
}

// pull returns the agent's pull of the image, which it adds if there is none.
func (f *Fleet) pull(a *Agent, name string, force bool) *SystemTask {
	image := f.image(a, name)
	if image.pull != nil {
		image.pull.force = image.pull.force || force && image.pull.Waiting()
		return image.pull
	}
	t := f.add(a, &SystemTask{Kind: msg.Pull, Image: f.imageKey(name), force: force, Setup: onHost})
	image.pull = t
	t.Then(func() {
		if image.pull = nil; t.State != Succeeded {
			image.failedAt, image.failure = f.driver.Now, t.Outcome
			return
		}
		if image.present, image.pulledAt, image.failedAt = true, f.driver.Now, (time.Time{}); t.force {
			image.freshAt = f.driver.Now
		}
	})
	return t
}

func (f *Fleet) pullStanding(a *Agent) {
	for _, standing := range f.StandingImages() {
		image := f.image(a, standing.Image)
		if !image.present && image.pull == nil && f.driver.Now.Sub(image.failedAt) >= pullMemory && a.Matches(standing.Constraints) {
			f.pull(a, standing.Image, false)
		}
	}
}

// Pulls returns those of an image that have not ended.
func (f *Fleet) Pulls(name string) []*SystemTask {
	key := f.imageKey(name)
	if f.system.pulls[key] == 0 {
		return nil
	}
	return f.liveWhere(func(t *SystemTask) bool { return t.Kind == msg.Pull && t.Image == key })
}

// CountPulls counts them.
func (f *Fleet) CountPulls(name string) int { return f.system.pulls[f.imageKey(name)] }

// Pulling reports whether the agent has a pull of the image that has not ended.
func (f *Fleet) Pulling(a *Agent, name string) bool {
	image := a.images[f.imageKey(name)]
	return image != nil && image.pull != nil
}

// Prepared reports whether the agent has the executor, the image and the cache for a role that was asked for at that time.
func (f *Fleet) Prepared(a *Agent, role *job.Role, since time.Time) bool {
	return !f.mustInstall(a) && !f.mustPull(a, role, since) && !f.mustMakeCache(a, role)
}

// AwaitsOnlyExecutor reports whether the agent is installing the executor, and needs no pull.
func (f *Fleet) AwaitsOnlyExecutor(a *Agent, role *job.Role, since time.Time) bool {
	return a.executor.task != nil && !f.mustPull(a, role, since)
}

// Prepare starts what it takes to make Prepared true.
func (f *Fleet) Prepare(a *Agent, role *job.Role, since time.Time) {
	if f.mustInstall(a) {
		f.install(a)
	}
	if f.mustMakeCache(a, role) {
		f.makeCache(a, role.RequirementsCache)
	}
	if f.mustPull(a, role, since) {
		f.pull(a, role.Image(), role.Container.ForcePull)
	}
}

// EnsureImage reports whether a role's image is known to be on the agent, or a launch
// is the only way left to get it. If not, it starts a pull, or says that the image does not exist.
func (f *Fleet) EnsureImage(a *Agent, role *job.Role, since time.Time) (ok bool, notFound string) {
	if role.Container == nil || a.Isolates(role) {
		return true, ""
	}
	image := f.image(a, role.Image())
	switch failed := image.failedSince(since, f.driver.Now); {
	case f.mustPull(a, role, since) || !image.present && !failed:
		f.pull(a, role.Image(), role.Container.ForcePull)
		return false, ""
	case failed && image.failure.Cause == cause.ImageNotFound:
		return false, image.failure.Reason
	}
	return true, ""
}

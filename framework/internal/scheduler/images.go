package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/distribution/reference"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// An image reaches an agent in one of two ways. A launch pulls it with the
// agent's own login, but only within the registration timeout. A PullStep has
// the scheduler's login and no timeout, but needs the Docker socket. A task is
// launched at once unless its image is known to be absent, and each way is
// tried if the other fails.

// registryCauses are those of a PullStep that got as far as the registry.
var registryCauses = []cause.Code{cause.WrongPassword, cause.LoginRequired, cause.ImageNotFound, cause.ImageNotPulled}

// pullMemory is how long the result of a pull is trusted.
const pullMemory = 10 * time.Minute

// image is what is known of one image on one agent.
type image struct {
	present, absent bool // neither, if unknown
	pull            *Step
	// pulledAt is when a pull last succeeded, and freshAt when one asked the registry to do so.
	pulledAt, freshAt time.Time
	failedAt          time.Time
	failure           job.Outcome
}

// presence ranks agents for an image, the best first.
type presence int

const (
	present presence = iota
	arriving
	unknown
	absent
)

// imageKey gives the spellings of one image one name.
func imageKey(name string) string {
	if named, err := reference.ParseDockerRef(name); err == nil {
		return reference.FamiliarString(named)
	}
	return name
}

// withImageKey returns a copy of the role that spells its image as its key, for use on many agents.
func withImageKey(role *job.Role) *job.Role {
	keyed := *role
	if role.Container != nil {
		keyed.Container = new(*role.Container)
		keyed.Container.Image = imageKey(role.Image())
	}
	return &keyed
}

func (a *agent) image(name string) *image {
	if known := a.images[name]; known != nil {
		return known // the name is its key, which saves parsing it
	}
	key := imageKey(name)
	if a.images[key] == nil {
		a.images[key] = &image{absent: a.allImages}
	}
	return a.images[key]
}

func (a *agent) presence(key string) presence {
	switch image := a.images[key]; {
	case image == nil && a.allImages:
		return absent
	case image == nil:
		return unknown
	case image.present:
		return present
	case image.pull != nil:
		return arriving
	case image.absent:
		return absent
	}
	return unknown
}

// listImages takes in what a discovery, launched at that time, found.
func (a *agent) listImages(docker *tfmesospb.Docker, at time.Time) {
	a.allImages = docker.GetVersion() != "" && !docker.GetMoreImages()
	for _, image := range a.images {
		if a.allImages && image.pulledAt.Before(at) {
			image.present, image.absent = false, true
		}
	}
	for _, name := range docker.GetImages() {
		a.image(name).present = true
	}
}

func (i *image) failedSince(since, now time.Time) bool {
	return !i.failedAt.Before(since) && now.Sub(i.failedAt) < pullMemory
}

// owesPull reports whether a role that forces a pull has had none since then.
func (a *agent) owesPull(role *job.Role, since time.Time) bool {
	return role.Container != nil && role.Container.ForcePull && a.image(role.Image()).freshAt.Before(since)
}

// mustPull reports whether a role, asked for at that time, has to wait for a PullStep on the agent.
func (s *Scheduler) mustPull(a *agent, role *job.Role, since time.Time) bool {
	if role.Container == nil || a.Isolates(role) { // Mesos's containerizer has a store of its own
		return false
	}
	image := a.image(role.Image())
	lacking := !image.present && (image.absent || image.pull != nil)
	return (lacking || a.owesPull(role, since)) && !image.failedSince(since, s.now)
}

// pullFirst reports whether a launch that failed so should be made again after
// a PullStep. If one has failed already, its outcome is the more telling.
func (s *Scheduler) pullFirst(agentID string, role *job.Role, since, launchedAt time.Time, outcome *job.Outcome) bool {
	a := s.agents[agentID]
	if a == nil || role.Container == nil || a.Isolates(role) || outcome.Cause != cause.ImageNotPulled && outcome.Cause != cause.LaunchTimeout {
		return false
	}
	switch image := a.image(role.Image()); {
	case image.pulledAt.After(launchedAt):
		return true
	case image.failedSince(since, launchedAt):
		if outcome.Cause == cause.ImageNotPulled && slices.Contains(registryCauses, image.failure.Cause) {
			*outcome = image.failure
		}
		return false
	case launchedAt.Sub(image.pulledAt) < pullMemory:
		return false // it was there, so something else is wrong
	default:
		image.present, image.absent = false, true
		return true
	}
}

// pull returns the agent's PullStep for the image, which it adds if there is none.
func (s *Scheduler) pull(a *agent, name string, force bool) *Step {
	image := a.image(name)
	if image.pull != nil {
		image.pull.force = image.pull.force || force && image.pull.waiting()
		return image.pull
	}
	step := s.addStep(a, &Step{Kind: msg.Pull, Image: imageKey(name), force: force, role: &hostRole})
	image.pull = step
	step.then(func() {
		image.pull = nil
		if step.State != StepSucceeded {
			image.failedAt, image.failure = s.now, step.Outcome
			return
		}
		image.present, image.pulledAt, image.failedAt = true, s.now, never
		if step.force {
			image.freshAt = s.now
		}
	})
	return step
}

// unprepared reports whether a role, asked for at that time, has to wait for the executor or its image on the agent.
func (s *Scheduler) unprepared(a *agent, role *job.Role, since time.Time) bool {
	return s.mustInstall(a) || s.mustPull(a, role, since)
}

// prepare has the executor installed and a role's image pulled on an agent where it is to run, if they must be.
func (s *Scheduler) prepare(on *agent, r *run, role *job.Role) {
	if s.install(on); s.mustPull(on, role, r.SubmittedAt) {
		s.pull(on, role.Image(), role.Container.ForcePull)
	}
}

// pulls returns the PullSteps for an image that have not ended.
func (s *Scheduler) pulls(name string) []*Step {
	if name == "" || len(s.steps) == 0 {
		return nil
	}
	var pulls []*Step
	key := imageKey(name)
	for _, step := range s.steps {
		if step.Kind == msg.Pull && step.Image == key {
			pulls = append(pulls, step)
		}
	}
	return pulls
}

func (s *Scheduler) whyPulling(role *job.Role) string {
	var hosts []string
	for _, step := range s.pulls(role.Image()) {
		hosts = append(hosts, step.Host)
		if total := step.Progress.GetTotalBytes(); total > 0 {
			// In tenths, so that those who print each new reason print few.
			hosts[len(hosts)-1] += fmt.Sprintf(" (%d%%)", step.Progress.GetDoneBytes()*10/total*10)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return fmt.Sprintf("pulling the image %s on %s", role.Image(), strings.Join(hosts, ", "))
}

// StandingImages returns the standing list, with the images that the Config puts on it.
func (s *Scheduler) StandingImages() []msg.StandingImage {
	list := slices.Clone(s.fleet.Images)
	for _, name := range s.config.Prepull {
		list = append(list, msg.StandingImage{Image: imageKey(name)})
	}
	return list
}

func (s *Scheduler) pullStanding(a *agent) {
	for _, standing := range s.StandingImages() {
		image := a.image(standing.Image)
		if !image.present && image.pull == nil && s.now.Sub(image.failedAt) >= pullMemory && a.Matches(standing.Constraints) {
			s.pull(a, standing.Image, false)
		}
	}
}

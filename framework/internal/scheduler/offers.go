package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// refuseFor is how long refused resources stay with other frameworks. It delays
// no job: Mesos offers an agent again as soon as more is free there, and new
// work or an ended task revives offers.
const refuseFor = 5 * time.Second

// returnWait is how long the news of an abandoned attempt may trail the first offer of its agent.
const returnWait = 3 * time.Second

// offered gives the offers to the scheduler's own steps, and then to the waiting
// tasks in order of submission. A task that does not fit holds up none behind it.
func (s *Scheduler) offered(offers []*placement.Offer) {
	gpusWanted := s.gpusWanted()
	for _, offer := range offers {
		known := s.learn(offer.Agent, offer.Free)
		offer.Agent = &known.Agent
		if !s.surveyed && offer.Free.GPUCount > 0 {
			// With no list of totals, what our own tasks hold must be added to what is free.
			held := s.ledger.count(known.ID)
			known.Total.GPUCount = max(known.Total.GPUCount, min(offer.Free.GPUCount+held, len(known.Host.Devices)))
		}
		s.tend(known, gpusWanted)
		s.releaseOffered(offer)
	}
	s.awaitReturned(offers)

	launches := map[*placement.Offer][]Launch{}
	s.launchSteps(offers, launches)
	for _, r := range slices.Clone(s.queue) {
		for i := range r.Spec.Roles {
			s.launchRole(r, &r.Spec.Roles[i], offers, launches)
		}
	}

	for _, offer := range offers {
		s.agents[offer.Agent.ID].lastFree = offer.Free
		s.call(Accept{OfferID: offer.ID, Source: offer.Source, Launches: launches[offer], Refuse: refuseFor})
	}
}

// launchRole launches what it can on agents that need no pull, and has the
// image pulled where the rest would go. No GPU is held during a pull.
func (s *Scheduler) launchRole(r *run, role *job.Role, offers []*placement.Offer, launches map[*placement.Offer][]Launch) {
	usable, lacking := offers, []*placement.Offer(nil)
	if role.Container != nil {
		usable = nil
		for _, offer := range offers {
			if s.mustPull(s.agents[offer.Agent.ID], role, r.SubmittedAt) {
				lacking = append(lacking, offer)
			} else {
				usable = append(usable, offer)
			}
		}
	}

	request, unplaced := s.request(r, role), 0
	for task := range s.ready(r, role) {
		if unplaced == 0 {
			if place, ok := request.Place(usable); ok {
				launches[place.Offer] = append(launches[place.Offer], s.launch(r, task, place))
				continue
			}
		}
		if unplaced++; unplaced > len(lacking) {
			break
		}
	}

	for unplaced -= len(s.pulls(role.Image())); unplaced > 0; unplaced-- {
		place, ok := request.Best(lacking)
		if !ok {
			return
		}
		s.pull(s.agents[place.Offer.Agent.ID], role.Image(), role.Container.ForcePull)
		lacking = slices.DeleteFunc(lacking, func(offer *placement.Offer) bool { return offer.Agent == place.Offer.Agent })
	}
}

// awaitReturned holds a task back when the agent of its abandoned attempt shows
// up again: that attempt may have finished, or still be running.
func (s *Scheduler) awaitReturned(offers []*placement.Offer) {
	for _, r := range s.queue {
		if len(r.lostOn) == 0 {
			continue
		}
		for _, task := range r.waiting {
			last := task.Last()
			if last == nil || last.Cause != causeUnreachable || s.attempts[last.ID].awaited ||
				!slices.ContainsFunc(offers, func(offer *placement.Offer) bool { return offer.Agent.ID == last.AgentID }) {
				continue
			}
			a := s.attempts[last.ID]
			a.awaited, a.askAt = true, never
			s.hold(task, returnWait)
		}
	}
}

// releaseOffered frees the claims of abandoned attempts whose set items Mesos
// offers again: the agent is back, and the attempt is not on it.
func (s *Scheduler) releaseOffered(offer *placement.Offer) {
	for _, item := range offer.Free.GPUItems {
		device, err := offer.Agent.Host.Resolve(item)
		if err != nil {
			continue
		}
		if a := s.ledger.claims[gpuKey{offer.Agent.ID, device.ID}]; a != nil && a.Unconfirmed {
			s.close(a)
		}
	}
}

func (s *Scheduler) request(r *run, role *job.Role) *placement.Request {
	var peers []map[string]string
	if len(role.Constraints) > 0 {
		for _, task := range r.Tasks {
			if task.Role == role.Name && task.State != job.TaskQueued && !task.State.Ended() {
				peers = append(peers, task.Last().Fields)
			}
		}
	}
	request := placement.NewRequest(role, peers, holdFunc(s.holdOrHealth))
	request.Shun = func(a *placement.Agent) int { return r.lostOn[a.ID] }
	if role.Container != nil {
		image := imageKey(role.Image())
		request.Cost = func(a *placement.Agent) int { return int(s.agents[a.ID].presence(image)) }
	}
	return request
}

// launch records a new attempt and claims its GPUs.
func (s *Scheduler) launch(r *run, task *job.Task, place placement.Placement) Launch {
	on, role := place.Offer.Agent, r.Spec.Role(task.Role)
	task.Launches++
	record := &job.Attempt{
		// Marathon's clients read the job's id from the text before the last dot.
		ID:          fmt.Sprintf("%s.%s-%d-%d", r.Spec.FlatID(), r.ID, task.Seq, task.Launches),
		Number:      len(task.Attempts) + 1,
		State:       job.TaskStaging,
		FrameworkID: s.frameworkID,
		AgentID:     on.ID,
		AgentURL:    on.URL,
		Host:        on.Hostname,
		Fields:      place.Fields,
		Simulated:   on.Host.Simulated != "" && role.GPUs > 0,
		Isolated:    place.Isolated,
		GPUs:        gpu.IDs(place.GPUs),
		Ports:       place.Ports,
		LaunchedAt:  s.now,
	}
	task.Attempts = append(task.Attempts, record)
	s.setTaskState(r, task, job.TaskStaging)
	a := s.track(r, task, record)
	a.host, a.devices = on.Host, place.GPUs
	s.heardOf(a)

	return Launch{
		TaskID:    record.ID,
		JobID:     r.Spec.ID,
		Labels:    r.Spec.Labels,
		Role:      role,
		Env:       job.Environment(r.Run, task, record),
		OutputDir: r.OutputDir,
		Upload:    r.Spec.Upload,
		Agent:     *on,
		Used:      place.Used,
		GPUs:      place.GPUs,
		Isolated:  place.Isolated,
		ForcePull: s.agents[on.ID].owesPull(role, r.SubmittedAt),
	}
}

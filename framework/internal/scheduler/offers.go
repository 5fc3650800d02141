package scheduler

import (
	"fmt"
	"maps"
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

// agent is a placement.Agent with what was left of its last offer.
type agent struct {
	placement.Agent
	lastFree placement.Resources
}

// learn updates what is known of an agent.
func (s *Scheduler) learn(seen *placement.Agent, atLeast placement.Resources) *agent {
	known := s.agents[seen.ID]
	if known == nil {
		known = &agent{}
		s.agents[seen.ID] = known
	}
	host, total := known.Host, known.Total.AtLeast(atLeast)
	if known.ID == "" || !maps.Equal(known.Attributes, seen.Attributes) {
		host = gpu.ReadHost(seen.Attributes)
	}
	known.Agent = *seen
	known.Host, known.Total = host, total
	return known
}

func (s *Scheduler) listed(agents []*placement.Agent) {
	active := make(map[string]*agent, len(agents))
	for _, seen := range agents {
		known := s.learn(seen, seen.Total)
		known.Total = seen.Total
		active[seen.ID] = known
	}
	s.agents = active
}

// offered gives the offers to the waiting tasks in order of submission. A task
// that does not fit holds up none behind it.
func (s *Scheduler) offered(offers []*placement.Offer) {
	for _, offer := range offers {
		offer.Agent = &s.learn(offer.Agent, offer.Free).Agent
		s.releaseOffered(offer)
	}

	launches := map[*placement.Offer][]Launch{}
	for _, r := range slices.Clone(s.queue) {
		for i := range r.Spec.Roles {
			role := &r.Spec.Roles[i]
			request := s.request(r, role)
			for task := r.nextWaiting(role); task != nil; task = r.nextWaiting(role) {
				place, ok := request.Place(offers)
				if !ok {
					break
				}
				launches[place.Offer] = append(launches[place.Offer], s.launch(r, task, place))
			}
		}
	}

	for _, offer := range offers {
		s.agents[offer.Agent.ID].lastFree = offer.Free
		s.call(Accept{OfferID: offer.ID, Source: offer.Source, Launches: launches[offer], Refuse: refuseFor})
	}
}

func (r *run) nextWaiting(role *job.Role) *job.Task {
	for _, task := range r.waiting {
		if task.Role == role.Name {
			return task
		}
	}
	return nil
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
	return placement.NewRequest(role, peers, s.ledger)
}

// launch records a new attempt and claims its GPUs.
func (s *Scheduler) launch(r *run, task *job.Task, place placement.Placement) Launch {
	on := place.Offer.Agent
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
		Simulated:   on.Host.Simulated != "" && len(place.GPUs) > 0,
		Ports:       place.Ports,
		LaunchedAt:  s.now,
	}
	for _, device := range place.GPUs {
		record.GPUs = append(record.GPUs, device.ID)
	}
	task.Attempts = append(task.Attempts, record)
	s.setTaskState(r, task, job.TaskStaging)
	s.heardOf(s.track(r, task, record))

	return Launch{
		TaskID:    record.ID,
		JobID:     r.Spec.ID,
		Labels:    r.Spec.Labels,
		Role:      r.Spec.Role(task.Role),
		Env:       job.Environment(r.Run, task, record),
		OutputDir: r.OutputDir,
		Agent:     *on,
		Used:      place.Used,
		GPUs:      place.GPUs,
	}
}

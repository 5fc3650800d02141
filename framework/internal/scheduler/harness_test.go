package scheduler_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	"github.com/tfmesos/tfmesos/framework/internal/simulation"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const unreachableTimeout = time.Minute

// harness drives a scheduler, and keeps only what its effects asked to store, so that it can crash it.
type harness struct {
	*scheduler.Scheduler
	t   require.TestingT
	now time.Time

	// records is the copy that readers get.
	records *view.Records
	history msg.History

	config    scheduler.Config
	disk      store.Records
	submitted int
	launches  []msg.Launch
	// lists has all that were asked for. Each counts as written at once, unless holdLists is set.
	lists     []msg.List
	holdLists bool
	// pastUseWrites counts the commits that have stored past use.
	pastUseWrites int
	reported      []msg.HealthChange
}

func newHarness(t require.TestingT) *harness {
	h := &harness{t: t, now: time.Unix(1_800_000_000, 0).UTC(), disk: simulation.NewDisk()}
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	return h
}

// stored reads back what was stored.
func (h *harness) stored() msg.Snapshot {
	snapshot, err := h.disk.Load()
	require.NoError(h.t, err)
	return snapshot
}

func (h *harness) crash() {
	h.config.UnreachableTimeout, h.now = unreachableTimeout, h.now.Add(time.Millisecond)
	h.Scheduler, h.records = scheduler.New(h.config, h.stored()), view.NewRecords(h.stored())
}

// why returns the job's standing as a client gets it.
func (h *harness) why(id string) client.Standing {
	standing, err := h.Standing(id)
	require.NoError(h.t, err)
	j, err := h.records.Job(id, "")
	require.NoError(h.t, err)
	return j.Standing(standing)
}

func (h *harness) encode(record any) []byte {
	data, err := json.Marshal(record)
	require.NoError(h.t, err)
	return data
}

// apply carries out a command that must not be refused.
func (h *harness) apply(command scheduler.Command) []msg.Call {
	require.NoError(h.t, h.Apply(h.now, command))
	return h.flush().Calls
}

func (h *harness) flush() msg.Effects {
	effects := h.Flush()
	h.lists = append(h.lists, effects.Changes.Lists...)
	h.reported = append(h.reported, effects.Changes.Health...)
	h.records.Apply(effects.Changes)
	if effects.Changes.History != nil {
		h.history = *effects.Changes.History
	}
	if effects.Changes.PastUse != nil {
		h.pastUseWrites++
	}
	require.NoError(h.t, h.disk.Save(effects.Changes))
	for _, accept := range only[msg.Accept](effects.Calls) {
		h.launches = append(h.launches, accept.Launches...)
	}
	if lists := effects.Changes.Lists; len(lists) > 0 && !h.holdLists {
		for _, list := range lists {
			require.NoError(h.t, h.Apply(h.now, scheduler.Listed{List: list}))
		}
		effects.Calls = append(effects.Calls, h.flush().Calls...)
	}
	return effects
}

func (h *harness) step(event msg.Event) []msg.Call {
	h.Step(h.now, event)
	return h.flush().Calls
}

func (h *harness) pass(d time.Duration) []msg.Call {
	h.now = h.now.Add(d)
	return h.step(msg.Tick{})
}

func spec(id string, gpus int) job.Spec {
	return job.Spec{ID: id, LostRetries: 5, Roles: []job.Role{
		{Name: job.DefaultRole, Instances: 1, CPUs: 1, Mem: 100, GPUs: gpus, Cmd: "true", KillGraceSeconds: 10},
	}}
}

func (h *harness) trySubmit(spec job.Spec) error {
	h.submitted++
	return h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: fmt.Sprint("r", h.submitted), Spec: spec}}})
}

func (h *harness) submit(spec job.Spec) []msg.Call {
	require.NoError(h.t, h.trySubmit(spec))
	return h.flush().Calls
}

func (h *harness) kill(id string) []msg.Call {
	require.NoError(h.t, h.Apply(h.now, scheduler.Kill{JobIDs: []string{id}}))
	return h.flush().Calls
}

func uuid(agent string, index int) string {
	return fmt.Sprintf("GPU-%08x-0000-4000-8000-%012d", agent[0], index)
}

// setOffer offers the agent's GPUs with these indexes by name.
func setOffer(agent string, indexes ...int) *placement.Offer {
	offer := &placement.Offer{
		ID:    "offer-" + agent,
		Agent: &placement.Agent{ID: agent, Hostname: agent, URL: "http://" + agent + ":5051"},
		Free:  placement.Resources{CPUs: 16_000, Mem: 16_000_000, Ports: []placement.PortRange{{Begin: 1000, End: 1099}}},
	}
	for _, index := range indexes {
		offer.Free.GPUItems = append(offer.Free.GPUItems, uuid(agent, index))
	}
	return offer
}

// scalarOffer offers a count of the agent's four GPUs.
func scalarOffer(agent string, count int) *placement.Offer {
	offer := setOffer(agent)
	offer.Free.GPUCount = count
	offer.Agent.Attributes = map[string]string{
		"gpu_runtime": "gpus",
		"gpu_ids":     uuid(agent, 0) + "," + uuid(agent, 1) + "," + uuid(agent, 2) + "," + uuid(agent, 3),
	}
	return offer
}

func (h *harness) offer(offers ...*placement.Offer) []msg.Launch {
	before := len(h.launches)
	h.step(msg.Offers{Offers: offers})
	return slices.Clip(h.launches[before:])
}

// start submits a job and has it run on the offer.
func (h *harness) start(spec job.Spec, offer *placement.Offer) msg.Launch {
	h.submit(spec)
	launches := h.offer(offer)
	require.Len(h.t, launches, 1)
	h.step(fromAgent(launches[0], job.TaskRunning))
	return launches[0]
}

func ref(launch msg.Launch) msg.TaskRef {
	return msg.TaskRef{TaskID: launch.TaskID, AgentID: launch.Agent.ID}
}

func fromMaster(launch msg.Launch, state job.TaskState) msg.Status {
	return msg.Status{TaskID: launch.TaskID, AgentID: launch.Agent.ID, State: state}
}

func fromAgent(launch msg.Launch, state job.TaskState) msg.Status {
	status := fromMaster(launch, state)
	status.UUID = []byte(state)
	return status
}

func (h *harness) run(id string) *job.Run {
	sub := h.Job(id)
	require.NotNil(h.t, sub, id)
	return sub.Runs[0]
}

func (h *harness) reason(id string) string { return h.Explainer()(h.run(id).ID) }

func (h *harness) reservedOn(id string) []string {
	standing, err := h.Standing(id)
	require.NoError(h.t, err)
	return standing.ReservedOn
}

func only[T msg.Call](calls []msg.Call) []T {
	var found []T
	for _, call := range calls {
		if match, ok := call.(T); ok {
			found = append(found, match)
		}
	}
	return found
}

func (h *harness) examine(role *job.Role) (*fleet.Operation, error) {
	err := h.Apply(h.now, scheduler.Examine{Operation: "op", Role: role})
	op, _ := h.Operation("op")
	return op, err
}

func (h *harness) pull(images []string, constraints []job.Constraint, keep bool) (*fleet.Operation, error) {
	err := h.Apply(h.now, scheduler.Pull{Operation: "op", Images: images, Constraints: constraints, Keep: keep})
	op, _ := h.Operation("op")
	return op, err
}

package simulation

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// declaration is how an agent declares its GPUs.
type declaration string

const (
	namedSet     declaration = "a set"
	namedScalar  declaration = "a scalar with an attribute"
	bareScalar   declaration = "a scalar alone"
	mesosChooses declaration = "Mesos's isolator"
)

// An agent repeats an update after retryFirst, and then ever more seldom.
const retryFirst, retryMax = 10 * time.Second, 10 * time.Minute

// card is a GPU.
type card struct {
	id     string
	holder *task
	// Another scheduler's task has its lock until lockedUntil.
	lockedUntil time.Duration
	// Only the check shows that it is broken. Its nvidia-smi shows that it is lost or occupied.
	broken, lost, occupied bool
}

// agent is a machine with the Mesos agent on it.
type agent struct {
	actor
	id, host              string
	declares              declaration
	attributes            map[string]string
	total                 amount
	cards                 []*card
	hasImage, hasExecutor bool
	// refuses is set while its Docker starts no container with a GPU.
	refuses bool
	// Other frameworks get its offers until withheldUntil.
	withheldUntil time.Duration

	// tasks are kept until their last update is acknowledged.
	tasks []*task

	// away is set while the process is down or the machine is cut off. Executors go on.
	away, connected  bool
	session          int // counts connections; what an earlier one carries is lost
	uplink, downlink wire
}

func newAgent(w *world, index int) *agent {
	host := fmt.Sprint("host-", index)
	a := &agent{actor: w.newActor(host), id: w.newID("agent-"), host: host}
	a.hasImage, a.hasExecutor = a.chance(0.5), a.chance(0.5)
	a.declares = pick(a, namedSet, namedSet, namedSet, namedScalar, namedScalar, bareScalar, mesosChooses)
	a.total = amount{cpus: placement.ToMilli(pick(a, 4.0, 8)), mem: placement.ToMilli(8192), ports: math.MaxUint64}
	count := pick(a, 2, 4)
	if index > 0 && a.chance(0.15) {
		count, a.declares = 0, namedSet
	}
	var ids []string
	for i := range count {
		ids = append(ids, fmt.Sprintf("GPU-%04d%04d-0000-4000-8000-000000000000", index, i))
		a.cards = append(a.cards, &card{id: ids[i]})
	}
	switch a.total.gpus = count; a.declares {
	case namedSet:
		a.total.gpus, a.total.items = 0, 1<<count-1
	case namedScalar:
		a.attributes = map[string]string{gpu.AttributeRuntime: string(gpu.RuntimeGPUs), gpu.AttributeIDs: strings.Join(ids, ",")}
	case mesosChooses:
		a.attributes = map[string]string{gpu.AttributeRuntime: string(gpu.RuntimeMesos)}
	}
	w.log(a.host, "is %s, with %d GPUs as %s and %s CPUs", a.id, count, a.declares, a.total.cpus)
	a.after(0, a.connect)
	return a
}

func (a *agent) card(id string) *card {
	found := find(a.cards, func(c *card) bool { return c.id == id })
	a.require(found != nil, ExactGPUs, "%s has no %s", a.host, id)
	return found
}

func (a *agent) task(id string) *task {
	return find(a.tasks, func(t *task) bool { return t.TaskID == id })
}

func (a *agent) discovery() *tfmesospb.Discovery {
	found := &tfmesospb.Discovery{
		Indexed: true, DriverVersion: "550", GpuIsolator: a.declares == mesosChooses,
		Docker: &tfmesospb.Docker{Version: "27", GpuRuntimes: []string{string(gpu.RuntimeGPUs)}},
	}
	for i, c := range a.cards {
		found.Gpus = append(found.Gpus, &tfmesospb.FoundGPU{Uuid: c.id, Path: fmt.Sprint("/dev/nvidia", i)})
		if c.lost {
			found.Gpus[i].Fault = "the driver has lost the card"
		}
		if c.occupied || c.holder != nil && c.holder.state == job.TaskRunning {
			found.Gpus[i].Occupant, found.Gpus[i].OccupiedByTask = "a process fills it", !c.occupied
		}
	}
	if a.hasImage {
		found.Docker.Images = []string{image}
	}
	return found
}

// carry takes a message to or from the master, unless the connection breaks first.
func (a *agent) carry(over *wire, deliver func()) {
	if session := a.session; a.connected {
		a.transmit(over, func() {
			if a.session == session {
				deliver()
			}
		})
	}
}

func (a *agent) connect() {
	if a.away || !a.master.up {
		a.after(a.between(100*time.Millisecond, 8*time.Second), a.connect)
		return
	}
	a.log(a.host, "registers as %s", a.id)
	a.connected = true
	a.master.register(a)
	a.resendUpdates()
}

// hangUp breaks the connection, which the master may see at once.
func (a *agent) hangUp(seen bool) {
	if a.connected {
		a.connected, a.session = false, a.session+1
		a.master.lose(a.master.findAgent(a.id), seen)
		a.after(a.between(100*time.Millisecond, 8*time.Second), a.connect)
	}
}

func (a *agent) leave(outage time.Duration, seen bool) {
	a.away = true
	a.hangUp(seen)
	a.after(outage, func() { a.away = false })
}

// reboot ends every process. The agent then reports their tasks gone.
func (a *agent) reboot() {
	for _, t := range a.tasks {
		if t.alive() {
			t.end(job.TaskLost, job.Outcome{Cause: cause.Lost, Reason: "the agent has rebooted"})
		}
	}
}

// reportUnknown answers the master's question about a task that never arrived.
func (a *agent) reportUnknown(t *task) {
	if a.task(t.TaskID) == nil {
		a.tasks = append(a.tasks, t)
		t.report(masterUpdate(t.ref(), job.TaskLost))
	}
}

// sendUpdate sends a task's oldest update, again and again until it is acknowledged.
func (a *agent) sendUpdate(t *task, retry time.Duration) {
	if len(t.updates) == 0 {
		return
	}
	t.sends++
	sends, head, latest := t.sends, t.updates[0], t.state
	if a.calm() || !a.chance(0.01) {
		a.carry(&a.uplink, func() { a.master.forward(t, head, latest) })
	}
	a.after(retry, func() {
		if t.sends == sends && len(t.updates) > 0 {
			a.counts["updates repeated"]++
			a.sendUpdate(t, min(2*retry, retryMax))
		}
	})
}

func (a *agent) resendUpdates() {
	for _, t := range a.tasks {
		a.sendUpdate(t, retryFirst)
	}
}

func (a *agent) acknowledged(taskID, uuid string) {
	t := a.task(taskID)
	if t == nil || len(t.updates) == 0 || string(t.updates[0].UUID) != uuid {
		return
	}
	a.oracle.acknowledged(t, t.updates[0])
	if t.updates = t.updates[1:]; len(t.updates) == 0 && t.state.Ended() {
		a.forget(t)
	}
	a.sendUpdate(t, retryFirst)
}

func (a *agent) forget(t *task) {
	t.updates = nil
	a.tasks = slices.DeleteFunc(a.tasks, func(other *task) bool { return other == t })
}

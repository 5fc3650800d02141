// Package master is a Mesos master that only offers and answers. It has no
// agents behind it: a launched task is reported running and then finished, each
// as soon as the update before has been acknowledged.
package master

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	operator "github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// allocateEvery is far below Mesos's second, which would be most of a small run's time.
const allocateEvery = 50 * time.Millisecond

// Master serves one framework.
type Master struct {
	// Launched is closed when the last of the tasks has been launched, and Finished when its end has been acknowledged.
	Launched, Finished chan struct{}

	large bool
	// frameworkID and offerPrefix have the length of Mesos's if large is set.
	frameworkID, offerPrefix string

	mu         sync.Mutex
	agents     []*agent
	offers     map[string]*agent
	tasks      map[string]*task
	serial     int
	open       bool
	suppressed bool
	// toLaunch and toFinish count down the job's tasks.
	toLaunch, toFinish int
	fault              error

	// outbox holds the events to send, as RecordIO.
	outbox []byte
	ready  chan struct{}
}

// New returns a master that expects so many tasks, and offers nothing until Open.
// With large, its offers and its list of agents are as large as Mesos's. Otherwise they say only what placement needs.
func New(agents, tasks int, large bool) *Master {
	m := &Master{
		Launched: make(chan struct{}), Finished: make(chan struct{}), toLaunch: tasks, toFinish: tasks,
		offers: map[string]*agent{}, tasks: map[string]*task{}, ready: make(chan struct{}, 1),
		large: large, frameworkID: "bench", offerPrefix: "offer-",
	}
	if large {
		m.frameworkID, m.offerPrefix = masterID+"-0000", masterID+"-O"
	}
	for i := range agents {
		m.agents = append(m.agents, newAgent(i, large))
	}
	return m
}

// Open starts the offers.
func (m *Master) Open() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open = true
	m.allocate()
}

// TimeOffer offers one agent ahead of Open, and returns how long the answer took.
func (m *Master) TimeOffer(agent int) time.Duration {
	m.mu.Lock()
	a, start, answered := m.agents[agent], time.Now(), make(chan struct{})
	a.answered = answered
	m.send(&api.Event{Type: api.Event_OFFERS, Offers: &api.Event_Offers{Offers: []mesos.Offer{m.offer(a)}}})
	m.mu.Unlock()
	<-answered
	return time.Since(start)
}

// Err returns the first thing that Mesos would have refused.
func (m *Master) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

func (m *Master) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	var call api.Call
	switch {
	case r.URL.Path == "/api/v1":
		m.listAgents(w)
	case err != nil || call.Unmarshal(body) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case call.Type == api.Call_SUBSCRIBE:
		m.stream(w, r)
	default:
		m.handle(&call)
		w.WriteHeader(http.StatusAccepted)
	}
}

func (m *Master) listAgents(w http.ResponseWriter) {
	list := &operator.Response_GetAgents{}
	for _, a := range m.agents {
		list.Agents = append(list.Agents, m.listing(a))
	}
	data, _ := (&operator.Response{Type: operator.Response_GET_AGENTS, GetAgents: list}).Marshal() // every required field is set
	w.Header().Set("Content-Type", "application/x-protobuf")
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	_, _ = w.Write(data) // the scheduler asks again
}

func (m *Master) listing(a *agent) operator.Response_GetAgents_Agent {
	listed := operator.Response_GetAgents_Agent{
		AgentInfo: mesos.AgentInfo{ID: &a.id, Hostname: a.hostname}, Active: true, TotalResources: a.whole.resources(),
	}
	if m.large {
		a.enlargeListing(&listed)
	}
	return listed
}

func (m *Master) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-protobuf")
	w.Header().Set("Mesos-Stream-Id", "1")
	m.mu.Lock()
	m.send(&api.Event{Type: api.Event_SUBSCRIBED, Subscribed: &api.Event_Subscribed{
		FrameworkID: &mesos.FrameworkID{Value: m.frameworkID}, HeartbeatIntervalSeconds: new(3600.0),
	}})
	m.mu.Unlock()

	for tick := time.Tick(allocateEvery); ; {
		select {
		case <-r.Context().Done():
			return
		case <-tick:
			m.mu.Lock()
			m.allocate()
			m.mu.Unlock()
		case <-m.ready:
			m.mu.Lock()
			events := m.outbox
			m.outbox = nil
			m.mu.Unlock()
			if _, err := w.Write(events); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		}
	}
}

func (m *Master) send(event *api.Event) {
	data, err := event.Marshal()
	if err != nil {
		m.fault = err
	}
	m.outbox = append(fmt.Appendf(m.outbox, "%d\n", len(data)), data...)
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *Master) handle(call *api.Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch call.Type {
	case api.Call_ACCEPT:
		on := m.takeBack(call.Accept.OfferIDs[0], call.Accept.Filters)
		for _, operation := range call.Accept.Operations {
			for i := range operation.Launch.TaskInfos {
				m.launch(on, &operation.Launch.TaskInfos[i])
			}
		}
	case api.Call_DECLINE:
		for _, id := range call.Decline.OfferIDs {
			m.takeBack(id, call.Decline.Filters)
		}
	case api.Call_ACKNOWLEDGE:
		m.acknowledged(call.Acknowledge.TaskID.Value)
	case api.Call_SUPPRESS:
		m.suppressed = true
	case api.Call_REVIVE:
		m.suppressed = false
		for _, a := range m.agents {
			a.refusedUntil = time.Time{}
		}
		m.allocate()
	}
}

// allocate offers what is free on each agent that has no offer out, unless it has been refused and no more has come free.
func (m *Master) allocate() {
	if !m.open || m.suppressed {
		return
	}
	var offers []mesos.Offer
	now := time.Now()
	for _, a := range m.agents {
		if a.offered == nil && !now.Before(a.refusedUntil) {
			offers = append(offers, m.offer(a))
		}
	}
	if len(offers) > 0 {
		m.send(&api.Event{Type: api.Event_OFFERS, Offers: &api.Event_Offers{Offers: offers}})
	}
}

func (m *Master) offer(a *agent) mesos.Offer {
	m.serial++
	a.offered, a.free = new(a.free), share{}
	offer := mesos.Offer{
		ID: mesos.OfferID{Value: fmt.Sprint(m.offerPrefix, m.serial)}, FrameworkID: mesos.FrameworkID{Value: m.frameworkID},
		AgentID: a.id, Hostname: a.hostname, Resources: a.offered.resources(),
	}
	if m.large {
		a.enlargeOffer(&offer)
	}
	m.offers[offer.ID.Value] = a
	return offer
}

func (m *Master) takeBack(id mesos.OfferID, filters *mesos.Filters) *agent {
	a := m.offers[id.Value]
	delete(m.offers, id.Value)
	if a.free.cpus == 0 {
		a.refusedUntil = time.Now().Add(time.Duration(filters.GetRefuseSeconds() * float64(time.Second)))
	}
	a.free.add(*a.offered)
	if a.offered = nil; a.answered != nil {
		close(a.answered)
		a.answered = nil
	}
	return a
}

func (m *Master) launch(on *agent, info *mesos.TaskInfo) {
	t := newTask(on, info)
	if !on.free.take(t.used) && m.fault == nil {
		m.fault = fmt.Errorf("task %s takes more than %s has free", info.TaskID.Value, on.id.Value)
	}
	m.tasks[t.id.Value] = t
	m.update(t, mesos.TASK_RUNNING)
	countDown(t, &m.toLaunch, m.Launched)
}

func (m *Master) acknowledged(taskID string) {
	switch t := m.tasks[taskID]; {
	case t == nil:
	case t.state == mesos.TASK_RUNNING:
		m.update(t, mesos.TASK_FINISHED)
		t.on.free.add(t.used)
		t.on.refusedUntil = time.Time{}
	default:
		delete(m.tasks, taskID)
		countDown(t, &m.toFinish, m.Finished)
	}
}

func countDown(t *task, left *int, done chan struct{}) {
	if !t.system {
		if *left--; *left == 0 {
			close(done)
		}
	}
}

func (m *Master) update(t *task, state mesos.TaskState) {
	m.serial++
	t.state = state
	m.send(&api.Event{Type: api.Event_UPDATE, Update: &api.Event_Update{Status: mesos.TaskStatus{
		TaskID: t.id, AgentID: &t.on.id, State: &state, Source: mesos.SOURCE_EXECUTOR.Enum(),
		UUID: binary.BigEndian.AppendUint64(make([]byte, 8, 16), uint64(m.serial)), Data: t.report(),
	}}})
}

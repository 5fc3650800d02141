package master

import (
	"fmt"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/agent"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/allocator"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
)

// allocate offers what is free, in one event per framework. It does so again after each interval, until none wants offers.
func (m *Master) allocate() {
	if !m.allocator.Wanted() {
		return
	}
	if m.nextAllocation == nil {
		m.nextAllocation = time.AfterFunc(m.cfg.AllocationInterval, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.nextAllocation = nil
			m.allocate()
		})
	}
	batches := map[*framework][]mesos.Offer{}
	for _, allocation := range m.allocator.Allocate(time.Now()) {
		f := m.frameworks[allocation.Framework]
		batches[f] = append(batches[f], m.newOffer(f, allocation))
	}
	for f, offers := range batches {
		f.send(&scheduler.Event{Type: scheduler.Event_OFFERS, Offers: &scheduler.Event_Offers{Offers: offers}})
	}
}

func (m *Master) newOffer(f *framework, allocation allocator.Allocation) mesos.Offer {
	id := fmt.Sprintf("%s-O%d", m.info.ID, m.nextOffer)
	m.nextOffer++
	m.offers[id] = allocation

	a := m.agents[allocation.Agent]
	return mesos.Offer{
		ID:          mesos.OfferID{Value: id},
		FrameworkID: mesos.FrameworkID{Value: f.id},
		AgentID:     mesos.AgentID{Value: a.ID},
		Hostname:    a.Hostname,
		URL: &mesos.URL{
			Scheme:  "http",
			Address: mesos.Address{Hostname: &a.Hostname, IP: new(a.Address.Addr().String()), Port: int32(a.Address.Port())},
			Path:    new("/" + agent.ProcessName),
		},
		Resources:      allocation.Resources.Proto(),
		Attributes:     a.Attributes,
		AllocationInfo: &mesos.Resource_AllocationInfo{Role: &allocation.Role},
	}
}

// takeOffers uses up those of the offers that are the framework's.
func (m *Master) takeOffers(f *framework, ids []mesos.OfferID) []allocator.Allocation {
	var taken []allocator.Allocation
	for _, id := range ids {
		if offer, ok := m.offers[id.Value]; ok && offer.Framework == f.id {
			delete(m.offers, id.Value)
			taken = append(taken, offer)
		}
	}
	return taken
}

func (m *Master) decline(f *framework, call *scheduler.Call_Decline) {
	for _, offer := range m.takeOffers(f, call.OfferIDs) {
		m.allocator.Refuse(offer, call.Filters, time.Now())
	}
}

func (m *Master) accept(f *framework, call *scheduler.Call_Accept) error {
	var tasks []mesos.TaskInfo
	for _, op := range call.Operations {
		if op.Type != mesos.Offer_Operation_LAUNCH {
			return httpapi.Unimplemented(op.Type)
		}
		tasks = append(tasks, op.GetLaunch().GetTaskInfos()...)
	}

	offers := m.takeOffers(f, call.OfferIDs) // which has one id
	if len(offers) == 0 {
		message := fmt.Sprintf("Task launched with invalid offers: Offer %s is no longer valid", call.OfferIDs[0].Value)
		for _, info := range tasks {
			f.report(info.TaskID, &info.AgentID, mesos.TASK_DROPPED, mesos.REASON_INVALID_OFFERS, message)
		}
		return nil // the call itself is accepted
	}

	pool := offers[0]
	for _, info := range tasks {
		pool.Resources = pool.Resources.Minus(m.launch(f, info, pool))
	}
	m.allocator.Refuse(pool, call.Filters, time.Now())
	return nil
}

package master

import (
	"maps"
	"net/http"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	operator "github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
)

func (m *Master) serveOperator(w http.ResponseWriter, r *http.Request) error {
	var call operator.Call
	if err := httpapi.ReadCall(w, r, &call); err != nil {
		return err
	}
	encoding, err := httpapi.Negotiate(r)
	if err != nil {
		return err
	}

	var response operator.Response
	switch call.Type {
	case operator.Call_GET_MASTER:
		started := protocol.Timestamp(m.started)
		response.Type = operator.Response_GET_MASTER
		response.GetMaster = &operator.Response_GetMaster{MasterInfo: m.info, StartTime: started, ElectedTime: started}
	case operator.Call_GET_AGENTS:
		m.mu.Lock()
		response.Type = operator.Response_GET_AGENTS
		response.GetAgents = &operator.Response_GetAgents{}
		for _, id := range slices.Sorted(maps.Keys(m.agents)) {
			response.GetAgents.Agents = append(response.GetAgents.Agents, m.describe(m.agents[id]))
		}
		m.mu.Unlock()
	case operator.Call_UNKNOWN:
		return httpapi.Refuse(http.StatusBadRequest, "Failed to validate master::Call: Expecting 'type' to be present")
	default:
		return httpapi.Refuse(http.StatusNotImplemented, "The embedded cluster does not implement %v", call.Type)
	}
	return httpapi.Respond(w, encoding, &response)
}

func (m *Master) describe(a *agent) operator.Response_GetAgents_Agent {
	var used, offered resource.List
	for _, f := range m.frameworks {
		for _, t := range f.tasks {
			if t.allocated.Agent == a.ID {
				used = used.Plus(t.allocated.Resources)
			}
		}
		for key, e := range f.executors {
			if key.agent == a.ID {
				used = used.Plus(e.allocated.Resources)
			}
		}
	}
	for _, offer := range m.offers {
		if offer.Agent == a.ID {
			offered = offered.Plus(offer.Resources)
		}
	}
	return operator.Response_GetAgents_Agent{
		AgentInfo: mesos.AgentInfo{
			ID:         &mesos.AgentID{Value: a.ID},
			Hostname:   a.Hostname,
			Port:       new(int32(a.Address.Port())),
			Resources:  a.Resources.Proto(resource.Refined), // Mesos converts only the three lists below
			Attributes: a.Attributes,
		},
		Active:             true,
		Deactivated:        new(false),
		Version:            protocol.Version,
		PID:                new(a.Process + "@" + a.Address.String()),
		RegisteredTime:     &mesos.TimeInfo{Nanoseconds: a.since.UnixNano()},
		TotalResources:     a.Resources.Proto(resource.Endpoint),
		AllocatedResources: used.Proto(resource.Endpoint),
		OfferedResources:   offered.Proto(resource.Endpoint),
	}
}

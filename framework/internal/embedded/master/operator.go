package master

import (
	"maps"
	"net/http"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	operator "github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/agent"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

func (m *Master) serveOperator(w http.ResponseWriter, r *http.Request) error {
	var call operator.Call
	if err := httpapi.ReadCall(w, r, &call); err != nil {
		return err
	}
	if call.Type != operator.Call_GET_AGENTS {
		return httpapi.Unimplemented(call.Type)
	}
	return httpapi.Respond(w, &operator.Response{Type: operator.Response_GET_AGENTS, GetAgents: m.listAgents()})
}

// listAgents leaves out what is allocated and offered, which the scheduler does not read.
func (m *Master) listAgents() *operator.Response_GetAgents {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := &operator.Response_GetAgents{}
	for _, id := range slices.Sorted(maps.Keys(m.agents)) {
		a := m.agents[id]
		list.Agents = append(list.Agents, operator.Response_GetAgents_Agent{
			AgentInfo:      *a.Info(),
			Active:         true,
			Version:        protocol.Version,
			PID:            new(agent.ProcessName + "@" + a.Address.String()),
			RegisteredTime: &mesos.TimeInfo{Nanoseconds: m.started.UnixNano()},
			TotalResources: a.Resources.Proto(),
		})
	}
	return list
}

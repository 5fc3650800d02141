package decode

import (
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/maintenance"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func windowFrom(year int) mesos.Unavailability {
	return mesos.Unavailability{
		Start:    mesos.TimeInfo{Nanoseconds: time.Date(year, 1, 2, 3, 0, 0, 0, time.UTC).UnixNano()},
		Duration: &mesos.DurationInfo{Nanoseconds: int64(time.Hour)},
	}
}

func TestOffersAndListingsAgreeOnMaintenance(t *testing.T) {
	d, id := Decoder{Maintenance: maintenance.NewSchedule()}, mesos.AgentID{Value: "a"}
	offered := func(window *mesos.Unavailability) string {
		data, _ := (&api.Event{Offers: &api.Event_Offers{Offers: []mesos.Offer{{AgentID: id, Unavailability: window}}}}).Marshal()
		event, err := d.Event(data)
		require.NoError(t, err)
		return event.(msg.Offers).Offers[0].Agent.Unavailable
	}
	listed := func(agent master.Response_GetAgents_Agent) string {
		agent.AgentInfo.ID = &id
		data, _ := (&master.Response{GetAgents: &master.Response_GetAgents{Agents: []master.Response_GetAgents_Agent{agent}}}).Marshal()
		event, err := d.Agents(data)
		require.NoError(t, err)
		require.Len(t, event.Agents, 1)
		return event.Agents[0].Unavailable
	}
	active := master.Response_GetAgents_Agent{Active: true}

	const scheduled = "Mesos has it scheduled for maintenance from 2200-01-02 03:00 UTC to 2200-01-02 04:00 UTC"
	assert.Equal(t, scheduled, offered(new(windowFrom(2200))))
	assert.Equal(t, scheduled, listed(active))
	assert.Empty(t, offered(nil), "called off")
	assert.Empty(t, listed(active))
	assert.Empty(t, offered(new(windowFrom(2000))), "over")
	assert.NotEmpty(t, offered(&mesos.Unavailability{Start: windowFrom(2000).Start}), "begun, and with no end")

	assert.Contains(t, listed(master.Response_GetAgents_Agent{DrainInfo: &mesos.DrainInfo{State: mesos.DrainState_DRAINING}}), "it is DRAINING in Mesos")
	assert.Contains(t, listed(master.Response_GetAgents_Agent{Deactivated: new(true)}), "deactivated")
}

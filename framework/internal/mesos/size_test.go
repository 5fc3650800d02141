package mesos

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestALargeClusterIsOfferedAndListedWhole(t *testing.T) {
	const agents = 30_000
	attributes := []mesos.Attribute{{Name: "notes", Type: mesos.TEXT, Text: &mesos.Value_Text{Value: strings.Repeat("x", 1000)}}}
	offers, list := &api.Event_Offers{}, &master.Response_GetAgents{}
	for i := range agents {
		id := mesos.AgentID{Value: fmt.Sprint(i)}
		offers.Offers = append(offers.Offers, mesos.Offer{AgentID: id, Attributes: attributes})
		list.Agents = append(list.Agents, master.Response_GetAgents_Agent{Active: true, AgentInfo: mesos.AgentInfo{ID: &id, Attributes: attributes}})
	}
	m := newFakeMaster(t, func(string) []api.Event {
		return append(subscribed("f", 3600), api.Event{Type: api.Event_OFFERS, Offers: offers})
	})
	m.operator.Store(&master.Response{GetAgents: list})

	c := run(t, "", m.URL)
	<-c.events
	event := <-c.events
	require.IsType(t, msg.Offers{}, event, "%v", event)
	offered, listed := event.(msg.Offers).Offers, (<-c.listings).Agents
	require.Equal(t, []int{agents, agents}, []int{len(offered), len(listed)})
	assert.Equal(t, fmt.Sprint(agents-1), offered[agents-1].Agent.ID)
	assert.Equal(t, fmt.Sprint(agents-1), listed[agents-1].ID)
}

// rawMaster follows SUBSCRIBED with these bytes, and announces a list of agents of that length.
func rawMaster(t *testing.T, stream string, listLength int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-protobuf")
		if r.URL.Path != schedulerPath {
			w.Header().Set("Content-Length", fmt.Sprint(listLength))
			return
		}
		first, _ := subscribed("f", 3600)[0].Marshal()
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client's leaving
		fmt.Fprintf(w, "%d\n%s%s", len(first), first, stream)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnEventOverTheLimitEndsTheRun(t *testing.T) {
	err := <-run(t, "", rawMaster(t, fmt.Sprintln(256<<20+1), 0)).ended
	assert.ErrorContains(t, err, "larger than 256 MiB")
	assert.ErrorContains(t, err, "--role")
}

func TestAListOfAgentsOverTheLimitIsWarnedOf(t *testing.T) {
	c := run(t, "", rawMaster(t, "", 256<<20+1))
	assert.True(t, (<-c.listings).Refused)
	assert.Regexp(t, "cannot list the agents.*larger than 256 MiB", c.logged.LastEntry().Message)
}

func TestADamagedStreamIsOpenedAnew(t *testing.T) {
	for _, stream := range []string{"<html>\n", "-1\n", strings.Repeat("9", 100_000), "2\n\x1a\x7f", "5\n\x1a\x03\x0a\x01\xff"} {
		c := run(t, "", rawMaster(t, stream, 0))
		<-c.events
		assert.IsType(t, msg.Disconnected{}, <-c.events)
		assert.IsType(t, msg.Subscribed{}, <-c.events)
	}
}

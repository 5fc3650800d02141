package scheduler_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func (h *host) reportHealth(on bool) {
	require.NoError(h.t, h.Apply(h.now, scheduler.FleetSettings{ReportHealth: on}))
	h.flush()
}

func newReportingHost(t *testing.T) *host {
	h := newServerHost(t)
	h.reportHealth(true)
	require.Empty(t, h.news())
	return h
}

// news returns the reports since the last call, each as "GPU's last digit, or host" and health.
func (h *host) news() (news []string) {
	for _, change := range h.reported {
		name := change.Host
		if change.GPU != "" {
			name = change.GPU[len(change.GPU)-1:]
		}
		assert.NotContains(h.t, change.Reason, "Because of", "a check's own words")
		news = append(news, name+" "+string(change.Health))
	}
	h.reported = nil
	return news
}

func (h *host) restartServer() {
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.wait(time.Second)
	h.wait(time.Second)
}

func TestAFaultIsReportedOnceWhateverRestartsThereAre(t *testing.T) {
	h := newReportingHost(t)
	well := h.found
	h.change(func(d *tfmesospb.Discovery) { d.Gpus[1].Fault, d.Gpus[2].Occupant = "it is lost", "a stranger" })
	h.wait(10 * time.Minute)
	assert.Equal(t, []string{"1 faulty"}, h.news())
	h.restartServer()
	h.wait(time.Hour)
	assert.Empty(t, h.news())

	h.found = well
	h.change(func(d *tfmesospb.Discovery) { d.Gpus[3].Fault = "it is lost" })
	h.restartServer()
	assert.Equal(t, []string{"1 ok", "3 faulty"}, h.news(), "what has happened while the server was down")
}

func TestAFaultThatOnlyACheckShowsEndsOnlyWithOneThatPasses(t *testing.T) {
	h := newReportingHost(t)
	h.failEveryCheck("gpu-runtime-failed")
	h.submitAndOffer(strict("/a", 1))
	assert.ElementsMatch(t, []string{"0 faulty", "1 faulty", "2 faulty", "3 faulty"}, h.news())
	h.restartServer()
	h.wait(time.Minute)
	require.Equal(t, []msg.Health{faulty, faulty, faulty, faulty}, h.health())
	assert.Empty(t, h.news())

	h.breakGPU(9)
	h.wait(2 * time.Minute)
	assert.ElementsMatch(t, []string{"0 ok", "1 ok", "2 ok", "3 ok"}, h.news())

	h.finishFirst()
	h.failEveryCheck("gpu-runtime-failed")
	h.submitAndOffer(strict("/b", 1))
	require.Len(t, h.news(), 4)
	h.breakGPU(9)
	h.restartServer()
	assert.Equal(t, []string{"0 ok"}, h.news(), "the one on which the job has started")
}

func TestAQuarantineAndAnOperatorsDecisionsAreReportedInTheirOwnCommit(t *testing.T) {
	h := newReportingHost(t)
	h.breakGPU(0)
	h.submitAndOffer(spec("/a", 1))
	assert.Equal(t, []string{"0 quarantined"}, h.news())
	h.restartServer()
	require.NoError(t, h.Apply(h.now, scheduler.EnableGPU{Name: uuid("x", 0)}))
	require.NoError(t, h.Apply(h.now, scheduler.DisableGPU{Name: uuid("x", 3)}))
	h.flush()
	assert.Equal(t, []string{"0 ok", "3 disabled"}, h.news())

	h.reportHealth(false)
	assert.Nil(t, h.stored().Fleet.Reported)
	h.reportHealth(true)
	assert.Equal(t, []string{"3 disabled"}, h.news())
}

func TestAMissingCardIsReportedAndSoIsItsReturnUnderItsUUID(t *testing.T) {
	h := newReportingHost(t)
	well := h.found
	h.change(func(d *tfmesospb.Discovery) { d.Gpus = d.Gpus[:3] })
	h.wait(10 * time.Minute)
	assert.Equal(t, []string{"x faulty"}, h.news(), "an agent that declares a count cannot say which has gone")

	h.step(msg.Agents{Agents: []*placement.Agent{{ID: "x", Hostname: "x", Total: placement.Resources{GPUItems: strings.Split("0,1,2,3", ",")}}}})
	h.wait(10 * time.Minute)
	assert.Equal(t, []string{"x ok", "3 missing"}, h.news())
	h.found = well
	h.wait(2 * time.Minute)
	assert.Equal(t, uuid("x", 3), h.reported[0].GPU)
	assert.Equal(t, []string{"3 ok"}, h.news())
}

func TestAHostIsLostWhenItsLastAgentIsOrWhenItStaysAway(t *testing.T) {
	h := newReportingHost(t)
	agents := []*placement.Agent{{ID: "x", Hostname: "x"}, {ID: "y", Hostname: "y"}, {ID: "y2", Hostname: "y"}, {ID: "z", Hostname: "z"}}
	list := func(without ...string) {
		h.step(msg.Agents{Agents: slices.DeleteFunc(slices.Clone(agents), func(a *placement.Agent) bool { return slices.Contains(without, a.ID) })})
		h.pass(time.Second)
	}
	list()
	list("y", "z")
	h.step(msg.AgentRemoved{AgentID: "y"})
	h.step(msg.AgentRemoved{AgentID: "z"})
	assert.Equal(t, []string{"z lost"}, h.news())

	h.now = h.now.Add(time.Hour)
	h.restartServer()
	list("y", "y2", "z")
	h.pass(time.Minute)
	assert.Empty(t, h.news())
	h.pass(time.Minute)
	assert.Equal(t, []string{"y lost"}, h.news(), "the master has given it up while the server was down")

	list("z")
	assert.Equal(t, []string{"y ok"}, h.news())
	h.pass(31 * 24 * time.Hour)
	assert.NotContains(t, h.stored().Fleet.Reported, "z")
	assert.Empty(t, h.news())
}

func TestAnImageThatIsAddedToPrepullIsPulled(t *testing.T) {
	h := newServerHost(t)
	require.NotContains(t, h.system, msg.Pull)
	require.NoError(t, h.Apply(h.now, scheduler.FleetSettings{Prepull: []string{"tf"}}))
	h.wait(time.Second)
	assert.Contains(t, h.system, msg.Pull)
}

package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestAnAgentRemovedBetweenSubscriptionsIsForgottenThoughTheMasterListsNone(t *testing.T) {
	h := newHarness(t)
	h.start(spec("/a", 1), setOffer("busy", 0))
	h.offer(setOffer("gone", 0), setOffer("idle", 0))
	h.step(msg.Disconnected{Why: "failover"})
	h.pass(time.Second)
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(msg.Agents{Refused: true})
	h.offer(setOffer("idle", 0))
	assert.Len(t, h.GPUs(), 3)

	h.pass(5 * time.Minute)
	h.step(msg.Agents{Refused: true})
	var hosts []string
	for _, agent := range h.GPUs() {
		hosts = append(hosts, agent.Host)
	}
	assert.Equal(t, []string{"busy", "idle"}, hosts)
}

package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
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

func TestAnAgentThatIsOfferedNoMoreAfterANewSubscriptionHasNoRoom(t *testing.T) {
	h := newHarness(t)
	h.offer(setOffer("x", 0, 1))
	h.now = h.now.Add(time.Second)
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.submit(spec("/a", 1))
	assert.Equal(t, scheduler.NextOffer, h.reason("/a"))
	h.pass(5 * time.Second)
	assert.Contains(t, h.reason("/a"), "Waiting for 1 GPU: ")
}

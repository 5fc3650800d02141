package master

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLargeOffersAreNoSmallerThanMesoss(t *testing.T) {
	// The largest offer recorded from Mesos, for an agent with 4 GPUs, took this many bytes as protobuf.
	const recorded = 574
	m := New(4, 0, true)
	for _, a := range m.agents {
		for _, free := range []share{{}, a.whole} {
			a.offered = &free
			offer, listed := m.offer(a), m.listing(a)
			t.Logf("%d free GPUs: an offer of %d bytes, a listing of %d", len(free.gpus), offer.Size(), listed.Size())
			assert.GreaterOrEqual(t, offer.Size(), recorded)
			assert.Greater(t, listed.Size(), offer.Size())
		}
	}
}

package maintenance

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
)

func TestAnInverseOfferIsAcceptedWhenTheLastTaskHasLeft(t *testing.T) {
	m, window := NewSchedule(), mesos.Unavailability{}
	ask := func(id, agent string) {
		m.Asked([]mesos.InverseOffer{{OfferID: mesos.OfferID{Value: id}, AgentID: &mesos.AgentID{Value: agent}, Unavailability: window}})
	}
	m.Track("a", "task", true)
	ask("for-a", "a")
	ask("for-b", "b")
	m.Rescinded(mesos.OfferID{Value: "for-b"})
	assert.NotEmpty(t, m.Why("a"))
	assert.Empty(t, m.Why("b"))
	assert.Empty(t, m.Vacated())

	m.Track("a", "task", false)
	assert.Equal(t, []mesos.OfferID{{Value: "for-a"}}, m.Vacated())
	assert.Empty(t, m.Vacated())
}

package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func TestALastingFallIsMeasuredByItsLargestOffer(t *testing.T) {
	var a Agent
	start := time.Now()
	for _, offer := range []struct{ second, gpus, want int }{
		{0, 5, 5}, // a task counts twice, since its end is not yet heard
		{1, 4, 5},
		{11, 2, 4}, // a part of the agent
		{12, 2, 4},
		{22, 2, 2}, // so another framework has the rest
	} {
		a.taskEndedAt = start.Add(time.Duration(offer.second) * time.Second)
		a.noteOurs(a.taskEndedAt, placement.Amount{GPUs: offer.gpus})
		assert.Equal(t, offer.want, a.ours.GPUs, "at second %d", offer.second)
	}
}

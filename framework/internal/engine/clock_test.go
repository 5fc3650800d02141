package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimersWaitAfterASuspensionButNotForEver(t *testing.T) {
	fired := func(seconds ...int64) (at []int64) {
		var c clock
		for _, second := range seconds {
			if c.tick(time.Unix(second, 0)) {
				at = append(at, second)
			}
		}
		return at
	}
	assert.Equal(t, []int64{1, 2, 85, 86}, fired(1, 2, 82, 83, 84, 85, 86))
	assert.Equal(t, []int64{10, 30, 50}, fired(10, 20, 30, 40, 50))
}

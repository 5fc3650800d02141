package agent

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0ns", 500 * time.Millisecond: "500ms", 1500 * time.Millisecond: "1500ms", 5 * time.Second: "5secs",
		90 * time.Second: "90secs", time.Minute: "1mins", 90300 * time.Millisecond: "1.505mins", 14 * 24 * time.Hour: "2weeks",
	} {
		assert.Equal(t, want, formatDuration(d))
	}
}

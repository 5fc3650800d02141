package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2026-03-01", "2026-03-01 14:00", "36h", "7d"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		start, err := parseMoment("--since", text, now, 0)
		if err != nil {
			require.ErrorContains(t, err, "--since")
			return
		}
		end, err := parseMoment("--until", text, now, 1)
		require.NoError(t, err)
		require.False(t, end.Before(start))
	})
}

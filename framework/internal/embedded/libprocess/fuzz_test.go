package libprocess

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParsePID(f *testing.F) {
	for _, seed := range []string{"slave(1)@127.0.0.1:5051", "a@[::1%z]:1", "a\r\nb@127.0.0.1:1", "@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if pid, err := ParsePID(text); err == nil {
			again, err := ParsePID(pid.String())
			require.NoError(t, err)
			require.Equal(t, pid, again)
			require.NotRegexp(t, `[\s/]`, pid.Name, "it goes into a request's first line")
		}
	})
}

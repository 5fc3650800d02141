package mesoshost

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMounts(f *testing.F) {
	f.Add("cgroup /sys/fs/cgroup/cpu cgroup rw,cpu 0 0\ncgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n")
	f.Fuzz(func(t *testing.T, text string) {
		once := parseMounts(text)
		require.Contains(t, text, once.V2)
		require.Equal(t, once, parseMounts(text+"\n"+text))
	})
}

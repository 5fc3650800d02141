package machine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOnlyLinuxPasses(t *testing.T) {
	require.NoError(t, Check())
	assert.ErrorContains(t, check("darwin"), "needs Linux, and this is darwin; name a Mesos cluster with --master")
}

func TestMemoryIsInBytes(t *testing.T) {
	var system unix.Sysinfo_t
	require.NoError(t, unix.Sysinfo(&system))
	memory, err := Memory()
	require.NoError(t, err)
	// A container may be shown less than the kernel has.
	assert.LessOrEqual(t, memory, system.Totalram*uint64(system.Unit))
	assert.Greater(t, memory, uint64(256<<20))
}

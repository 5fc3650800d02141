package follow

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOnlyAClosedOutputCountsAsABrokenPipe(t *testing.T) {
	signals, stop := NotifyOfEnd()
	defer stop()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	assert.False(t, outputClosed(), "another pipe is closed")

	stderr, err := unix.Dup(unix.Stderr)
	require.NoError(t, err)
	require.NoError(t, unix.Dup2(int(writer.Fd()), unix.Stderr))
	_, _ = unix.Write(unix.Stderr, []byte("nobody reads this"))
	received := <-signals
	require.NoError(t, unix.Dup2(stderr, unix.Stderr))
	require.NoError(t, unix.Close(stderr))
	assert.Equal(t, syscall.SIGPIPE, received)
}

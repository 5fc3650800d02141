package tunnel_test

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// wire passes data on until it is cut, and then swallows it.
type wire struct {
	io.Writer
	cut *atomic.Bool
}

func (w wire) Write(p []byte) (int, error) {
	if w.cut.Load() {
		return len(p), nil
	}
	return w.Writer.Write(p)
}

func TestAnIdleTunnelLastsAndASilentOneEndsAtBothEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user, fromUser := net.Pipe()
		task, fromTask := net.Pipe()
		var cut atomic.Bool
		go io.Copy(wire{fromTask, &cut}, fromUser) //nolint:errcheck // it ends with the pipe
		go io.Copy(wire{fromUser, &cut}, fromTask) //nolint:errcheck // likewise
		served := make(chan struct{})
		go func() {
			defer close(served)
			channels, err := tunnel.Accept(task)
			assert.NoError(t, err)
			for asked := range channels {
				assert.NoError(t, asked.Reject(ssh.Prohibited, "still here"))
			}
		}()
		client, err := tunnel.NewClient(user)
		require.NoError(t, err)

		time.Sleep(time.Hour)
		_, err = client.Dial(80)
		assert.EqualError(t, err, "still here")

		cut.Store(true)
		_, err = client.Dial(80)
		assert.ErrorIs(t, err, tunnel.ErrLost)
		assert.ErrorContains(t, err, "nothing has come through the connection for 1m0s")
		<-served
	})
}

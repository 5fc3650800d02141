package relay_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	pb "github.com/tfmesos/tfmesos/proto"
)

func running() *job.Attempt { return &job.Attempt{ID: "task", Host: "gpu-1", State: job.TaskRunning} }

func address(string) (string, error) { return "server:7", nil }

func TestATokenOutlastsALostMessageAndIsGoodOnce(t *testing.T) {
	var server *httptest.Server
	dial := func(token string) (*websocket.Conn, error) {
		socket, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}) //nolint:bodyclose // Dial does
		return socket, err
	}
	lost := false
	r := &relay.Relay{AddressFor: address, Ask: func(ctx context.Context, _ msg.TaskRef, asked *pb.Tunnel) error {
		_, err := dial("guess")
		assert.ErrorContains(t, err, "404")
		if lost = !lost; lost {
			return nil
		}
		socket, err := dial(asked.Token)
		require.NoError(t, err)
		socket.CloseRead(t.Context())
		_, err = dial(asked.Token)
		assert.ErrorContains(t, err, "404")
		return socket.Write(ctx, websocket.MessageBinary, []byte("here"))
	}}
	server = httptest.NewServer(r)
	defer server.Close()

	conn, err := r.Open(t.Context(), running)
	require.NoError(t, err)
	said, err := io.ReadAll(io.LimitReader(conn, 4))
	require.NoError(t, err)
	assert.Equal(t, "here", string(said))
}

func TestATaskThatDoesNotAnswerOrHasTooManyTunnels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		r := &relay.Relay{AddressFor: address, Ask: func(context.Context, msg.TaskRef, *pb.Tunnel) error { return failure }}
		ctx, hangUp := context.WithCancel(t.Context())
		for range 32 {
			_, err := r.Open(ctx, running)
			require.ErrorIs(t, err, refusal.Offline)
			require.ErrorContains(t, err, "--advertise address, server:7")
		}
		_, err := r.Open(ctx, running)
		assert.ErrorContains(t, err, "32 sessions")

		hangUp()
		synctest.Wait()
		failure = errors.New("no master")
		_, err = r.Open(t.Context(), running)
		assert.ErrorContains(t, err, "no master")

		attempt := running()
		_, err = r.Open(t.Context(), func() *job.Attempt {
			defer func() { attempt = &job.Attempt{State: job.TaskLost} }()
			return attempt
		})
		assert.ErrorContains(t, err, "it is lost")
	})
}

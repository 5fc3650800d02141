package httpapi

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyConnectionsWithoutACredentialGiveWay(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config = (&Strangers{Most: 1}).Server(Credential{"ada", "right"}.Guard("realm", func(http.ResponseWriter, *http.Request) error { return nil }))
	server.Start()
	defer server.Close()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	ask := func(conn net.Conn, secret string) int {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.SetBasicAuth("ada", secret)
		require.NoError(t, request.Write(conn))
		answer, err := http.ReadResponse(bufio.NewReader(conn), request)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		return answer.StatusCode
	}

	trusted := dial()
	assert.Equal(t, http.StatusOK, ask(trusted, "right"))
	refused := dial()
	assert.Equal(t, http.StatusUnauthorized, ask(refused, "wrong"))
	assert.Equal(t, http.StatusOK, ask(dial(), "right"))
	_, err := refused.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, http.StatusOK, ask(trusted, "right"))
}

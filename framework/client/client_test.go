package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARequestIsSentAgainOnlyAfterAShortRetryAfter(t *testing.T) {
	for _, c := range []struct {
		retryAfter     string
		refusals, sent int32
		status         int
	}{{"0", 2, 3, 200}, {"0", 99, 10, 429}, {"6", 99, 1, 429}, {"", 99, 1, 429}} {
		var sent atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, "job", string(body))
			if sent.Add(1) <= c.refusals {
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}))
		defer server.Close()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("job"))
		require.NoError(t, err)
		res, err := doWithRetries(server.Client(), req)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Equal(t, c.status, res.StatusCode)
		assert.Equal(t, c.sent, sent.Load())
	}
}

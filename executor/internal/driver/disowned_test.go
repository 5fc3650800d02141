package driver

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

func TestOnlyOneAgentThatStaysRecoveredDisownsAnExecutor(t *testing.T) {
	const recovering, restartsAt = 3 * probesPerWait, 3*probesPerWait + probesPerWait/2
	var probes atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/slave(1)/api/v1/executor", r.URL.Path)
		switch n := probes.Add(1); {
		case n <= recovering:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == restartsAt:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	defer agent.Close()

	fixture.Await(t, watchDisowned(t.Context(), PID{ID: "slave(1)", Addr: agent.Listener.Addr().String()}, 10*time.Millisecond), "the verdict")
	assert.EqualValues(t, restartsAt+probesPerWait, probes.Load())
}

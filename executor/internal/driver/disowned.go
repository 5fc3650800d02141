package driver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tfmesos/tfmesos/proto/wait"
)

// An agent that crashes before it has recorded a new container does not know it
// on its return, and tells it nothing. It reports the task as ended, and offers its GPUs.
const (
	// disownedAfter is above the longest --executor_reregistration_timeout, 15 s.
	disownedAfter = 20 * time.Second
	probesPerWait = 10
)

// watchDisowned returns a channel that is closed once a restarted agent has been up for so long without
// reconnecting to this executor. The caller ends ctx when the agent does reconnect. It polls over HTTP,
// because an agent answers a message that comes too early with a shutdown.
func watchDisowned(ctx context.Context, agent PID, after time.Duration) <-chan struct{} {
	disowned := make(chan struct{})
	next := func() bool { return wait.Sleep(ctx, after/probesPerWait) }
	go func() {
		for next() {
			if staysRecovered(ctx, agent, next) {
				close(disowned)
				return
			}
		}
	}()
	return disowned
}

// staysRecovered asks on one connection, so that every answer is of the same process. The
// executor API answers 503 until the agent has called its executors back, and then refuses a GET.
func staysRecovered(ctx context.Context, agent PID, next func() bool) bool {
	conn, err := net.DialTimeout("tcp", agent.Addr, dialTimeout)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	r := bufio.NewReader(conn)
	for range probesPerWait {
		_, _ = fmt.Fprintf(conn, "GET /%s/api/v1/executor HTTP/1.1\r\nHost: %s\r\n\r\n", agent.ID, agent.Addr) // the read meets the same error
		reply, err := http.ReadResponse(r, nil)
		if err != nil {
			return false
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
		if reply.StatusCode != http.StatusMethodNotAllowed || !next() {
			return false
		}
	}
	return true
}

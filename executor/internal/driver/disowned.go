package driver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// An agent that crashes before it has recorded a new container does not know it
// on its return, and tells it nothing. It reports the task as ended, and offers its GPUs.
const (
	// disownedAfter is above the longest --executor_reregistration_timeout, 15 s.
	disownedAfter = 20 * time.Second
	probesPerWait = 10
)

// watchDisowned returns what is closed once one agent process has been calling its executors back for
// so long. The caller ends ctx when it is called back. No message would do: one that comes too early is answered with a shutdown.
func watchDisowned(ctx context.Context, agent PID, after time.Duration) <-chan struct{} {
	disowned := make(chan struct{})
	go func() {
		tick := time.NewTicker(after / probesPerWait)
		defer tick.Stop()
		next := func() bool {
			select {
			case <-ctx.Done():
				return false
			case <-tick.C:
				return true
			}
		}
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

package mesos

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// Every status needs a call, and calls must keep their order. Waiting for each
// answer would bound the scheduler by the round trip, so a backlog is written in
// one go, as Mesos's own library does. net/http's client cannot do that.

// A backlog of pipelineFrom calls is worth a connection of its own, which takes at most pipelineUpTo.
const pipelineFrom, pipelineUpTo = 16, 1024

// batchBytes ends a batch early: until they are sent, launches take several times their size.
const batchBytes = 1 << 20

// pipeline sends the calls on a new connection, and returns how many were answered.
// That is fewer than all, with no error, if a proxy has said that it will read no more.
func (c *Client) pipeline(sub *subscription, batch []*api.Call) (answered int, err error) {
	request, err := c.newRequest(sub.ctx, sub.leader+schedulerPath, sub.streamID, nil)
	if err != nil {
		return 0, err
	}
	var head bytes.Buffer
	var requests net.Buffers
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", request.URL.RequestURI(), request.Host)
	_ = request.Header.Write(&head) // writes to a buffer never fail
	for _, call := range batch {
		body, err := call.With(calls.Framework(sub.frameworkID)).Marshal()
		if err != nil {
			return 0, err
		}
		requests = append(requests, head.Bytes(), fmt.Appendf(nil, "Content-Length: %d\r\n\r\n", len(body)), body)
	}

	conn, err := c.dial(sub.ctx, request)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(sub.ctx, func() { conn.Close() })()
	// A failed write shows as a missing answer. The write ends with the connection.
	go func() {
		buffered := bufio.NewWriterSize(conn, 32<<10)
		_, _ = requests.WriteTo(buffered)
		_ = buffered.Flush()
	}()

	answers := bufio.NewReader(conn)
	for closing := false; answered < len(batch) && !closing; answered++ {
		if closing, err = readAnswer(conn, answers); err != nil {
			return answered, fmt.Errorf("%s failed: %w", batch[answered].Type, c.explainAccess(request.URL.String(), err))
		}
	}
	return answered, nil
}

func (c *Client) dial(ctx context.Context, request *http.Request) (net.Conn, error) {
	port, dialer := request.URL.Port(), &net.Dialer{Timeout: dialTimeout}
	if port == "" {
		port = request.URL.Scheme
	}
	address := net.JoinHostPort(request.URL.Hostname(), port)
	if request.URL.Scheme == "https" {
		return (&tls.Dialer{NetDialer: dialer, Config: c.tls}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func readAnswer(conn net.Conn, answers *bufio.Reader) (closing bool, err error) {
	if answers.Buffered() == 0 {
		if err := conn.SetReadDeadline(time.Now().Add(callTimeout)); err != nil {
			return false, err
		}
	}
	res, err := http.ReadResponse(answers, nil)
	if err != nil {
		return false, err
	}
	if err := checkAnswer(res); err != nil {
		return false, err
	}
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	return res.Close, err
}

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

const (
	messagePrefix = "mesos.internal."
	dialTimeout   = 5 * time.Second
	// An executor queues a handful of messages in its life, so a full queue means a broken agent.
	linkQueue = 64
)

// A link is one TCP connection to the agent. It carries the executor's
// messages in order, and its end is the sign that the agent is gone.
type link struct {
	agent PID
	conn  net.Conn
	queue chan []byte

	// ctx ends when the link is closed, and its cause says why.
	ctx   context.Context
	close context.CancelCauseFunc
}

func dial(agent PID) (*link, error) {
	conn, err := net.DialTimeout("tcp", agent.Addr, dialTimeout)
	if err != nil {
		return nil, err
	}
	l := &link{agent: agent, conn: conn, queue: make(chan []byte, linkQueue)}
	l.ctx, l.close = context.WithCancelCause(context.Background())
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	go l.writeRequests()
	go l.readReplies()
	return l, nil
}

// send queues a message. It never blocks, so a frozen agent cannot delay a kill.
func (l *link) send(from PID, name string, body []byte) {
	request := fmt.Appendf(nil, "POST /%s/%s%s HTTP/1.1\r\n"+
		"Host: %s\r\n"+
		"Libprocess-From: %s\r\n"+
		"Connection: Keep-Alive\r\n"+
		"Content-Type: application/x-protobuf\r\n"+
		"Content-Length: %d\r\n\r\n",
		l.agent.ID, messagePrefix, name, l.agent.Addr, from, len(body))
	select {
	case l.queue <- append(request, body...):
	default:
		l.close(fmt.Errorf("it has left %d messages unread", linkQueue))
	}
}

func (l *link) writeRequests() {
	for {
		select {
		case request := <-l.queue:
			if _, err := l.conn.Write(request); err != nil {
				l.close(err)
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// readReplies ends the link when the agent closes it, or when what answers at
// the agent's address does not have its process.
func (l *link) readReplies() {
	r := bufio.NewReader(l.conn)
	for {
		reply, err := http.ReadResponse(r, nil)
		if err != nil {
			l.close(fmt.Errorf("the connection ended: %w", err))
			return
		}
		_, _ = io.Copy(io.Discard, reply.Body) // the next read meets the same error
		_ = reply.Body.Close()
		if reply.StatusCode == http.StatusNotFound {
			l.close(fmt.Errorf("it answered %s", reply.Status))
			return
		}
	}
}

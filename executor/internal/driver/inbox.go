package driver

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	maxHeaderBytes  = 16 << 10
	maxMessageBytes = 64 << 20
	// A connection has this long to show that it is the agent's. After that it
	// may idle for ever: the agent keeps it open to watch the executor.
	strangerTimeout = 30 * time.Second
	tlsHandshake    = 0x16 // the first byte of a ClientHello
	acceptRetry     = 100 * time.Millisecond
)

type message struct {
	name string // without messagePrefix
	body []byte
}

// An inbox receives the agent's messages, and nobody else's. The sender's
// header is easy to forge; the proof is the random process id in the path,
// which only the agent is told.
//
// It does without http.Server, which rejects the requests of libprocess
// versions that send no Host, and which drops pipelined requests once the
// sender has hung up, as libprocess does without waiting for a reply.
type inbox struct {
	self     PID
	agent    PID
	messages chan message
}

// listen opens an inbox on a free port of ip, until ctx ends.
func listen(ctx context.Context, ip net.IP, agent PID) (*inbox, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	in := &inbox{
		self:     PID{ID: "executor-" + rand.Text(), Addr: listener.Addr().String()},
		agent:    agent,
		messages: make(chan message, 16),
	}
	go func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(acceptRetry)
			default:
				go in.serve(ctx, conn)
			}
		}
	}()
	return in, nil
}

func (in *inbox) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	_ = conn.SetDeadline(time.Now().Add(strangerTimeout))
	limit := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	r := bufio.NewReader(limit)
	// An agent with TLS tries that first, and goes without only once the handshake has failed.
	if first, err := r.Peek(1); err != nil || first[0] == tlsHandshake {
		return
	}
	for {
		request, err := http.ReadRequest(r)
		if err != nil {
			return
		}
		name, ok := in.admit(request)
		if !ok {
			reply(conn, http.StatusNotFound)
			return
		}
		_ = conn.SetDeadline(time.Time{})
		limit.N = math.MaxInt64

		body, err := io.ReadAll(io.LimitReader(request.Body, maxMessageBytes+1))
		if err != nil || len(body) > maxMessageBytes {
			reply(conn, http.StatusBadRequest)
			return
		}
		// Queued before the reply, so that a sender which waits for each reply
		// keeps its order even across connections.
		select {
		case in.messages <- message{name: name, body: body}:
			reply(conn, http.StatusAccepted)
		case <-ctx.Done():
			return
		}
	}
}

// admit returns the name of the message, if the request is the agent's.
func (in *inbox) admit(request *http.Request) (name string, ok bool) {
	from := request.Header.Get("Libprocess-From")
	if from == "" {
		from = strings.TrimPrefix(request.UserAgent(), "libprocess/")
	}
	id, name, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	ok = request.Method == http.MethodPost &&
		from == in.agent.String() &&
		subtle.ConstantTimeCompare([]byte(id), []byte(in.self.ID)) == 1
	return strings.TrimPrefix(name, messagePrefix), ok
}

// reply ignores errors: more requests may be waiting from a sender that has hung up.
// A refusal is the last reply on its connection.
func reply(w io.Writer, status int) {
	connection := "close"
	if status == http.StatusAccepted {
		connection = "keep-alive"
	}
	_, _ = fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nConnection: %s\r\nContent-Length: 0\r\n\r\n", status, http.StatusText(status), connection)
}

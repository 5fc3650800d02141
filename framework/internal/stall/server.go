package stall

import (
	"io"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout, idleTimeout = 10 * time.Second, 2 * time.Minute
	bodyPiece                  = 32 << 10
)

// NewServer returns a server for a Listener, with deadlines for all that it reads.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ConnState: track,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength != 0 {
				control := http.NewResponseController(w)
				// This one is for a body that the handler leaves, and net/http then reads.
				_ = control.SetReadDeadline(time.Now().Add(Timeout)) // it fails only on a closed connection
				r = r.WithContext(r.Context())
				r.Body = &body{ReadCloser: r.Body, control: control}
			}
			handler.ServeHTTP(w, r)
		}),
	}
}

func track(c net.Conn, state http.ConnState) {
	if secure, ok := c.(interface{ NetConn() net.Conn }); ok {
		c = secure.NetConn()
	}
	if own, ok := c.(*conn); ok {
		own.listener.setWaiting(own, state == http.StateNew || state == http.StateIdle)
	}
}

// body gives each piece the Timeout, and counts only the time that is spent waiting for it.
type body struct {
	io.ReadCloser
	control *http.ResponseController
	read    int
	waited  time.Duration
	ended   bool
}

func (b *body) Read(p []byte) (int, error) {
	// At the body's end net/http lifts the deadline, and another would cancel the request.
	if b.ended {
		return b.ReadCloser.Read(p)
	}
	start := time.Now()
	_ = b.control.SetReadDeadline(start.Add(Timeout - b.waited)) // the read meets the same error
	n, err := b.ReadCloser.Read(p)
	b.read, b.waited, b.ended = b.read+n, b.waited+time.Since(start), err != nil
	if b.read >= bodyPiece {
		b.read, b.waited = 0, 0
	}
	return n, err
}

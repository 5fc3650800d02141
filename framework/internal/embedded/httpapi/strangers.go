package httpapi

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// introduction is how long a new connection is sure to have for its first request.
const introduction = time.Second

// Strangers bounds the connections on which no request has shown a credential. Any account
// on the machine can open them, and could otherwise use up the process's descriptors.
type Strangers struct {
	// Most is for all the servers together.
	Most int

	mu   sync.Mutex
	open []stranger // the oldest first
}

type stranger struct {
	conn  net.Conn
	since time.Time
}

type trustKey struct{}

// Server returns one whose connections are strangers until Trust. It has no timeouts: event streams and executors' connections are idle for long.
func (s *Strangers) Server(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			for !s.admit(conn) { // this holds up the next Accept
				time.Sleep(introduction / 100)
			}
			return context.WithValue(ctx, trustKey{}, sync.OnceFunc(func() { s.forget(conn) }))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				s.forget(conn)
			}
		},
	}
}

// Trust lets the request's connection stay for as long as it likes.
func Trust(r *http.Request) {
	if trust, ok := r.Context().Value(trustKey{}).(func()); ok {
		trust()
	}
}

// admit closes the oldest to make room, unless that has only just come.
func (s *Strangers) admit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) >= s.Most {
		if time.Since(s.open[0].since) < introduction {
			return false
		}
		_ = s.open[0].conn.Close() // its server finds that out
		s.open = s.open[1:]
	}
	s.open = append(s.open, stranger{conn, time.Now()})
	return true
}

func (s *Strangers) forget(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(other stranger) bool { return other.conn == conn })
}

// Package stall keeps HTTP clients that send or read nothing from holding a server's
// memory and descriptors. One that makes progress may take as long as it needs.
package stall

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// Timeout is how long a client may read none of an answer, or take to send the next 32 KiB of a body.
	Timeout = 30 * time.Second
	// A write that waits looks for progress this often.
	step = time.Second
	// While more than maxStalled connections read nothing, each has only crowdedTimeout.
	maxStalled, crowdedTimeout = 16, 2 * time.Second

	// A listener takes at most a quarter of the process's descriptors, since a request may need more of them.
	maxConnections, shareOfDescriptors = 8192, 4
)

var dropped atomic.Int64

// Dropped counts the connections that this process has closed because their client read nothing.
func Dropped() int64 { return dropped.Load() }

// Listener bounds its connections, and drops those that read nothing.
type Listener struct {
	net.Listener
	slots chan struct{}

	stalled atomic.Int64

	mu sync.Mutex
	// waiting has the connections that wait for a request, with the time since when.
	waiting map[*conn]time.Time
	closed  chan struct{}
	close   func() error
}

// Limit wraps a listener, below any TLS. At its limit, a new connection waits
// for another to end, or takes the place of an idle one of NewServer's.
func Limit(listener net.Listener) *Listener {
	most := uint64(maxConnections)
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) == nil {
		most = min(most, descriptors.Cur/shareOfDescriptors)
	}
	return limitTo(listener, int(most))
}

func limitTo(listener net.Listener, most int) *Listener {
	l := &Listener{Listener: listener, slots: make(chan struct{}, most), waiting: map[*conn]time.Time{}, closed: make(chan struct{})}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		return listener.Close()
	})
	return l
}

// Close implements net.Listener.
func (l *Listener) Close() error { return l.close() }

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for {
		if len(l.slots) == cap(l.slots) {
			l.closeIdlest()
		}
		select {
		case l.slots <- struct{}{}:
			return &conn{Conn: accepted, listener: l}, nil
		case <-l.closed:
			return nil, errors.Join(net.ErrClosed, accepted.Close())
		case <-time.After(step / 10):
		}
	}
}

// closeIdlest spares a connection that has only just come or been used, since its request may be on its way.
func (l *Listener) closeIdlest() {
	var idlest *conn
	l.mu.Lock()
	earliest := time.Now().Add(-step)
	for c, since := range l.waiting {
		if since.Before(earliest) {
			idlest, earliest = c, since
		}
	}
	l.mu.Unlock()
	if idlest != nil {
		_ = idlest.Close() // its server finds that out
	}
}

func (l *Listener) setWaiting(c *conn, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiting && !c.closed.Load() {
		l.waiting[c] = time.Now()
	} else {
		delete(l.waiting, c)
	}
}

type conn struct {
	net.Conn
	listener *Listener
	closed   atomic.Bool
	// deadline is the one that the connection's user has set for writes.
	deadline atomic.Pointer[time.Time]
}

func (c *conn) Close() error {
	if !c.closed.Swap(true) {
		c.listener.setWaiting(c, false)
		<-c.listener.slots
	}
	return c.Conn.Close()
}

// CloseWrite lets net/http get a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	if c.deadline.Store(&t); !t.IsZero() && time.Until(t) < step {
		return c.Conn.SetWriteDeadline(t) // for a write that is under way
	}
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Write tries again after each step, since the kernel wakes a writer only once much of its
// buffer is free. Counting steps, and not time, also forgives a suspension of this process.
func (c *conn) Write(p []byte) (written int, err error) {
	var waited time.Duration
	defer func() { c.setWaited(&waited, 0) }()
	for {
		if err := c.Conn.SetWriteDeadline(time.Now().Add(step)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(p[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if deadline := c.deadline.Load(); deadline != nil && !deadline.IsZero() && time.Now().After(*deadline) {
			c.discardUnsent()
			return written, err
		}
		if n > 0 {
			c.setWaited(&waited, 0)
		} else if c.setWaited(&waited, waited+step); waited >= Timeout || waited >= crowdedTimeout && c.listener.stalled.Load() > maxStalled {
			c.drop()
			return written, err
		}
	}
}

func (c *conn) setWaited(waited *time.Duration, to time.Duration) {
	switch {
	case *waited == 0 && to > 0:
		c.listener.stalled.Add(1)
	case *waited > 0 && to == 0:
		c.listener.stalled.Add(-1)
	}
	*waited = to
}

func (c *conn) drop() {
	dropped.Add(1)
	c.discardUnsent()
	_ = c.Close() // the write has its own error
}

// discardUnsent has Close free what the kernel holds for the client.
func (c *conn) discardUnsent() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // without it, the kernel gives up later
	}
}

// Package tunnel is what a user's client and a task's executor say to each other, through the server's relay.
//
// It is SSH's connection protocol, which gives each command and each forwarded connection its own back pressure
// and half-close. SSH authenticates nobody here: the server has checked both ends before it joins them.
package tunnel

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// Route is the WebSocket on the listener for agents that an executor dials, with its token as a bearer's.
const Route = "/tunnel"

// The types of channel. The data of the first is an Exec, and of the second a port in decimal.
const (
	ExecChannel = "exec"
	PortChannel = "port"
)

// The requests on an ExecChannel. Their data are a Terminal, a signal's name and an Exit. Only the executor sends the last.
const (
	ResizeRequest = "resize"
	SignalRequest = "signal"
	ExitRequest   = "exit"
)

// Each end speaks every heartbeat, which also keeps a proxy from closing an idle tunnel, and hangs up after the other's silence.
const heartbeat, silence = 15 * time.Second, time.Minute

// Accept is the executor's end of the handshake. Its channels are closed once the tunnel is.
func Accept(conn net.Conn) (<-chan ssh.NewChannel, error) {
	_, key, _ := ed25519.GenerateKey(nil) // neither can fail
	signer, _ := ssh.NewSignerFromKey(key)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	secured, channels, requests, err := ssh.NewServerConn(watch(conn), config)
	if err == nil {
		go keepAlive(secured, requests)
	}
	return channels, err
}

func keepAlive(conn ssh.Conn, requests <-chan *ssh.Request) {
	for beat := time.Tick(heartbeat); ; {
		select {
		case _, open := <-requests:
			if !open {
				return
			}
		case <-beat:
			_, _, _ = conn.SendRequest("keepalive", false, nil) // a failure closes requests
		}
	}
}

// watched is a connection that closes when nothing arrives, and remembers why it ended.
type watched struct {
	net.Conn
	timer *time.Timer
	cause atomic.Pointer[error]
}

func watch(conn net.Conn) *watched {
	w := &watched{Conn: conn}
	w.timer = time.AfterFunc(silence, func() {
		w.cause.CompareAndSwap(nil, new(fmt.Errorf("nothing has come through the connection for %v", silence)))
		_ = conn.Close()
	})
	return w
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if w.timer.Reset(silence); err != nil {
		w.timer.Stop()
		w.cause.CompareAndSwap(nil, new(err))
	}
	return n, err
}

func (w *watched) why(otherwise error) error { return *cmp.Or(w.cause.Load(), &otherwise) }

// Join copies both ways between a channel and a connection, passes each end of input on, and closes both when it is done.
func Join(channel ssh.Channel, requests <-chan *ssh.Request, conn *net.TCPConn) {
	defer conn.Close()
	defer channel.Close()
	sent, closed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(closed)
		ssh.DiscardRequests(requests)
	}()
	go func() {
		defer close(sent)
		if _, err := io.Copy(channel, conn); err != nil {
			_ = channel.Close()
		} else {
			_ = channel.CloseWrite()
		}
	}()
	if _, err := io.Copy(conn, channel); err != nil {
		return
	}
	_ = conn.CloseWrite()
	select {
	case <-sent:
	case <-closed:
	}
}

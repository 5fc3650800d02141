package target

import (
	"context"
	"net"
	"net/http"
)

// serveInProcess serves the API until stop is called. It takes no port, which other users of the machine could reach too.
func serveInProcess(handler http.Handler) (_ *http.Client, stop func() error) {
	listener := pipes{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// With no address, a request counts as this process's own.
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, nil)))
	})}
	go server.Serve(listener) //nolint:errcheck // it ends only with Close
	return &http.Client{Transport: &http.Transport{DialContext: listener.dial}}, server.Close
}

// pipes is a listener in memory.
type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.accepted <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error {
	close(p.closed)
	return nil
}

func (pipes) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

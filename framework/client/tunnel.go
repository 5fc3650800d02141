package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// Tunnel leads into a running task. It runs commands there, and connects to its ports.
type Tunnel = tunnel.Client

// Tunnel connects to an attempt's executor through the server. The tunnel lasts until it is closed, or ctx ends.
func (c *Client) Tunnel(ctx context.Context, attemptID string) (*Tunnel, error) {
	path, target, via := "/v1/tunnels/"+attemptID, *c.base, *c.HTTP
	target.Path, target.RawPath, target.RawQuery = strings.TrimRight(c.base.Path, "/")+path, "", ""
	via.CheckRedirect = func(next *http.Request, before []*http.Request) error { return c.checkRedirect(path, next, before) }
	options := &websocket.DialOptions{HTTPClient: &via, HTTPHeader: http.Header{}}
	if c.Token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+c.Token)
	}
	socket, res, err := websocket.Dial(ctx, target.String(), options) //nolint:bodyclose // Dial does
	if redirect, ok := errors.AsType[*redirectError](err); ok {
		return nil, redirect
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the server at %s: %w%s", c.URL(), failed.Err, connectFix(err))
	} else if err != nil && res != nil {
		return nil, c.refusal(res)
	} else if err != nil {
		return nil, err
	}
	return tunnel.NewClient(relayed{websocket.NetConn(ctx, socket, websocket.MessageBinary), c.URL()})
}

// relayed says in its errors why the server has hung up.
type relayed struct {
	net.Conn
	server string
}

func (r relayed) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		err = errors.New(closed.Reason)
	} else if err != nil {
		err = fmt.Errorf("the server at %s has stopped, or is out of reach", r.server)
	}
	return n, err
}

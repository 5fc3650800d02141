// Package docker speaks the few calls of Docker's Engine API that system tasks need.
//
// Paths carry no API version, so that both the oldest engines and those that
// have dropped old versions answer.
package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	defaultHost   = "unix:///var/run/docker.sock"
	maxErrorBytes = 64 << 10
)

// An Engine is the Docker daemon of this host.
type Engine struct {
	env    run.Env
	client *http.Client
}

// New returns the engine that an environment's DOCKER_HOST names. It does not connect yet.
func New(env run.Env) *Engine {
	e := &Engine{env: env}
	e.client = &http.Client{
		Transport:     &http.Transport{DialContext: e.dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return e
}

func (e *Engine) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	socket, ok := strings.CutPrefix(cmp.Or(e.env["DOCKER_HOST"], defaultHost), "unix://")
	if !ok {
		return nil, &UnreachableError{"DOCKER_HOST does not name a socket of this host; unset it, or set it to unix:// and the socket's path."}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		installed := e.env.LookTool("dockerd") != "" || e.env.LookTool("docker") != ""
		return nil, unreachable(socket, err, installed)
	}
	return conn, nil
}

// A ReplyError is a failure that the engine reports.
type ReplyError struct {
	// Status is the HTTP status, which is 200 if the failure came in the course of a pull.
	Status  int
	Message string
}

func (e *ReplyError) Error() string { return e.Message }

// call returns the body of a successful reply.
func (e *Engine) call(ctx context.Context, method string, target url.URL, header http.Header, content io.Reader) (io.ReadCloser, error) {
	target.Scheme, target.Host = "http", "docker"
	request, err := http.NewRequestWithContext(ctx, method, target.String(), content)
	if err != nil {
		return nil, err
	}
	request.Header = header
	reply, err := e.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the URL's host is made up
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes))
	var body struct{ Message string }
	_ = json.Unmarshal(text, &body) // old engines and proxies send plain text
	return nil, &ReplyError{reply.StatusCode, cmp.Or(body.Message, strings.TrimSpace(string(text)), reply.Status)}
}

func (e *Engine) get(ctx context.Context, path string) (io.ReadCloser, error) {
	return e.call(ctx, http.MethodGet, url.URL{Path: path}, http.Header{}, nil)
}

// Info is what an engine says of itself.
type Info struct {
	ServerVersion string
	Runtimes      map[string]struct{}
	Plugins       struct{ Volume []string }
	// CDISpecDirs is empty unless CDI is on.
	CDISpecDirs []string
}

// Info asks the engine about itself.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	var info Info
	body, err := e.get(ctx, "/info")
	if err != nil {
		return info, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&info); err != nil {
		return info, fmt.Errorf("its reply is unreadable: %w", err)
	}
	if info.ServerVersion == "" {
		return info, errors.New("its reply names no version")
	}
	return info, nil
}

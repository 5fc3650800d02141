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
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const maxErrorBytes = 64 << 10

// An Engine is the Docker daemon of this host.
type Engine struct {
	env    run.Env
	client *http.Client
}

// New returns the engine that Docker's client would use in an environment. It does not connect yet.
func New(env run.Env) *Engine {
	e := &Engine{env: env}
	e.client = &http.Client{
		Transport:     &http.Transport{DialContext: e.dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return e
}

func (e *Engine) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	at, err := findEndpoint(e.env)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", at.socket)
	if err != nil {
		installed := e.env.LookTool("dockerd") != "" || e.env.LookTool("docker") != ""
		return nil, unreachable(at, err, installed)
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

// call returns a successful reply.
func (e *Engine) call(ctx context.Context, method string, target url.URL, header http.Header, content io.Reader) (*http.Response, error) {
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
		return reply, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes))
	var body struct{ Message string }
	_ = json.Unmarshal(text, &body) // old engines and proxies send plain text
	return nil, &ReplyError{reply.StatusCode, cmp.Or(body.Message, strings.TrimSpace(string(text)), reply.Status)}
}

func (e *Engine) get(ctx context.Context, path string) (*http.Response, error) {
	return e.call(ctx, http.MethodGet, url.URL{Path: path}, http.Header{}, nil)
}

// A Version is numbers with dots between them, which any text may follow.
type Version string

// AtLeast compares its first two numbers. One that is missing counts as 0.
func (v Version) AtLeast(major, minor int) bool {
	var has [2]int
	_, _ = fmt.Sscanf(strings.TrimPrefix(string(v), "v"), "%d.%d", &has[0], &has[1])
	return slices.Compare(has[:], []int{major, minor}) >= 0
}

// Info is what an engine says of itself.
type Info struct {
	ServerVersion Version
	Runtimes      map[string]struct{}
	Plugins       struct{ Volume []string }
	// CDISpecDirs is empty unless CDI is on.
	CDISpecDirs []string
	// DiscoveredDevices means something only if ListsDevices is set, as from API 1.50.
	DiscoveredDevices []Device
	ListsDevices      bool `json:"-"`
}

// A Device is one that the engine can put in a container by name.
type Device struct{ Source, ID string }

// Info asks the engine about itself.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	var info Info
	reply, err := e.get(ctx, "/info")
	if err != nil {
		return info, err
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(&info); err != nil {
		return info, fmt.Errorf("its reply is unreadable: %w", err)
	}
	if info.ServerVersion == "" {
		return info, errors.New("its reply names no version")
	}
	// An empty list is left out.
	info.ListsDevices = info.DiscoveredDevices != nil || Version(reply.Header.Get("Api-Version")).AtLeast(1, 50)
	return info, nil
}

// Package mesos connects the scheduler to Mesos's v1 HTTP API. It follows the
// leading master, delivers its events, and sends the scheduler's calls. Each
// package below it does one part of that, or reads from agents.
//
// It has its own subscription loop, since mesos-go's forgets redirects, has no
// heartbeat watchdog, and acknowledges updates before they can be stored.
package mesos

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/decode"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/failure"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/leader"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/sandbox"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/taskinfo"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

const (
	minBackoff = 200 * time.Millisecond
	maxBackoff = 10 * time.Second
	// maxLogged is how many failures are remembered, so that each master's is logged once.
	maxLogged = 16
)

// UnreachableError says that no master would take a subscription.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// Client is a framework's connection to Mesos. It also reads sandboxes, and previews tasks.
type Client struct {
	sandbox.Reader
	*taskinfo.Builder
	config Config
	http   *transport.Client

	// last is the latest subscription, which may have ended.
	last     atomic.Pointer[subscription]
	tornDown atomic.Bool
}

// NewClient returns a client that is not yet connected.
func NewClient(config Config) *Client {
	http := transport.NewClient(config.Principal, config.Secret, config.TLS)
	return &Client{Reader: sandbox.Reader{Agents: http}, config: config, http: http, Builder: &taskinfo.Builder{
		User: config.User, SandboxGroup: config.SandboxGroup, GPUResource: config.GPUResource, Executor: config.Executor,
		UploadURL: config.UploadURL, UploadKey: config.UploadKey, Server: config.Server,
		AddressFor: config.AddressFor, RestoreToken: config.RestoreToken, CopyEvery: config.CopyEvery,
		Login: config.Login, SecretValue: config.SecretValue, Log: config.Log, Agents: http,
	}}
}

// Reconfigure replaces the principal's secret and the TLS settings, for new requests and connections. The subscription goes on.
func (c *Client) Reconfigure(secret string, security *tls.Config) {
	c.http.Reconfigure(secret, security)
}

// Explain returns the inquiry's status with the cause that its sandbox's
// stderr shows. Mesos itself says no more than "exited with status 125".
func (c *Client) Explain(ctx context.Context, inquiry msg.Inquiry) msg.Status {
	ctx, cancel := context.WithTimeout(ctx, transport.DialTimeout)
	defer cancel()
	var stderr []byte
	_, size, err := c.ReadFile(ctx, inquiry.Sandbox, "stderr", 0, 0)
	if err == nil {
		stderr, _, err = c.ReadFile(ctx, inquiry.Sandbox, "stderr", max(0, size-decode.MaxEvidence), decode.MaxEvidence)
	}
	status := failure.Diagnose(inquiry.Status, string(stderr), size > decode.MaxEvidence)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		status.Outcome.Reason += " (" + err.Error() + ")"
	}
	return status
}

// Run keeps a subscription open and delivers its events in order, until ctx
// ends or the masters refuse the framework. An empty id asks for a new one.
func (c *Client) Run(ctx context.Context, frameworkID string, deliver func(msg.Event)) error {
	defer c.http.CloseIdleConnections()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pass := func(event msg.Event) {
		if sampled, ok := event.(msg.Sampled); ok && sampled.OutputsChanged {
			c.config.OutputsChanged(sampled.TaskID)
		} else {
			deliver(c.markUnavailable(event))
		}
	}
	s := &session{
		Client: c, locator: c.config.locator(ctx), deliver: pass,
		frameworkID: frameworkID, hadID: frameworkID != "", backoff: minBackoff, lastSeen: time.Now(),
	}
	for {
		stale, err := s.tryMasters(ctx)
		limit := c.config.GiveUpAfter
		if !s.hadID {
			limit = c.config.GiveUpAtFirst
		}
		switch {
		case ctx.Err() != nil || c.tornDown.Load():
			return ctx.Err()
		case errors.As(err, new(transport.PermanentError)):
			return &UnreachableError{err}
		case limit > 0 && time.Since(s.lastSeen) >= limit:
			return &UnreachableError{fmt.Errorf("cannot reach the Mesos master at %s: %w; check --master or MESOS_MASTER",
				strings.Join(c.config.Masters, ", "), err)}
		}
		select {
		case <-ctx.Done():
		case <-stale:
		case <-time.After(s.backoff):
		}
		s.backoff = min(2*s.backoff, maxBackoff)
	}
}

// markUnavailable gives the agents of an event the reason, if there is one, for which they can take no task.
func (c *Client) markUnavailable(event msg.Event) msg.Event {
	if c.config.Unavailable == nil {
		return event
	}
	var agents []*placement.Agent
	switch event := event.(type) {
	case msg.Agents:
		agents = event.Agents
	case msg.Offers:
		for _, offer := range event.Offers {
			agents = append(agents, offer.Agent)
		}
	}
	if len(agents) > 0 {
		why := c.config.Unavailable()
		for _, agent := range agents {
			agent.Unavailable = cmp.Or(agent.Unavailable, why)
		}
	}
	return event
}

// session is what one Run keeps from subscription to subscription.
type session struct {
	*Client
	locator *leader.Locator
	deliver func(msg.Event)

	frameworkID string
	hadID       bool
	backoff     time.Duration
	lastSeen    time.Time
	// logged lists the failures that were logged since the last subscription.
	logged []string
	// evictedAt is when a subscription last ended for another one under the same Holder.
	evictedAt time.Time
}

// tryMasters tries each master until one has had a subscription, and returns the
// last failure, with a channel that is closed when the masters change.
func (s *session) tryMasters(ctx context.Context) (stale <-chan struct{}, err error) {
	found, err := s.locator.Locate(ctx)
	if err != nil {
		s.disconnected(ctx, s.config.Masters[0], err)
		return found.Stale, err
	}
	for _, master := range found.URLs {
		var sub *subscription
		if sub, err = s.subscribe(ctx, master, s.frameworkID); err == nil {
			master, err = sub.Master, s.follow(sub, found)
		}
		if errors.Is(err, decode.ErrFailedOver) {
			err = s.failedOver(ctx, master)
		}
		if errors.As(err, new(transport.PermanentError)) {
			return nil, fmt.Errorf("master %s: %w", master, err)
		}
		if errors.Is(err, decode.ErrRemoved) && s.frameworkID != "" && !s.tornDown.Load() {
			s.config.Log.Warnf("the master has removed framework %s and killed its tasks; subscribing as a new one", s.frameworkID)
			s.frameworkID, s.lastSeen, s.backoff = "", time.Now(), minBackoff
			s.deliver(msg.Disconnected{Why: err.Error()})
			s.deliver(msg.FrameworkRemoved{})
			break
		}
		if s.disconnected(ctx, master, err); sub != nil || ctx.Err() != nil {
			break
		}
	}
	return found.Stale, err
}

// follow delivers a subscription's events and sends its calls, until it breaks.
func (s *session) follow(sub *subscription, found leader.Candidates) error {
	s.frameworkID, s.hadID, s.logged = sub.FrameworkID, true, nil
	s.config.Log.Infof("subscribed to %s as framework %s", sub.Master, s.frameworkID)
	opened := time.Now()
	sub.deliver = s.deliver
	s.last.Store(sub)
	s.deliver(msg.Subscribed{FrameworkID: sub.FrameworkID})

	var workers sync.WaitGroup
	workers.Go(func() { s.watchElection(sub, found) })
	workers.Go(func() { s.watchAgents(sub, s.deliver) })
	workers.Go(func() { s.sendCalls(sub) })
	event, err := sub.read()
	for ; err == nil; event, err = sub.read() {
		if event != nil {
			s.deliver(event)
		}
	}
	sub.cancel(err)
	workers.Wait()
	if s.lastSeen = time.Now(); s.lastSeen.Sub(opened) > maxBackoff {
		s.backoff = minBackoff
	}
	return err
}

// watchElection ends the subscription when another master is elected. A leader that hangs, or whose host is gone, would not.
func (s *session) watchElection(sub *subscription, known leader.Candidates) {
	for {
		select {
		case <-sub.ctx.Done():
			return
		case <-known.Stale:
		}
		found, err := s.locator.Locate(sub.ctx)
		if err == nil && found.LeaderID != known.LeaderID && found.LeaderID != sub.masterID {
			sub.cancel(fmt.Errorf("%s has been elected in its place", found.URLs[0]))
			return
		}
		known = found
	}
}

func (s *session) disconnected(ctx context.Context, master string, err error) {
	if ctx.Err() != nil || s.tornDown.Load() || errors.As(err, new(transport.PermanentError)) {
		return
	}
	why := fmt.Sprintf("%s: %v", master, err)
	s.deliver(msg.Disconnected{Why: why})
	if s.hadID && !slices.Contains(s.logged, why) {
		s.config.Log.Warnf("no subscription to %s; trying again", why)
		s.logged = append(s.logged[max(0, len(s.logged)-maxLogged):], why)
	}
}

func (c *Client) frameworkInfo(id string) *mesos.FrameworkInfo {
	info := &mesos.FrameworkInfo{
		Name:            c.config.Name,
		User:            c.config.User,
		Roles:           c.config.Roles,
		Checkpoint:      new(true),
		FailoverTimeout: new(c.config.FailoverTimeout.Seconds()),
		Capabilities: []mesos.FrameworkInfo_Capability{
			{Type: mesos.FrameworkInfo_Capability_MULTI_ROLE},
			{Type: mesos.FrameworkInfo_Capability_GPU_RESOURCES},
			{Type: mesos.FrameworkInfo_Capability_PARTITION_AWARE},
		},
	}
	if id != "" {
		info.ID = &mesos.FrameworkID{Value: id}
	}
	if c.config.Holder != "" {
		info.Labels = &mesos.Labels{Labels: []mesos.Label{{Key: holderLabel, Value: &c.config.Holder}}}
	}
	if c.config.Principal != "" {
		info.Principal = &c.config.Principal
	}
	return info
}

// Package mesos connects the scheduler to Mesos's v1 HTTP API. It follows the
// leading master, turns Mesos's events into the scheduler's, and the
// scheduler's calls into Mesos's.
//
// It has its own subscription loop, since mesos-go's forgets redirects, has no
// heartbeat watchdog, and acknowledges updates before they can be stored.
package mesos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	minBackoff = 200 * time.Millisecond
	maxBackoff = 10 * time.Second
	// maxLogged is how many failures are remembered, so that each master's is logged once.
	maxLogged = 16
)

// Config describes the framework and its cluster.
type Config struct {
	// Masters and ZooKeeperDigest are as ReadMasters returns them.
	Masters           []string
	ZooKeeperDigest   string
	Principal, Secret string
	// TLS is for the masters and the agents; nil if it was not asked for.
	TLS *tls.Config

	// Holder tells this scheduler from any other that has its framework id; "" turns that check off.
	Holder string
	// TakeOver lets the first subscription take the id from one that Mesos lists as connected.
	TakeOver bool

	Name  string
	User  string
	Roles []string
	// FailoverTimeout is how long tasks outlive the scheduler.
	FailoverTimeout time.Duration
	// GiveUpAfter ends Run after so long without a subscription, and
	// GiveUpAtFirst does so if the framework has never had one. Zero means never.
	GiveUpAfter, GiveUpAtFirst time.Duration

	// GPUResource names the set resource that holds GPU ids, beside "gpus".
	GPUResource string
	// SandboxGroup is the gid of User, whose group owns each sandbox; "" if unknown.
	SandboxGroup string
	// Executor returns where an agent with these attributes fetches the executor, and its SHA-256 in hex.
	Executor func(attributes map[string]string) (url, digest string)
	// UploadURL returns where agents fetch an upload.
	UploadURL func(id string) string

	// Login returns the login for an image's registry, or nil if there is none.
	Login func(ctx context.Context, image string) (*tfmesospb.Login, error)
	// Secrets holds the values of the secrets that roles name.
	Secrets secret.Store

	Log logrus.FieldLogger
}

// UnreachableError says that no master would take a subscription.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// refusal is an answer from a master that trying again cannot change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

var errRemoved = errors.New("the master has removed the framework")

// Client is a framework's connection to Mesos.
type Client struct {
	config Config
	http   *http.Client
	tls    *tls.Config

	// last is the latest subscription, which may have ended.
	last     atomic.Pointer[subscription]
	tornDown atomic.Bool

	maintenance maintenance
}

// NewClient returns a client that is not yet connected.
func NewClient(config Config) *Client {
	security := withMesosCiphers(config.TLS)
	return &Client{config: config, http: newHTTPClient(security), tls: security}
}

// Run keeps a subscription open and delivers its events in order, until ctx
// ends or the masters refuse the framework. An empty id asks for a new one.
func (c *Client) Run(ctx context.Context, frameworkID string, deliver func(msg.Event)) error {
	defer c.http.CloseIdleConnections()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &session{
		Client: c, locator: newLocator(ctx, c.config), deliver: deliver,
		frameworkID: frameworkID, hadID: frameworkID != "", backoff: minBackoff, lastSeen: time.Now(),
	}
	for {
		stale, err := s.round(ctx)
		patience := c.config.GiveUpAfter
		if !s.hadID {
			patience = c.config.GiveUpAtFirst
		}
		switch {
		case ctx.Err() != nil || c.tornDown.Load():
			return ctx.Err()
		case errors.As(err, new(refusal)):
			return &UnreachableError{err}
		case patience > 0 && time.Since(s.lastSeen) >= patience:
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

// session is what one Run keeps from subscription to subscription.
type session struct {
	*Client
	locator locator
	deliver func(msg.Event)

	frameworkID string
	hadID       bool
	backoff     time.Duration
	lastSeen    time.Time
	// logged holds the failures that were logged since the last subscription.
	logged []string
	// evictedAt is when a subscription last ended for another one under the same Holder.
	evictedAt time.Time
}

// round tries each master until one has had a subscription, and returns the
// last failure, with what tells when the masters have changed.
func (s *session) round(ctx context.Context) (stale <-chan struct{}, err error) {
	found, err := s.locator.locate(ctx)
	if err != nil {
		s.disconnected(ctx, s.config.Masters[0], err)
		return found.stale, err
	}
	for _, master := range found.urls {
		var sub *subscription
		if sub, err = s.subscribe(ctx, master, s.frameworkID); err == nil {
			master, err = sub.leader, s.hold(sub, found)
		}
		if errors.Is(err, errFailedOver) {
			err = s.failedOver(ctx, master)
		}
		if errors.As(err, new(refusal)) {
			return nil, fmt.Errorf("master %s: %w", master, err)
		}
		if errors.Is(err, errRemoved) && s.frameworkID != "" && !s.tornDown.Load() {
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
	return found.stale, err
}

// hold returns when the subscription has ended.
func (s *session) hold(sub *subscription, found candidates) error {
	s.frameworkID, s.hadID, s.logged = sub.frameworkID, true, nil
	s.config.Log.Infof("subscribed to %s as framework %s", sub.leader, s.frameworkID)
	go s.watchElection(sub, found)
	opened := time.Now()
	err := s.follow(sub, s.deliver)
	if s.lastSeen = time.Now(); s.lastSeen.Sub(opened) > maxBackoff {
		s.backoff = minBackoff
	}
	return err
}

// watchElection ends the subscription when another master is elected. A leader that hangs, or whose host is gone, would not.
func (s *session) watchElection(sub *subscription, known candidates) {
	for {
		select {
		case <-sub.ctx.Done():
			return
		case <-known.stale:
		}
		found, err := s.locator.locate(sub.ctx)
		if err == nil && found.leaderID != known.leaderID && found.leaderID != sub.masterID {
			sub.cancel(fmt.Errorf("%s has been elected in its place", found.urls[0]))
			return
		}
		known = found
	}
}

func (s *session) disconnected(ctx context.Context, master string, err error) {
	if ctx.Err() != nil || s.tornDown.Load() || errors.As(err, new(refusal)) {
		return
	}
	why := fmt.Sprintf("%s: %v", master, err)
	s.deliver(msg.Disconnected{Why: why})
	if s.hadID && !slices.Contains(s.logged, why) {
		s.config.Log.Warnf("no subscription to %s; trying again", why)
		s.logged = append(s.logged[max(0, len(s.logged)-maxLogged):], why)
	}
}

// Send queues calls for the master and returns at once. Without a subscription
// they are dropped: the next one starts from reconciliation and fresh offers.
func (c *Client) Send(calls []msg.Call) {
	if sub := c.last.Load(); sub != nil && sub.ctx.Err() == nil && len(calls) > 0 {
		sub.outbox.put(calls)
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

// Package mesos connects the scheduler to Mesos's v1 HTTP API. It follows the
// leading master, turns Mesos's events into the scheduler's, and the
// scheduler's calls into Mesos's.
//
// It has its own subscription loop, since mesos-go's forgets redirects, has no
// heartbeat watchdog, and acknowledges updates before they can be stored.
package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	minBackoff = 200 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// Config describes the framework and its cluster.
type Config struct {
	// Masters are base URLs, as ParseMasters returns them.
	Masters           []string
	Principal, Secret string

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
	// ExecutorURL returns where an agent with these attributes fetches the executor.
	ExecutorURL func(attributes map[string]string) string
	// UploadURL returns where agents fetch an upload.
	UploadURL func(id string) string

	// Login returns the login for an image's registry, or nil if there is none.
	Login func(ctx context.Context, image string) (*tfmesospb.Login, error)

	Log logrus.FieldLogger
}

// UnreachableError says that no master would take a subscription.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// refusal is an answer from a master that trying again cannot change.
type refusal struct{ error }

var errRemoved = errors.New("the master has removed the framework")

// Client is a framework's connection to Mesos.
type Client struct {
	config Config
	http   *http.Client

	// last is the latest subscription, which may have ended.
	last     atomic.Pointer[subscription]
	tornDown atomic.Bool

	maintenance maintenance
}

// NewClient returns a client that is not yet connected.
func NewClient(config Config) *Client {
	return &Client{config: config, http: newHTTPClient()}
}

// Run keeps a subscription open and delivers its events in order, until ctx
// ends or the masters refuse the framework. An empty id asks for a new one.
func (c *Client) Run(ctx context.Context, frameworkID string, deliver func(scheduler.Event)) error {
	defer c.http.CloseIdleConnections()
	backoff, lastSeen, lastLogged := minBackoff, time.Now(), ""
	hadID := frameworkID != ""
	for try := 0; ; try++ {
		master := c.config.Masters[try%len(c.config.Masters)]
		sub, err := c.subscribe(ctx, master, frameworkID)
		if err == nil {
			frameworkID, hadID, lastLogged = sub.frameworkID, true, ""
			c.config.Log.Infof("subscribed to %s as framework %s", sub.leader, frameworkID)
			opened := time.Now()
			err = c.follow(sub, deliver)
			if lastSeen = time.Now(); lastSeen.Sub(opened) > maxBackoff {
				backoff = minBackoff
			}
		}

		patience := c.config.GiveUpAfter
		if !hadID {
			patience = c.config.GiveUpAtFirst
		}
		switch {
		case ctx.Err() != nil || c.tornDown.Load():
			return ctx.Err()
		case errors.As(err, new(refusal)):
			return &UnreachableError{fmt.Errorf("master %s: %w", master, err)}
		case errors.Is(err, errRemoved) && frameworkID != "":
			c.config.Log.Warnf("the master has removed framework %s and killed its tasks; subscribing as a new one", frameworkID)
			frameworkID, lastSeen = "", time.Now()
			deliver(scheduler.Disconnected{Why: err.Error()})
			deliver(scheduler.FrameworkRemoved{})
			continue
		case patience > 0 && time.Since(lastSeen) >= patience && try+1 >= len(c.config.Masters):
			return &UnreachableError{fmt.Errorf("cannot reach the Mesos master at %s: %w; check --master or MESOS_MASTER",
				strings.Join(c.config.Masters, ", "), err)}
		}

		why := fmt.Sprintf("%s: %v", master, err)
		deliver(scheduler.Disconnected{Why: why})
		if why != lastLogged && hadID {
			c.config.Log.Warnf("no subscription to %s; trying again", why)
			lastLogged = why
		}
		if (try+1)%len(c.config.Masters) == 0 {
			select {
			case <-ctx.Done():
			case <-time.After(backoff):
			}
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// Send queues calls for the master and returns at once. Without a subscription
// they are dropped: the next one starts from reconciliation and fresh offers.
func (c *Client) Send(calls []scheduler.Call) {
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
	if c.config.Principal != "" {
		info.Principal = &c.config.Principal
	}
	return info
}

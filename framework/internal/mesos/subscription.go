package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/decode"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/maintenance"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	maxRedirects = 5

	defaultHeartbeat = 15 * time.Second
	missedHeartbeats = 5
	listAgentsEvery  = 10 * time.Second
)

// subscription is one event stream from the leading master.
type subscription struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	transport.Stream
	masterID string
	decoder  decode.Decoder
	// silence is how long the stream may carry nothing before it counts as dead.
	silence time.Duration
	// backlog has at most one element: all the calls that wait. Send takes it out to add to it, under adding.
	backlog chan []msg.Call
	adding  sync.Mutex
	// unsent counts the calls that have yet to be encoded, and sent tells when that has fallen.
	unsent atomic.Int64
	sent   chan struct{}

	deliver    func(msg.Event)
	slowLogins slowLogins
}

// subscribe returns once the leader, found by following redirects, has said SUBSCRIBED.
func (c *Client) subscribe(ctx context.Context, master, frameworkID string) (*subscription, error) {
	sub := &subscription{Stream: transport.Stream{Client: c.http, Master: master}, silence: transport.CallTimeout}
	sub.backlog, sub.sent = make(chan []msg.Call, 1), make(chan struct{}, 1)
	sub.ctx, sub.cancel = context.WithCancelCause(ctx)
	event, err := c.open(sub, frameworkID)
	first, ok := event.(decode.Subscribed)
	if !ok {
		sub.cancel(nil)
		return nil, cmp.Or(err, errors.New("the stream did not begin with SUBSCRIBED"))
	}
	sub.FrameworkID, sub.masterID = first.FrameworkID, first.MasterID
	sub.silence = missedHeartbeats * cmp.Or(first.Heartbeat, defaultHeartbeat)
	return sub, nil
}

// open returns the stream's first event.
func (c *Client) open(sub *subscription, frameworkID string) (msg.Event, error) {
	for range maxRedirects {
		if err := c.checkHolder(sub.ctx, sub.Master, frameworkID); err != nil {
			return nil, err
		}
		switch err := sub.Open(sub.ctx, c.frameworkInfo(frameworkID)); {
		case err == nil:
			secure := strings.HasPrefix(sub.Master, transport.Scheme(true))
			sub.decoder = decode.Decoder{GPUResource: c.config.GPUResource, Secure: secure, Maintenance: maintenance.NewSchedule()}
			return sub.read()
		case !errors.Is(err, transport.ErrRedirected):
			return nil, err
		}
	}
	return nil, errors.New("the masters redirect to one another")
}

// read waits for one event, and decodes it.
func (sub *subscription) read() (msg.Event, error) {
	sub.awaitSender()
	watchdog := time.AfterFunc(sub.silence, func() { sub.cancel(fmt.Errorf("no heartbeat for %s", sub.silence)) })
	defer watchdog.Stop()

	switch data, err := sub.Next(); {
	case errors.Is(err, transport.ErrTooLarge): // the next subscription would get the same
		return nil, transport.PermanentError{Err: fmt.Errorf("cannot read an event: %w; give a --role that is offered fewer agents", err)}
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, cmp.Or(context.Cause(sub.ctx), errors.New("the master closed the connection"))
	case err != nil:
		return nil, cmp.Or(context.Cause(sub.ctx), err)
	default:
		return sub.decoder.Event(data)
	}
}

// watchAgents reports the agents' totals, which offers do not show. Where the
// operator API is closed to the framework, the scheduler makes do with offers.
func (c *Client) watchAgents(sub *subscription, deliver func(msg.Event)) {
	warned := false
	for {
		var list msg.Agents
		err := c.http.Ask(sub.ctx, sub.Master, &master.Call{Type: master.Call_GET_AGENTS}, func(data []byte) (err error) {
			list, err = sub.decoder.Agents(data)
			return err
		})
		if sub.ctx.Err() != nil { // which is no refusal
			return
		} else if err != nil {
			logf := c.config.Log.Debugf
			if !warned && (transport.StatusCode(err) == http.StatusUnauthorized || errors.Is(err, transport.ErrTooLarge)) {
				logf, warned = c.config.Log.Warnf, true
			}
			logf("cannot list the agents, so only offers tell of them: %v", err)
			list = msg.Agents{Refused: true}
		}
		deliver(list)
		select {
		case <-sub.ctx.Done():
			return
		case <-time.After(listAgentsEvery):
		}
		// By now reconciliation has told which tasks there are. Mesos's /maintenance/status then shows which agents this framework has left.
		if ids := sub.decoder.Maintenance.Vacated(); len(ids) > 0 {
			if err := sub.Send(sub.ctx, calls.AcceptInverseOffers(ids...)); err != nil {
				sub.cancel(err)
			}
		}
	}
}

// Mesos gives a framework id to whichever scheduler subscribed last. Two that
// both reconnect would take it from each other for ever, and each would kill
// the other's tasks as unknown. So a scheduler names itself in a label, and
// looks who has the id before it subscribes.
const (
	holderLabel = "tfmesos-scheduler"
	unnamed     = "of unknown name"
	// evictionsApart is how seldom a scheduler may be evicted under its own name, and come back.
	evictionsApart = 10 * time.Minute
)

// ErrSuperseded says that another scheduler has taken the framework id from this one.
var ErrSuperseded = errors.New("another scheduler has subscribed with this framework's id")

// holder returns the scheduler that last subscribed under the id, or "" if the master does not tell.
func (c *Client) holder(ctx context.Context, masterURL, frameworkID string) (name string, connected bool, err error) {
	var reply master.Response
	if err := c.http.Ask(ctx, masterURL, &master.Call{Type: master.Call_GET_FRAMEWORKS}, reply.Unmarshal); err != nil {
		return "", false, err
	}
	for _, framework := range reply.GetGetFrameworks().GetFrameworks() {
		if info := framework.FrameworkInfo; info.GetID().GetValue() == frameworkID {
			for _, label := range info.GetLabels().GetLabels() {
				if label.Key == holderLabel {
					name = label.GetValue()
				}
			}
			return name, framework.Connected, nil
		}
	}
	return "", false, nil
}

// checkHolder refuses an id that another scheduler has. A master that will not tell is no obstacle.
func (c *Client) checkHolder(ctx context.Context, masterURL, frameworkID string) error {
	first := c.last.Load() == nil
	if frameworkID == "" || c.config.Holder == "" || first && c.config.TakeOver {
		return nil
	}
	holder, connected, err := c.holder(ctx, masterURL, frameworkID)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return err
	}
	switch {
	case !connected || holder == c.config.Holder:
		return nil
	case first:
		return transport.PermanentError{Err: fmt.Errorf("another scheduler (%s) is connected as framework %s, so this data folder is a copy of one in use; "+
			"stop that one, or if its host is down, start this one once with --take-over", cmp.Or(holder, unnamed), frameworkID)}
	}
	return superseded(holder)
}

// failedOver decides whether an eviction is final. It is not if a SUBSCRIBE of this scheduler's own has arrived late.
func (s *session) failedOver(ctx context.Context, masterURL string) error {
	holder, _, _ := s.holder(ctx, masterURL, s.frameworkID) // with no answer it is final
	if holder != "" && holder == s.config.Holder && time.Since(s.evictedAt) > evictionsApart {
		s.evictedAt = time.Now()
		return decode.ErrFailedOver
	}
	return superseded(holder)
}

func superseded(holder string) error {
	return transport.PermanentError{Err: fmt.Errorf("%w (%s); this one stops, and the tasks run on under that one", ErrSuperseded, cmp.Or(holder, unnamed))}
}

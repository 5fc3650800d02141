package mesos

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	schedulerPath  = "/api/v1/scheduler"
	streamIDHeader = "Mesos-Stream-Id"
	maxRedirects   = 5

	defaultHeartbeat = 15 * time.Second
	missedHeartbeats = 5
	listAgentsEvery  = 10 * time.Second
)

// subscription is one event stream from the leading master.
type subscription struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	leader, masterID, streamID, frameworkID string
	stream                                  *bufio.Reader
	// silence is how long the stream may carry nothing before it counts as dead.
	silence time.Duration
	outbox  *outbox
}

// subscribe returns once the leader, found by following redirects, has said SUBSCRIBED.
func (c *Client) subscribe(ctx context.Context, master, frameworkID string) (*subscription, error) {
	sub := &subscription{leader: master, silence: callTimeout, outbox: newOutbox()}
	sub.ctx, sub.cancel = context.WithCancelCause(ctx)
	err := c.open(sub, calls.Subscribe(c.frameworkInfo(frameworkID)))
	if err != nil {
		sub.cancel(err)
		return nil, err
	}

	event, _, err := c.next(sub)
	if err == nil && event.Subscribed == nil {
		err = fmt.Errorf("the stream began with %s", event.Type)
	}
	if err != nil {
		sub.cancel(err)
		return nil, err
	}
	sub.frameworkID = event.Subscribed.GetFrameworkID().GetValue()
	if info := event.Subscribed.MasterInfo; info != nil {
		sub.masterID = info.ID
	}
	heartbeat := time.Duration(event.Subscribed.GetHeartbeatIntervalSeconds() * float64(time.Second))
	sub.silence = missedHeartbeats * cmp.Or(heartbeat, defaultHeartbeat)
	return sub, nil
}

func (c *Client) open(sub *subscription, call *api.Call) error {
	for range maxRedirects {
		if err := c.checkHolder(sub.ctx, sub.leader, call.GetFrameworkID().GetValue()); err != nil {
			return err
		}
		res, err := c.post(sub.ctx, sub.leader+schedulerPath, "", call) //nolint:bodyclose // it ends with sub.ctx
		var answer *httpError
		errors.As(err, &answer)
		switch code := statusCode(err); {
		case code == http.StatusTemporaryRedirect:
			if sub.leader, err = redirectTarget(sub.leader, answer.location); err != nil {
				return err
			}
			continue
		case code == http.StatusUnauthorized || code == http.StatusForbidden:
			return refusal{err}
		case code == http.StatusBadRequest:
			return refusal{fmt.Errorf("%w; check that this is the address of a master, not of an agent", err)}
		case err != nil:
			return err
		}
		sub.stream, sub.streamID = bufio.NewReaderSize(res.Body, 16<<10), res.Header.Get(streamIDHeader)
		return nil
	}
	return errors.New("the masters redirect to one another")
}

// redirectTarget returns the leader's base URL. Mesos's Location has no scheme.
func redirectTarget(from, location string) (string, error) {
	base, err := url.Parse(from)
	if err != nil {
		return "", err
	}
	to, err := base.Parse(location)
	if err != nil {
		return "", fmt.Errorf("redirected to %q: %w", location, err)
	}
	if base.Scheme == "https" && to.Scheme != base.Scheme {
		return "", fmt.Errorf("redirected to %q, which is without TLS", location)
	}
	return to.Scheme + "://" + to.Host + strings.TrimSuffix(to.Path, schedulerPath), nil
}

// next reads one event, and returns its offers apart. An ERROR event, after which Mesos sends no more, becomes an error.
func (c *Client) next(sub *subscription) (event api.Event, offers msg.Offers, err error) {
	watchdog := time.AfterFunc(sub.silence, func() { sub.cancel(fmt.Errorf("no heartbeat for %s", sub.silence)) })
	defer watchdog.Stop()

	data, err := readRecord(sub.stream)
	if err == nil {
		offers, err = c.readOffers(data)
	}
	if len(offers.Offers) > 0 {
		event.Type = api.Event_OFFERS
	} else if err == nil {
		err = event.Unmarshal(data)
	}
	switch message := event.GetError().GetMessage(); {
	case errors.Is(err, errTooLarge): // the next subscription would get the same
		err = refusal{fmt.Errorf("cannot read an event: %w; if it has the offers of so many agents, give a --role that is offered fewer", err)}
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = cmp.Or(context.Cause(sub.ctx), errors.New("the master closed the connection"))
	case err != nil:
		err = cmp.Or(context.Cause(sub.ctx), err)
	case event.Type != api.Event_ERROR:
	case strings.Contains(message, "has been removed"):
		err = errRemoved
	case strings.Contains(message, "failed over"):
		err = errFailedOver
	default:
		err = refusal{fmt.Errorf("the framework was refused: %s; check --role, --user and --principal", message)}
	}
	return event, offers, err
}

// follow delivers a subscription's events and sends its calls, until it breaks.
func (c *Client) follow(sub *subscription, deliver func(msg.Event)) (err error) {
	var workers sync.WaitGroup
	c.maintenance.reset()
	c.last.Store(sub)
	defer func() {
		sub.cancel(err)
		workers.Wait()
	}()

	deliver(msg.Subscribed{FrameworkID: sub.frameworkID})
	workers.Go(func() { c.sendCalls(sub) })
	workers.Go(func() { c.watchAgents(sub, deliver) })
	for {
		event, offers, err := c.next(sub)
		if err != nil {
			return err
		}
		switch event.Type {
		case api.Event_RESCIND: // a launch that crosses one comes back as TASK_DROPPED
			deliver(msg.Rescind{OfferID: event.GetRescind().GetOfferID().Value})
		case api.Event_OFFERS:
			deliver(offers)
		case api.Event_UPDATE:
			status := readStatus(event.GetUpdate().GetStatus())
			c.maintenance.track(status.AgentID, status.TaskID, !status.State.Ended() && status.State != job.TaskQueued)
			deliver(status)
		case api.Event_INVERSE_OFFERS:
			c.maintenance.asked(event.GetInverseOffers().GetInverseOffers())
		case api.Event_RESCIND_INVERSE_OFFER:
			c.maintenance.rescinded(event.GetRescindInverseOffer().GetInverseOfferID())
		case api.Event_MESSAGE:
			deliver(readSamples(event.GetMessage()))
		case api.Event_FAILURE:
			if failure := event.GetFailure(); failure.GetExecutorID() == nil {
				deliver(msg.AgentRemoved{AgentID: failure.GetAgentID().GetValue()})
			}
		}
	}
}

// watchAgents reports the agents' totals, which offers do not show. Where the
// operator API is closed to the framework, the scheduler makes do with offers.
func (c *Client) watchAgents(sub *subscription, deliver func(msg.Event)) {
	warned := false
	for {
		var list msg.Agents
		err := c.ask(sub.ctx, sub.leader, &master.Call{Type: master.Call_GET_AGENTS}, func(data []byte) (err error) {
			list, err = c.readAgents(data)
			return err
		})
		if err != nil {
			logf := c.config.Log.Debugf
			if !warned && (statusCode(err) == http.StatusUnauthorized || errors.Is(err, errTooLarge)) {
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
		// By now reconciliation has told which tasks there are.
		c.acceptInverseOffers(sub)
	}
}

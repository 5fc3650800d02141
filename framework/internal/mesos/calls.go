package mesos

import (
	"context"
	"errors"
	"fmt"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/pool"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/taskinfo"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// A batch ends at so many calls or bytes. Until they are sent, launches take several times their size.
const maxBatchCalls, maxBatchBytes = 1024, 1 << 20

// maxUnsent is how many calls may wait before the next event does. Most events lead to more calls, so
// a scheduler that is quicker than its master would otherwise fill its memory with them.
const maxUnsent = 4 * maxBatchCalls

// Send queues calls for the master and returns at once, however slow that is. Without a
// subscription they are dropped: the next one starts from reconciliation and fresh offers.
func (c *Client) Send(calls []msg.Call) {
	sub := c.last.Load()
	if sub == nil || sub.ctx.Err() != nil || len(calls) == 0 {
		return
	}
	sub.adding.Lock()
	defer sub.adding.Unlock()
	var backlog []msg.Call
	select {
	case backlog = <-sub.backlog:
	default:
	}
	sub.unsent.Add(int64(len(calls)))
	sub.backlog <- append(backlog, calls...)
}

// awaitSender returns once few enough calls wait, or the subscription has ended.
func (sub *subscription) awaitSender() {
	for sub.unsent.Load() > maxUnsent && sub.ctx.Err() == nil {
		select {
		case <-sub.sent:
		case <-sub.ctx.Done():
		}
	}
}

// sendCalls sends in order. A failed call ends the subscription, since that is
// the one way to learn what became of it and to get its offer back.
func (c *Client) sendCalls(sub *subscription) {
	for {
		select {
		case <-sub.ctx.Done():
			return
		case backlog := <-sub.backlog:
			if err := c.send(sub, backlog); err != nil {
				sub.cancel(err)
				return
			}
		}
	}
}

// send encodes each batch while the one before is on its way.
func (c *Client) send(sub *subscription, backlog []msg.Call) error {
	previous := make(chan error, 1)
	for previous <- nil; len(backlog) > 0; {
		var batch []*api.Call
		for size := 0; len(backlog) > 0 && len(batch) < maxBatchCalls && size < maxBatchBytes; backlog = backlog[1:] {
			call, err := c.encode(sub, backlog[0])
			if err != nil {
				return err
			}
			size += call.Size()
			batch, backlog[0] = addCall(batch, call), nil // a large backlog is freed as it goes
			sub.unsent.Add(-1)
		}
		select {
		case sub.sent <- struct{}{}:
		default:
		}
		if err := <-previous; err != nil {
			return err
		}
		go func() { previous <- sub.Send(sub.ctx, batch...) }()
	}
	return <-previous
}

// addCall joins a decline to the one before it.
func addCall(batch []*api.Call, call *api.Call) []*api.Call {
	if len(batch) == 0 || call.Decline == nil {
		return append(batch, call)
	}
	last := batch[len(batch)-1].Decline
	if last == nil || last.Filters.GetRefuseSeconds() != call.Decline.Filters.GetRefuseSeconds() {
		return append(batch, call)
	}
	last.OfferIDs = append(last.OfferIDs, call.Decline.OfferIDs...)
	return batch
}

// Teardown removes the framework, which kills any tasks that it still has. Run
// must be running. An error says how to do it by hand: a master that restarts
// applies no failover timeout to a framework that never returns.
func (c *Client) Teardown(ctx context.Context) error {
	sub := c.last.Load()
	if sub == nil {
		return nil // there is no framework to remove
	}
	c.tornDown.Store(true)
	if err := sub.Send(ctx, &api.Call{Type: api.Call_TEARDOWN}); err != nil {
		return &UnreachableError{fmt.Errorf("could not remove the framework (%w), so its tasks may still be running. "+
			"When the master is back, run: curl -d frameworkId=%s %s/master/teardown", err, sub.FrameworkID, sub.Master)}
	}
	return nil
}

// AskForTunnel sends an executor the message, which may be lost. It passes the scheduler's calls, and its failure costs them nothing.
func (c *Client) AskForTunnel(ctx context.Context, task msg.TaskRef, tunnel *tfmesospb.Tunnel) error {
	sub := c.last.Load()
	if sub == nil || sub.ctx.Err() != nil {
		return errors.New("the server is not connected to the Mesos master")
	}
	data, err := proto.Marshal(&tfmesospb.Control{Tunnel: tunnel})
	if err != nil {
		return err
	}
	return sub.Send(ctx, calls.Message(task.AgentID, task.TaskID, data))
}

func (c *Client) encode(sub *subscription, call msg.Call) (*api.Call, error) {
	switch call := call.(type) {
	case msg.Accept:
		return c.encodeAccept(sub, call)
	case msg.Acknowledge:
		return calls.Acknowledge(call.AgentID, call.TaskID, call.UUID), nil
	case msg.Kill:
		return calls.Kill(call.TaskID, call.AgentID), nil
	case msg.Start:
		data, err := proto.Marshal(&tfmesospb.Control{Start: true})
		return calls.Message(call.AgentID, call.TaskID, data), err
	case msg.AskSnapshot:
		data, err := proto.Marshal(&tfmesospb.Control{Snapshot: &tfmesospb.SnapshotRequest{Take: call.Take, Stored: call.Stored}})
		return calls.Message(call.AgentID, call.TaskID, data), err
	case msg.Shutdown:
		return calls.Shutdown(call.TaskID, call.AgentID), nil
	case msg.Reconcile:
		tasks := make(map[string]string, len(call.Tasks))
		for _, task := range call.Tasks {
			tasks[task.TaskID] = task.AgentID
		}
		return calls.Reconcile(calls.ReconcileTasks(tasks)), nil
	case msg.Revive:
		return calls.Revive(), nil
	case msg.Suppress:
		return calls.Suppress(), nil
	}
	return nil, fmt.Errorf("unknown call %T", call)
}

func (c *Client) encodeAccept(sub *subscription, accept msg.Accept) (*api.Call, error) {
	id, refuse := mesos.OfferID{Value: accept.OfferID}, calls.RefuseSeconds(accept.Refuse)
	if len(accept.Launches) == 0 {
		return calls.Decline(id).With(refuse), nil
	}
	var offer mesos.Offer
	if encoded, ok := accept.Source.([]byte); !ok || offer.Unmarshal(encoded) != nil {
		return nil, fmt.Errorf("offer %s did not come from Mesos", accept.OfferID)
	}
	offered := pool.New(offer.Resources, c.config.GPUResource)
	tasks := make([]mesos.TaskInfo, 0, len(accept.Launches))
	for _, launch := range accept.Launches {
		builder := c.Builder
		if launch.System == msg.Pull {
			found := c.findLogin(sub, launch)
			if found == nil {
				continue
			}
			builder = new(*c.Builder)
			builder.Login = found.answer
		}
		sub.decoder.Maintenance.Track(launch.Agent.ID, launch.TaskID, true)
		for _, launch := range taskinfo.WithOpener(launch) {
			task, err := builder.Build(sub.ctx, launch, sub.FrameworkID, offered)
			if err != nil {
				return nil, fmt.Errorf("task %s: %w", launch.TaskID, err)
			}
			tasks = append(tasks, task)
		}
	}
	if len(tasks) == 0 {
		return calls.Decline(id).With(refuse), nil
	}
	return calls.Accept(calls.OfferOperations{calls.OpLaunch(tasks...)}.WithOffers(id)).With(refuse), nil
}

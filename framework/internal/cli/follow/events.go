package follow

import (
	"context"
	"errors"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// reconnectFor is how long a server may be away, as for an upgrade, before a follower gives up.
	reconnectFor = 15 * time.Minute
	retryPause   = 300 * time.Millisecond
)

// listen gives each event to handle, until that is done or fails. It outlasts a server that goes away for a while.
func (f *Follower) listen(ctx context.Context, request client.EventRequest, handle func(client.Event) (done bool, err error)) error {
	for event, err := range f.Client.Events(ctx, request) {
		if f.tryAgain(ctx, err) {
			continue
		} else if err != nil {
			return cmdutil.FromServer(err)
		}
		if done, err := handle(event); done || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// persist repeats a request for as long as the server is away.
func (f *Follower) persist(ctx context.Context, request func() error) error {
	for {
		if err := request(); !f.tryAgain(ctx, err) {
			return cmdutil.FromServer(err)
		}
		wait.Sleep(ctx, retryPause)
	}
}

// tryAgain takes the outcome of each request, and says when the server goes away and when it is back.
func (f *Follower) tryAgain(ctx context.Context, err error) bool {
	switch {
	case err == nil && f.awaySince.Swap(nil) != nil:
		f.Say("the server is back")
		return false
	case f.OwnFramework || !serverAway(err) || ctx.Err() != nil:
		return false
	}
	now := time.Now()
	if f.awaySince.CompareAndSwap(nil, &now) {
		f.Say("%v; trying again for %s", err, reconnectFor)
	}
	since := f.awaySince.Load()
	return since == nil || now.Sub(*since) <= reconnectFor
}

func serverAway(err error) bool {
	return client.ServerAway(err) && !errors.As(err, new(cmdutil.ExitError))
}

// AwaitOperation returns the operation once it is done, and shows each state of it to onProgress.
func AwaitOperation(ctx context.Context, c *client.Client, op client.Operation, onProgress func(client.Operation)) (client.Operation, error) {
	if onProgress(op); op.Done {
		return op, nil
	}
	// No operation outlasts its server, so there is no waiting for one that is away.
	for event, err := range c.Events(ctx, client.EventRequest{Operation: op.ID}) {
		if err != nil && ctx.Err() == nil {
			return op, cmdutil.FromServer(err)
		}
		if event.Kind == client.OperationEvent {
			op = event.Operation
			if onProgress(op); op.Done {
				return op, nil
			}
		}
	}
	return op, cmdutil.ErrInterrupted
}

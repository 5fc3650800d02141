package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"
)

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

var errFailedOver = errors.New("the framework has failed over")

// holder returns the scheduler that last subscribed under the id, or "" if the master does not tell.
func (c *Client) holder(ctx context.Context, leader, frameworkID string) (name string, connected bool, err error) {
	var reply master.Response
	if err := c.ask(ctx, leader, &master.Call{Type: master.Call_GET_FRAMEWORKS}, reply.Unmarshal); err != nil {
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
func (c *Client) checkHolder(ctx context.Context, leader, frameworkID string) error {
	first := c.last.Load() == nil
	if frameworkID == "" || c.config.Holder == "" || first && c.config.TakeOver {
		return nil
	}
	holder, connected, err := c.holder(ctx, leader, frameworkID)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return err
	}
	switch {
	case !connected || holder == c.config.Holder:
		return nil
	case first:
		return refusal{fmt.Errorf("another scheduler (%s) is connected as framework %s, so this data folder is a copy of one in use; "+
			"stop that one, or if its host is down, start this one once with --take-over", cmp.Or(holder, unnamed), frameworkID)}
	}
	return superseded(holder)
}

// failedOver decides whether an eviction is final. It is not if a SUBSCRIBE of this scheduler's own has arrived late.
func (s *session) failedOver(ctx context.Context, leader string) error {
	holder, _, _ := s.holder(ctx, leader, s.frameworkID) // with no answer it is final
	if holder != "" && holder == s.config.Holder && time.Since(s.evictedAt) > evictionsApart {
		s.evictedAt = time.Now()
		return errFailedOver
	}
	return superseded(holder)
}

func superseded(holder string) error {
	return refusal{fmt.Errorf("%w (%s); this one stops, and the tasks run on under that one", ErrSuperseded, cmp.Or(holder, unnamed))}
}

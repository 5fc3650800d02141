package feed

import (
	"cmp"
	"reflect"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// value is something that the scheduler knows and does not store. It is sent whole whenever it is found to have changed.
type value struct {
	kind client.EventKind
	// read returns it first, and then whatever else counts as a change of it.
	read func() ([]any, error)
	last []any
}

func (v *value) tell(send func(client.EventKind, any) error) error {
	now, err := v.read()
	if err != nil || reflect.DeepEqual(now, v.last) {
		return err
	}
	v.last = now
	return send(v.kind, now[0])
}

func gpus(c *control.Control) *value {
	return &value{kind: client.GPUsEvent, read: func() ([]any, error) {
		list, err := c.GPUs()
		return []any{list}, err
	}}
}

func operation(c *control.Control, id string) *value {
	return &value{kind: client.OperationEvent, read: func() ([]any, error) {
		op, err := c.Operation(id)
		return []any{op}, err
	}}
}

// summary is also sent when a job or an agent has changed and the counts have not, so that whoever shows a page of them can read it again.
func summary(c *control.Control) *value {
	const explained = 500
	return &value{kind: client.SummaryEvent, read: func() ([]any, error) {
		commits := c.Records.Snapshot(view.Selection{Runs: map[string][]string{}}).Cursor
		counts, agents, err := c.Summary()
		waiting, pageErr := c.JobPage(auth.Identity{}, client.JobFilter{State: client.Waiting, Limit: explained})
		return []any{counts, commits, agents, waiting}, cmp.Or(err, pageErr)
	}}
}

package transport

import (
	"cmp"
	"context"
	"net/http"

	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"
)

// AgentAccess reports whether the agent at base serves files with no credential. The error says why it serves none to this client.
func (c *Client) AgentAccess(ctx context.Context, base string) (open bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	// Each route has a flag of its own. An agent that lets the request in answers that it has no such file.
	const noFile = "/tfmesos-doctor"
	try := func(as *Client) (errs [2]error) {
		errs[0] = as.Ask(ctx, base, calls.ListFiles(noFile), func([]byte) error { return nil })
		body, err := as.Get(ctx, base+"/files/download?path="+noFile)
		if errs[1] = err; err == nil {
			errs[1] = body.Close()
		}
		for i, err := range errs {
			if StatusCode(err) == http.StatusNotFound {
				errs[i] = nil
			}
		}
		return errs
	}
	anonymous := &Client{}
	anonymous.access.Store(c.access.Load())
	stranger, own := try(anonymous), try(c)
	return stranger[0] == nil || stranger[1] == nil, cmp.Or(own[0], own[1])
}

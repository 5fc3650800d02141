package mesos

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// sandboxPath returns the agent's name for something in a sandbox.
func sandboxPath(sandbox msg.Sandbox, name string) string {
	return path.Join("/frameworks", sandbox.FrameworkID, "executors", sandbox.ExecutorID, "runs/latest", name)
}

// ReadFile returns up to length bytes of a sandbox's file, and the file's size.
// The error wraps fs.ErrNotExist if the file is not there yet, or no longer.
func (c *Client) ReadFile(ctx context.Context, sandbox msg.Sandbox, name string, offset, length int64) ([]byte, int64, error) {
	file := sandboxPath(sandbox, name)
	var data []byte
	for {
		// An agent returns at most 16 pages a call.
		var reply agent.Response
		at := offset + int64(len(data))
		err := c.ask(ctx, sandbox.AgentURL, calls.ReadFileWithLength(file, uint64(at), uint64(offset+length-at)), reply.Unmarshal)
		if statusCode(err) == http.StatusNotFound {
			err = fs.ErrNotExist
		}
		if err != nil {
			return nil, 0, fmt.Errorf("cannot read %s from the agent at %s: %w", name, sandbox.AgentURL, err)
		}
		chunk, size := reply.GetReadFile().GetData(), int64(reply.GetReadFile().GetSize_())
		data = append(data, chunk...)
		if len(chunk) == 0 || int64(len(data)) >= length || offset+int64(len(data)) >= size {
			return data, size, nil
		}
	}
}

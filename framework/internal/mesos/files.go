package mesos

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"syscall"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// Files returns a sandbox's files, which its agent serves.
func (c *Client) Files(sandbox msg.Sandbox) transfer.Sandbox { return files{c, sandbox} }

type files struct {
	client  *Client
	sandbox msg.Sandbox
}

func (f files) List(ctx context.Context, dir string) ([]transfer.Entry, error) {
	var reply agent.Response
	if err := f.client.ask(ctx, f.sandbox.AgentURL, calls.ListFiles(sandboxPath(f.sandbox, dir)), reply.Unmarshal); err != nil {
		return nil, fileError(fmt.Errorf("cannot list %s at the agent at %s: %w", dir, f.sandbox.AgentURL, err))
	}
	var entries []transfer.Entry
	for _, info := range reply.GetListFiles().GetFileInfos() {
		mode := fs.FileMode(info.GetMode()).Perm()
		switch info.GetMode() & syscall.S_IFMT {
		case syscall.S_IFREG:
		case syscall.S_IFDIR:
			mode |= fs.ModeDir
		default:
			mode |= fs.ModeIrregular
		}
		entries = append(entries, transfer.Entry{Name: path.Base(info.Path), Mode: mode, Modified: time.Unix(0, info.GetMtime().GetNanoseconds())})
	}
	return entries, nil
}

func (f files) Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error) {
	data, size, err := f.client.ReadFile(ctx, f.sandbox, name, offset, length)
	return data, size, fileError(err)
}

func fileError(err error) error {
	switch statusCode(err) {
	case http.StatusNotFound:
		return fs.ErrNotExist
	case http.StatusBadRequest:
		return transfer.ErrOutside
	}
	return err
}

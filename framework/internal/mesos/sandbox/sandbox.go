// Package sandbox reads a task's files and logs from its agent.
package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"syscall"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// Reader reads any task's sandbox.
type Reader struct{ Agents *transport.Client }

// sandboxPath returns the agent's name for something in a sandbox.
func sandboxPath(sandbox msg.Sandbox, name string) string {
	return path.Join("/frameworks", sandbox.FrameworkID, "executors", sandbox.ExecutorID, "runs/latest", name)
}

// ReadFile returns up to length bytes of a sandbox's file, and the file's size.
// The error wraps fs.ErrNotExist if the file is not there yet, or no longer, and fs.ErrInvalid if the agent will not read it.
func (r Reader) ReadFile(ctx context.Context, sandbox msg.Sandbox, name string, offset, length int64) ([]byte, int64, error) {
	file := sandboxPath(sandbox, name)
	var data []byte
	for {
		// An agent returns at most 16 pages a call.
		var reply agent.Response
		at := offset + int64(len(data))
		err := r.Agents.Ask(ctx, sandbox.AgentURL, calls.ReadFileWithLength(file, uint64(at), uint64(offset+length-at)), reply.Unmarshal)
		if err != nil {
			return nil, 0, fmt.Errorf("cannot read %s from the agent at %s: %w", name, sandbox.AgentURL, readError(err))
		}
		chunk, size := reply.GetReadFile().GetData(), int64(reply.GetReadFile().GetSize_())
		data = append(data, chunk...)
		if len(chunk) == 0 || int64(len(data)) >= length || offset+int64(len(data)) >= size {
			return data, size, nil
		}
	}
}

// Download returns the whole of a sandbox's file, as fast as the network allows. Its errors are those of ReadFile.
func (r Reader) Download(ctx context.Context, sandbox msg.Sandbox, name string) (io.ReadCloser, error) {
	body, err := r.Agents.Get(ctx, sandbox.AgentURL+"/files/download?path="+url.QueryEscape(sandboxPath(sandbox, name)))
	return body, readError(err)
}

func readError(err error) error {
	switch transport.StatusCode(err) {
	case http.StatusNotFound:
		return fs.ErrNotExist
	case http.StatusBadRequest, http.StatusInternalServerError: // the task has put something else there, or closed it
		return fmt.Errorf("%w: %w", fs.ErrInvalid, err)
	}
	return err
}

// Files returns a sandbox's files, which its agent serves.
func (r Reader) Files(sandbox msg.Sandbox) transfer.Sandbox { return files{r, sandbox} }

type files struct {
	reader  Reader
	sandbox msg.Sandbox
}

// Download implements transfer.Downloader.
func (f files) Download(ctx context.Context, name string) (io.ReadCloser, error) {
	body, err := f.reader.Download(ctx, f.sandbox, name)
	return body, fileError(err)
}

func (f files) List(ctx context.Context, dir string) ([]transfer.Entry, error) {
	var reply agent.Response
	if err := f.reader.Agents.Ask(ctx, f.sandbox.AgentURL, calls.ListFiles(sandboxPath(f.sandbox, dir)), reply.Unmarshal); err != nil {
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
		entries = append(entries, transfer.Entry{Name: path.Base(info.Path), Mode: mode, Size: int64(info.GetSize_()), Modified: time.Unix(0, info.GetMtime().GetNanoseconds())})
	}
	return entries, nil
}

func (f files) Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error) {
	data, size, err := f.reader.ReadFile(ctx, f.sandbox, name, offset, length)
	return data, size, fileError(err)
}

func fileError(err error) error {
	switch transport.StatusCode(err) {
	case http.StatusNotFound:
		return fs.ErrNotExist
	case http.StatusBadRequest:
		return transfer.ErrOutside
	}
	return err
}

const (
	pageSize = 64 << 10
	// ContainerizerProgress is a pattern for the lines that start a task's stderr when all is well.
	ContainerizerProgress = `(?:Preparing rootfs at '|Marked '/' as rslave|Changing root to /|Overwriting environment variable ')`
)

// preamble matches what Mesos writes to a sandbox's files on the way to a
// successful launch: its fetcher's progress and its launcher's.
var preamble = regexp.MustCompile(`\A(?:[IW]\d{4,8} [\d:.]+ +\d+ (?:fetcher|logging|launch)\.cpp:\d+\] .*\n|` + ContainerizerProgress + `.*\n)+`)

// ReadLog returns the next piece of a task's stdout or stderr, and the offset
// that follows it. Offset 0 is the first byte after Mesos's own preamble.
func (r Reader) ReadLog(ctx context.Context, sandbox msg.Sandbox, stream string, offset, length int64) ([]byte, int64, error) {
	r.awaitOutput(ctx, sandbox, stream)
	data, _, err := r.ReadFile(ctx, sandbox, stream, offset, length)
	next := offset + int64(len(data))
	if offset == 0 {
		if data = data[len(preamble.Find(data)):]; len(data) == 0 && next < length {
			next = 0 // the preamble of a staging task may go on
		}
	}
	return data, next, err
}

// awaitOutput lets what Docker is still relaying reach the file, since whoever has heard of a task's
// end reads its log for the last time. It gives up only where logs are rotated, or go somewhere else.
func (r Reader) awaitOutput(ctx context.Context, sandbox msg.Sandbox, stream string) {
	const timeout, pause = 2 * time.Second, 10 * time.Millisecond
	expected := sandbox.Expected.Stdout
	if stream == "stderr" {
		expected = sandbox.Expected.Stderr
	}
	for deadline := time.Now().Add(timeout); expected > 0 && time.Now().Before(deadline); time.Sleep(pause) {
		head, size, err := r.ReadFile(ctx, sandbox, stream, 0, pageSize)
		if err != nil || size-int64(len(preamble.Find(head))) >= expected {
			return
		}
	}
}

// TailOffset returns the offset from which ReadLog gives the last lines of a stream.
func (r Reader) TailOffset(ctx context.Context, sandbox msg.Sandbox, stream string, lines int) (int64, error) {
	r.awaitOutput(ctx, sandbox, stream)
	head, size, err := r.ReadFile(ctx, sandbox, stream, 0, pageSize)
	if err != nil || lines == 0 {
		return size, err
	}
	first := int64(len(preamble.Find(head)))
	// The last byte is left out: if it is a newline, it starts no line.
	for end := size - 1; end > first; end -= pageSize {
		start := max(first, end-pageSize)
		page, _, err := r.ReadFile(ctx, sandbox, stream, start, end-start)
		if err != nil {
			return 0, err
		}
		for at := bytes.LastIndexByte(page, '\n'); at >= 0; at = bytes.LastIndexByte(page[:at], '\n') {
			if lines--; lines == 0 {
				return start + int64(at) + 1, nil
			}
		}
	}
	return first, nil
}

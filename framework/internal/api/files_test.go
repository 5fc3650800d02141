package api_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// failing is a sandbox whose agent goes away between its two files.
type failing struct{}

func (failing) List(context.Context, string) ([]transfer.Entry, error) {
	return []transfer.Entry{{Name: "first"}, {Name: "second"}}, nil
}

func (failing) Read(_ context.Context, name string, _, _ int64) ([]byte, int64, error) {
	if name != "first" {
		return nil, 0, errors.New("the agent is away")
	}
	return make([]byte, 1<<16), 1 << 16, nil
}

func TestFilesAreForTheOwnerAndAdminsAndComeWholeOrFail(t *testing.T) {
	s := serveUsers(t, &api.Server{Files: func(msg.Sandbox) transfer.Sandbox { return failing{} }}, &job.Run{
		ID: "1", Spec: job.Spec{ID: "/a", Owner: "ada", Roles: []job.Role{{}}}, Result: &job.Result{State: job.Failed},
		Tasks: []*job.Task{{State: job.TaskFailed, Attempts: []*job.Attempt{{ID: "a.1", State: job.TaskFailed}}}},
	})
	s.expect(401, "nobody", "GET /v1/files/a.1?path=first", "")
	s.expect(403, "bob", "GET /v1/files/a.1?path=first", "")
	s.expect(403, "bob", "GET /v1/file-lists/a.1?path=first", "")
	s.expect(400, "ada", "GET /v1/files/a.1?path=../first", "")
	s.expect(502, "ada", "GET /v1/files/a.1?path=second", "")

	copyOf := func(user, path string) *transfer.Copy {
		s.client.Token = s.tokens[user]
		return &transfer.Copy{
			Path: path, OnProgress: func(transfer.Progress) {}, OnBreak: func(error) {},
			List: func(ctx context.Context, after string) (client.FileList, error) {
				return s.client.ListFiles(ctx, "a.1", path, after)
			},
			Archive: func(ctx context.Context, span client.Span) (io.ReadCloser, error) {
				return s.client.FilesIn(ctx, "a.1", span)
			},
		}
	}
	for _, user := range []string{"ada", "root"} {
		var file bytes.Buffer
		require.NoError(t, copyOf(user, "first").Print(t.Context(), &file))
		assert.Equal(t, 1<<16, file.Len())
	}
	_, err := copyOf("ada", ".").To(t.Context(), transfer.Destination{Path: t.TempDir()})
	assert.ErrorIs(t, err, transfer.ErrBroken)
}

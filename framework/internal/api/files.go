package api

import (
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/transfer"
)

// archiveStall is how long a client may read none of an archive, which as a whole may take hours.
const archiveStall = time.Minute

func (s *Server) getFiles(w http.ResponseWriter, r *http.Request) error {
	sandbox, err := s.Control.Sandbox(r.PathValue("task"))
	if err != nil {
		return err
	}

	name, body := r.URL.Query().Get("path"), &archiveBody{w: w}
	switch err := transfer.Pack(r.Context(), body, s.Files(sandbox), name); {
	case err == nil:
		return nil
	case body.begun:
		panic(http.ErrAbortHandler) // once the body has begun, only this tells a client that the archive is incomplete
	case errors.Is(err, fs.ErrNotExist):
		return failure(http.StatusNotFound, "the sandbox of task %s has no %q; give a path from the sandbox's top. "+
			"A sandbox is there from the task's start until its agent removes it", sandbox.ExecutorID, name)
	case errors.Is(err, transfer.ErrOutside), errors.Is(err, transfer.ErrSpecial):
		return failure(http.StatusBadRequest, "cannot copy %q: %v", name, err)
	default:
		return failure(http.StatusBadGateway, "%v", err)
	}
}

type archiveBody struct {
	w     http.ResponseWriter
	begun bool
}

func (b *archiveBody) Write(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		b.w.Header().Set("Content-Type", "application/x-tar")
	}
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(archiveStall)) // not every writer has one
	return b.w.Write(p)
}

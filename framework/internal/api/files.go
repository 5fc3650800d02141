package api

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

func (s *Server) getFiles(w http.ResponseWriter, r *http.Request) error {
	sandbox, err := s.Control.Sandbox(r.PathValue("task"))
	if err != nil {
		return err
	}

	name, body := r.URL.Query().Get("path"), &archiveBody{w: w}
	switch err := s.packFiles(r.Context(), body, sandbox, path.Clean(name)); {
	case err == nil:
		return nil
	case body.begun:
		panic(http.ErrAbortHandler) // once the body has begun, only this tells a client that the archive is incomplete
	case errors.Is(err, fs.ErrNotExist):
		hint := "A sandbox is there from the task's start until its agent removes it"
		if run := s.Control.Records.RunOfTask(sandbox.ExecutorID); run != nil {
			hint += ". What the task wrote to $TFMESOS_OUTPUT_DIR is in " + run.OutputDir
		}
		return failure(http.StatusNotFound, "the sandbox of task %s has no %q; give a path from the sandbox's top, or from the uploaded folder. %s",
			sandbox.ExecutorID, name, hint)
	case errors.Is(err, transfer.ErrOutside), errors.Is(err, transfer.ErrSpecial):
		return failure(http.StatusBadRequest, "cannot copy %q: %v", name, err)
	default:
		return failure(http.StatusBadGateway, "%v", err)
	}
}

// packFiles looks for a path in the sandbox, then in the uploaded folder, then in what has been kept of the working folder.
func (s *Server) packFiles(ctx context.Context, body *archiveBody, sandbox msg.Sandbox, name string) error {
	err := transfer.Pack(ctx, body, s.Files(sandbox), name)
	run := s.Control.Records.RunOfTask(sandbox.ExecutorID)
	if errors.Is(err, fs.ErrNotExist) && !body.begun && run != nil && run.Spec.Upload != "" && name != "." {
		err = transfer.Pack(ctx, body, s.Files(sandbox), path.Join(upload.Folder, name))
	}
	if err == nil || body.begun || run == nil || name == "." || errors.Is(err, transfer.ErrOutside) || errors.Is(err, transfer.ErrSpecial) {
		return err
	}

	// A later attempt's files take the place of an earlier one's.
	i := slices.IndexFunc(run.Tasks, func(task *job.Task) bool { return len(task.Attempts) > 0 && task.Last().ID == sandbox.ExecutorID })
	if i < 0 || run.Tasks[i].Last().KeptDir == "" {
		return err
	}
	output, openErr := transfer.OpenFolder(run.OutputDir)
	if openErr != nil { // it may be on the agent alone
		return err
	}
	defer output.Close()
	if run.Spec.Upload != "" {
		name = strings.TrimPrefix(name+"/", upload.Folder+"/")
	}
	if keptErr := transfer.Pack(ctx, body, output, path.Join(run.ResultsOf(run.Tasks[i]).WorkDir, name)); keptErr == nil || body.begun {
		return keptErr
	}
	return err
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
	return b.w.Write(p)
}

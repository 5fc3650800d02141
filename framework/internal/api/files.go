package api

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func (s *Server) getFiles(w http.ResponseWriter, r *http.Request) error {
	return s.withFiles(r, func(_ control.Results, tree *transfer.Tree) error { return sendArchive(w, r, tree) })
}

func (s *Server) listFiles(r *http.Request) (list client.FileList, err error) {
	err = s.withFiles(r, func(of control.Results, tree *transfer.Tree) (err error) {
		list, err = listTree(r, of, tree)
		return err
	})
	return list, err
}

// withFiles calls use with the path that a request names in a task's sandbox, or else in its run's output folder.
func (s *Server) withFiles(r *http.Request, use func(control.Results, *transfer.Tree) error) error {
	sandbox, err := s.Control.Sandbox(r.PathValue("task"))
	if err != nil {
		return err
	}
	name, run := path.Clean(r.URL.Query().Get("path")), s.Control.Records.RunOfTask(sandbox.ExecutorID)
	var results control.Results
	if run != nil {
		results = s.Control.ResultsOf(run)
	}

	var tree *transfer.Tree
	inSandbox := run == nil || sender(r).Owns(run.Spec.Owner) // it has more than results, such as the code and what was fetched
	if err = fs.ErrNotExist; inSandbox {
		tree, err = s.findInSandbox(r.Context(), sandbox, run, name)
	}
	if err != nil && run != nil && !results.Removed() && !errors.Is(err, transfer.ErrOutside) && !errors.Is(err, transfer.ErrSpecial) {
		if output, openErr := transfer.OpenFolder(run.OutputDir); openErr == nil {
			defer output.Close()
			if kept, keptErr := findInOutputs(r.Context(), output, run, sandbox.ExecutorID, name); !errors.Is(keptErr, fs.ErrNotExist) {
				tree, err = kept, keptErr
			}
		}
	}
	if err == nil {
		err = use(results, tree)
	}

	switch err = fileFailure(name, err); {
	case err == nil, errors.As(err, new(*client.Error)):
		return err
	case results.Removed():
		return failure(http.StatusGone, "the sandbox of task %s does not give %q, and %s", sandbox.ExecutorID, name, results.Removal())
	case errors.Is(err, fs.ErrNotExist) && !inSandbox:
		return failure(http.StatusNotFound, "the output folder of %s has no %q, and only its owner may read its sandbox; see tfmesos outputs %[1]s", run.Spec.ID, name)
	case errors.Is(err, fs.ErrNotExist):
		return failure(http.StatusNotFound, "the sandbox of task %s has no %q, and nor has its output folder; give a path from the top of either, "+
			"or from the uploaded folder. A sandbox is there from the task's start until its agent removes it. tfmesos outputs lists the output folder",
			sandbox.ExecutorID, name)
	}
	return failure(http.StatusBadGateway, "%v", err)
}

// findInSandbox looks from the sandbox's top, then in the uploaded folder, and then among any outputs that the server may not have yet.
func (s *Server) findInSandbox(ctx context.Context, sandbox msg.Sandbox, run *job.Run, name string) (tree *transfer.Tree, err error) {
	places := []string{""}
	if run != nil && run.Spec.Upload != "" {
		places = append(places, upload.Folder)
	}
	if run != nil && run.CopyOutputs && run.Result == nil {
		places = append(places, path.Join(tfmesospb.SandboxOutput, run.ResultsOf(run.TaskOf(sandbox.ExecutorID)).InstanceDir), tfmesospb.SandboxOutput)
	}
	for _, under := range slices.Compact(places) {
		if tree, err = transfer.InSandbox(ctx, s.Files(sandbox), sandbox.ExecutorID, under, name); !errors.Is(err, fs.ErrNotExist) || name == "." {
			break
		}
	}
	return tree, err
}

// findInOutputs looks in what has been kept of an attempt's working folder, then in its task's own output folder, and then in the run's.
func findInOutputs(ctx context.Context, output transfer.Folder, run *job.Run, attemptID, name string) (*transfer.Tree, error) {
	task := run.TaskOf(attemptID)
	places := run.ResultsOf(task)
	// A later attempt's files take the place of an earlier one's.
	if task.Last().ID != attemptID {
		return nil, fs.ErrNotExist
	} else if name == "." {
		return output.Find(ctx, "", name)
	}
	if task.Last().KeptDir != "" {
		inWorkDir := name
		if run.Spec.Upload != "" {
			inWorkDir = path.Clean(strings.TrimPrefix(name+"/", upload.Folder+"/"))
		}
		if tree, err := output.Find(ctx, places.WorkDir, inWorkDir); !errors.Is(err, fs.ErrNotExist) {
			return tree.As(name), err
		}
	}
	if tree, err := output.Find(ctx, places.InstanceDir, name); !errors.Is(err, fs.ErrNotExist) {
		return tree, err
	}
	return output.Find(ctx, "", name)
}

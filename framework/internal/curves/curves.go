// Package curves reads what runs have logged: as series of points, or as event files for TensorBoard.
package curves

import (
	"context"
	"path"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

// Sandboxes returns the files of the Mesos task with that id.
type Sandboxes func(taskID string) (transfer.Sandbox, error)

// inSandbox reports whether an attempt's sandbox has more than the server's copy of the output folder may have.
func inSandbox(run *job.Run, a *job.Attempt) bool {
	return run.CopyOutputs && (a.State == job.TaskRunning || a.Copying && a.ExitCode != nil)
}

// open lends use a run's output folder: that in an attempt's sandbox, or the server's if taskID is empty.
func (s Sandboxes) open(run *job.Run, taskID string, use func(scalars.Folder) error) error {
	if taskID != "" {
		sandbox, err := s(taskID)
		if err != nil {
			return err
		}
		return use(under{remote{sandbox}, pb.SandboxOutput})
	}
	folder, err := transfer.OpenFolder(run.OutputDir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return use(scalars.Local{Root: folder.Root})
}

type remote struct{ transfer.Sandbox }

func (r remote) List(ctx context.Context, dir string, found func(string, bool)) error {
	entries, err := r.Sandbox.List(ctx, dir)
	for _, entry := range entries {
		if entry.Mode.IsDir() || entry.Mode.IsRegular() {
			found(entry.Name, entry.Mode.IsDir())
		}
	}
	return err
}

// under is a folder within another.
type under struct {
	top scalars.Folder
	dir string
}

func (u under) List(ctx context.Context, dir string, found func(string, bool)) error {
	return u.top.List(ctx, path.Join(u.dir, dir), found)
}

func (u under) Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error) {
	return u.top.Read(ctx, path.Join(u.dir, name), offset, length)
}

package task

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/server"
	"github.com/tfmesos/tfmesos/executor/internal/snapshot"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// This file is for a task whose outputs the server copies from its sandbox.

// sandboxTimeout is how long two tasks that were launched together wait for each other.
const sandboxTimeout, sandboxPause = time.Minute, 20 * time.Millisecond

// A young task is copied more often: after firstLook, and then whenever its age has grown by half.
const firstLook = 5 * time.Second

// folderVariables name output folders.
var folderVariables = []string{"TFMESOS_OUTPUT_DIR", "TFMESOS_RUN_OUTPUT_DIR", "TFMESOS_INPUT_DIR", "TFMESOS_INPUT_DIRS"}

// copied is the zero value, but for requests, where the launch has no Copy.
type copied struct {
	// serverDir is the run's output folder on the server.
	serverDir string
	requests  chan *pb.SnapshotRequest
	folder    *snapshot.Folder
	watch     *snapshot.Watch
}

// ask may drop a request, which the server then repeats.
func (c *copied) ask(request *pb.SnapshotRequest) {
	if request == nil {
		return
	}
	select {
	case c.requests <- request:
	default:
	}
}

// openSandbox is a system task. Mesos gives a sandbox to the framework's user, and lets its group only read.
func (t *Task) openSandbox() *pb.Outcome {
	sandbox := filepath.Join(t.sandbox(), "../../..", t.launch.OpenSandbox, "runs/latest")
	if err := t.retry(sandboxTimeout, func() error { return os.Chmod(sandbox, 0o770|os.ModeSticky) }); err != nil {
		return cause.SandboxClosed.Because("The sandbox cannot be opened to its container's user (%v).", err)
	}
	return &pb.Outcome{}
}

func (t *Task) retry(limit time.Duration, try func() error) error {
	for until := time.Now().Add(limit); ; {
		if err := try(); err == nil || !time.Now().Before(until) || !wait.Sleep(t.term, sandboxPause) {
			return err
		}
	}
}

// fetchOutputs brings the task's earlier outputs and its inputs into the sandbox, and has the launch name those folders.
func (t *Task) fetchOutputs() *pb.Outcome {
	launch := t.launch
	if launch.Copy == nil {
		return nil
	}
	var patience time.Duration
	if launch.Copy.AwaitSandbox {
		patience = sandboxTimeout
	}
	err := t.retry(patience, func() error { return unix.Access(t.sandbox(), unix.W_OK|unix.X_OK) })
	sandbox, linkErr := filepath.EvalSymlinks(t.sandbox())
	if err := cmp.Or(err, linkErr); err != nil {
		return cmp.Or(t.stopOutcome(), cause.SandboxClosed.Because("The task's user (uid %d) may not write to its sandbox, where its outputs belong (%v); "+
			"check that the agent has mesos in --containerizers, and that the scheduler's --user has the same group there as on the scheduler's machine.", os.Getuid(), err))
	}

	id := run.ParseEnv(t.host.Environ)["MESOS_EXECUTOR_ID"]
	client, address := server.Client(launch.Server), "https://"+launch.Server.GetAddress()+pb.RestorePath+id
	var renames []string
	fetch := func(serverDir, dir, query string) *pb.Outcome {
		renames = append(renames, serverDir, dir)
		switch err := snapshot.Restore(t.term, client, address+query, launch.Copy.Token, dir); {
		case err == nil, t.term.Err() != nil:
			return t.stopOutcome()
		case errors.Is(err, snapshot.ErrGone):
			return cause.MissingPath.Because("The output folder %s is no longer on the server; run the job that made it again.", serverDir)
		case errors.Is(err, syscall.ENOSPC):
			return cause.DiskFull.Because("The agent's disk has no room for the output folder %s (%v); free some.", serverDir, err)
		case errors.As(err, new(*fs.PathError)):
			return cause.CannotStart.Because("The output folder %s cannot be put in the sandbox (%v).", serverDir, err)
		default:
			return cause.OutputsNotFetched.Because("The task cannot download the output folder %s from the scheduler at %s (%v); "+
				"check that the agent's containers can reach that address, or give another with --advertise.", serverDir, launch.Server.GetAddress(), err)
		}
	}
	t.copied.serverDir, launch.OutputDir = launch.OutputDir, filepath.Join(sandbox, pb.SandboxOutput)
	failure := fetch(t.copied.serverDir, launch.OutputDir, "")
	for i, input := range launch.Copy.Inputs {
		if input != "" && failure == nil {
			failure = fetch(input, filepath.Join(sandbox, pb.SandboxInputs, strconv.Itoa(i), filepath.Base(input)), "?input="+url.QueryEscape(input))
		}
	}
	for _, name := range folderVariables {
		if value, set := launch.Env[name]; set {
			launch.Env[name] = strings.NewReplacer(renames...).Replace(value)
		}
	}
	t.copied.folder = snapshot.New(sandbox, run.OpenForWriting)
	return failure
}

// offerSnapshots tells the server of changes, and answers its requests, until stop is called. It returns the ending to wait with.
func (t *Task) offerSnapshots(ending run.Ending) (_ run.Ending, stop func()) {
	c := &t.copied
	if c.folder == nil {
		return ending, func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.watch = c.folder.Watch(ctx)
	ending.Term, ending.Kill = c.watch.Before(ctx, ending.Term, ending.Kill)
	stopAnswering := wait.Background(ctx, func(ctx context.Context) {
		start, every := time.Now(), time.Duration(t.launch.Copy.Every)
		for look := time.After(min(every, firstLook)); ; {
			select {
			case <-look:
				if c.folder.Changed() {
					t.send(ctx, &pb.Samples{OutputsChanged: true})
				}
				look = time.After(min(every, max(firstLook, time.Since(start)/2)))
			case request := <-c.requests:
				c.folder.Answer(ctx, request)
			case <-ctx.Done():
				return
			}
		}
	})
	return ending, func() {
		cancel()
		stopAnswering()
	}
}

package task

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/upload"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const shell = "/bin/sh"

// driverTimeout is how long the driver may take to describe the GPUs, where the job gives no tfmesos.checkTimeout.
const driverTimeout = 5 * time.Minute

// resetProcess leaves the task's programs no state of the agent's process but its variables.
func (t *Task) resetProcess() {
	run.ResetInherited()
	if !t.launch.Container { // a container's limits are the job's, or its runtime's
		run.ResetLimits()
		_ = os.Chmod(t.sandbox(), 0o700) // Mesos opens it to the user's whole group; only its owner may close it
	}
}

// askDriver runs work that a hung GPU can block for ever. After a failure, the work may still be going on.
func (t *Task) askDriver(work func()) *pb.Outcome {
	limit := cmp.Or(time.Duration(t.launch.CheckTimeoutSeconds)*time.Second, driverTimeout)
	if wait.Within(t.term, limit, work) {
		return nil
	}
	return cmp.Or(t.stopOutcome(), cause.CheckTimeout.Because("The GPU driver did not answer within %v; look for a hung GPU in the agent's kernel log.", limit))
}

// numberGPUs grants tfmesos.visibleDevices, where that is safe.
func (t *Task) numberGPUs(allocation *gpu.Allocation) *pb.Outcome {
	if !t.launch.NumberGpus {
		return nil
	}
	var numbered bool
	failure := t.askDriver(func() { numbered = allocation.Number() })
	if failure == nil && !numbered {
		t.warn("CUDA_VISIBLE_DEVICES does not number the task's GPUs from 0: that is safe only for whole GPUs, in a container that has no others.")
	}
	return failure
}

// checkInputs fails a task that would otherwise find nothing of a dependency, and might succeed on that.
func checkInputs(dirs []string) *pb.Outcome {
	for _, dir := range dirs {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			return cause.MissingPath.Because("The output folder of a dependency, %s, does not exist on the agent; "+
				"run that job again, or share --output-root with the agents.", dir)
		}
	}
	return nil
}

// enterSandbox unpacks the upload, and moves to the working folder. It returns the folder that the task takes for its sandbox.
func (t *Task) enterSandbox(env run.Env) (sandbox string, remove func(), failure *pb.Outcome) {
	if sandbox, remove, failure = upload.Unpack(t.launch.Upload, t.sandbox()); failure != nil {
		return sandbox, remove, failure
	}
	for _, name := range t.launch.SandboxInputs {
		if entries, err := os.ReadDir(filepath.Join(t.sandbox(), name)); err == nil && len(entries) == 0 {
			return sandbox, remove, cause.MissingPath.Because(`The hostPath %q of a read-only volume is relative to the task's sandbox, where `+
				`no "fetch" or upload has put anything; give the full path of a folder on the agent.`, name)
		}
	}
	if sandbox != t.sandbox() {
		env["MESOS_SANDBOX"] = sandbox
	}
	if dir, _ := os.Getwd(); dir == "/" && t.launch.SandboxByDefault {
		_ = enterWorkDir(".", sandbox, env) // an image's own user may not be let in, and then stays
	}
	return sandbox, remove, enterWorkDir(t.launch.WorkDir, sandbox, env)
}

// enterWorkDir moves the executor, and so whatever it starts, to a folder in the sandbox.
func enterWorkDir(name, sandbox string, env run.Env) *pb.Outcome {
	if name == "" {
		return nil
	}
	dir := filepath.Join(sandbox, name)
	err := unix.Access(dir, unix.R_OK|unix.X_OK)
	if err == nil {
		err = unix.Chdir(dir)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return cause.NoWorkDir.Because(`The task's user (uid %d) may not read its working folder %s; add the group that owns the sandbox `+
			`with the Docker parameter "group-add", or set the job's "user".`, os.Getuid(), dir)
	case err != nil:
		return cause.NoWorkDir.Because(`The task cannot enter its working folder %s (%v); check that the agent has disk space `+
			`for the upload, and that no "fetch" or volume takes the folder's place.`, dir, err)
	}
	env["PWD"] = dir
	return nil
}

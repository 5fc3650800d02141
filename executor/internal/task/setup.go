package task

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

const shell = "/bin/sh"

// environment lays the job's variables over the executor's, and the GPUs' over both.
func environment(environ []string, launch *pb.Launch, allocation *gpu.Allocation) run.Env {
	env := run.ParseEnv(environ)
	delete(env, "MESOS_EXECUTOR_AUTHENTICATION_TOKEN")
	maps.Copy(env, launch.Env)
	maps.Copy(env, allocation.Env())
	env["PATH"] = cmp.Or(env["PATH"], run.DefaultPath)
	if dir := launch.DriverDir; dir != "" {
		env.AppendPath("PATH", filepath.Join(dir, "bin"))
		env.AppendPath("LD_LIBRARY_PATH", filepath.Join(dir, "lib"), filepath.Join(dir, "lib64"))
	}
	if sim := launch.Simulation; sim != nil && sim.DriverDir != launch.DriverDir { // as under Mesos's isolator
		env.AppendPath("PATH", filepath.Join(sim.DriverDir, "bin"))
	}
	return env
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

// prepareOutputDir creates the run's output folder, and fails if the task could not write there.
func prepareOutputDir(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

package task

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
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
	return env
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

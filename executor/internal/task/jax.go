package task

import (
	_ "embed"
	"os"
	"path/filepath"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

//go:embed python/jax_plugins.py
var jaxPlugins []byte

// introduceToJAX puts the package that describes a gang to JAX on PYTHONPATH, in the first of the folders that the task may write to.
// Slurm's or Open MPI's variables would do for JAX, but would mislead every other program that reads them.
func introduceToJAX(env run.Env, folders ...string) {
	if env["TFMESOS_DISTRIBUTED"] == "" || env["JAX_PROCESS_ID"] == "" {
		return
	}
	for _, folder := range folders {
		dir, err := os.MkdirTemp(folder, ".tfmesos-python-")
		if err == nil {
			err = os.Mkdir(filepath.Join(dir, "jax_plugins"), 0o755)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, "jax_plugins", "__init__.py"), jaxPlugins, 0o644)
		}
		if err == nil {
			env.AppendPath("PYTHONPATH", dir)
			return
		}
	}
}

package tfmesospb

// EmptyImage contains no program, and is made on an agent rather than pulled. A container of it
// shows whether the host can give a task a GPU, with nothing in it that could be the image's fault.
// No registry can have its name.
const EmptyImage = "tfmesos.invalid/empty:1"

// PackagedExecutors returns the places where a package or make install puts the executor.
func PackagedExecutors() []string {
	return []string{"/usr/bin/tfmesos-executor", "/usr/local/bin/tfmesos-executor"}
}

// InstallFolder is the folder in an agent's work_dir that contains a folder for each executor, named by its SHA-256.
const InstallFolder = "tfmesos"

// SimulatedRefusalVariable names, in the container of a task with simulated GPUs, a file that stands for
// NVIDIA's container hook. If it exists, the container fails to start with the file's words.
const SimulatedRefusalVariable = "TFMESOS_SIMULATED_REFUSAL"

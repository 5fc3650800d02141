package client

import "time"

// JobList is the answer of every /v1/jobs route.
type JobList struct {
	Jobs []Job `json:"jobs"`
	// Warnings, from a submission, name what the job file asks for and does not get.
	Warnings []string `json:"warnings,omitempty"`
}

// JobState is the state of a job.
type JobState string

// A job is Queued until one of its tasks has started, and ends in one of the last three states.
const (
	Queued    JobState = "queued"
	Running   JobState = "running"
	Succeeded JobState = "succeeded"
	Failed    JobState = "failed"
	Killed    JobState = "killed"
)

// Ended reports whether the state is final.
func (s JobState) Ended() bool { return s == Succeeded || s == Failed || s == Killed }

// Job is one run of a job: the latest, unless another was asked for.
type Job struct {
	ID    string   `json:"id"`
	State JobState `json:"state"`
	// Starting marks a queued job that has left the queue: a task of it has been launched, and has not listed its devices yet.
	Starting bool `json:"starting,omitempty"`
	// Unchanged, in the answer to a submission with replace or extend, or to a rollback, marks a job that was already as it was asked to be.
	Unchanged bool `json:"unchanged,omitempty"`
	// Added, in the answer to a retry or a submission with extend, counts the experiments that a sweep now runs for that.
	Added int `json:"added,omitempty"`
	// Reason says why the job waits, or why it did not succeed.
	Reason string `json:"reason"`
	Run    string `json:"run"`
	Owner  string `json:"owner,omitempty"`
	// Team and Shared are those of the job file.
	Team           string `json:"team,omitempty"`
	Shared         bool   `json:"shared,omitempty"`
	Priority       int    `json:"priority,omitempty"`
	TimeoutSeconds int    `json:"timeoutSeconds,omitempty"`
	// Deferred marks a job whose waiting tasks do not start until it is undeferred.
	Deferred    bool              `json:"deferred,omitempty"`
	OutputDir   string            `json:"outputDir"`
	Labels      map[string]string `json:"labels,omitempty"`
	SubmittedAt time.Time         `json:"submittedAt"`
	EndedAt     time.Time         `json:"endedAt,omitzero"`
	// Tasks are those of every experiment, in a sweep.
	Tasks        []Task   `json:"tasks"`
	Dependencies []string `json:"dependencies,omitempty"`
	// Inputs has the run of each dependency whose output the job reads.
	Inputs []Input `json:"inputs,omitempty"`
	// Stale, in the answer for one job or a group, lists the dependencies that have run again since the job was given their results, or are stale themselves.
	Stale []string `json:"stale,omitempty"`
	// Upload is the id of the code that was uploaded with the job, or with a sweep's newest experiment. Only those who may read its results see it.
	Upload string `json:"upload,omitempty"`
	Origin
	// FailedFirst names the member that made a gang fail, as ROLE:INDEX.
	FailedFirst string `json:"failedFirst,omitempty"`
	// Metrics are the latest values that its tasks have logged, and then those of metrics.json: numbers, or text.
	Metrics map[string]any `json:"metrics,omitempty"`
	// MetricRanges has the best values of each metric that has been a number.
	MetricRanges map[string]Range `json:"metricRanges,omitempty"`
	// Parameters names a sweep's parameters, in order. Those that have only one value are shown only to those who may read its results.
	Parameters  []string     `json:"parameters,omitempty"`
	Experiments []Experiment `json:"experiments,omitempty"`
	// Results is set if they will expire, or have been removed.
	Results Retention `json:"results,omitzero"`
	// Service is set for a job that stays up until it is killed.
	Service *Service `json:"service,omitempty"`
	// Warnings are those of the JobList that the job came in, from a method that returns one job.
	Warnings []string `json:"-"`
}

// Retention says what becomes of a run's results: its output folder, its logs and its upload.
type Retention struct {
	// ExpiresAt is when they are due to be removed. They stay while a live job reads them.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	RemovedAt time.Time `json:"removedAt,omitzero"`
	// RemovedWhy says who or what removed them.
	RemovedWhy string `json:"removedWhy,omitempty"`
}

// Input is the run of a dependency.
type Input struct {
	Job string `json:"job"`
	Run string `json:"run"`
	// Experiments is how many a sweep had then. Any that were added later are no part of the input.
	Experiments int `json:"experiments,omitempty"`
}

// Experiment is one run of a sweep: the latest, if it was retried.
type Experiment struct {
	Index        int               `json:"index"`
	State        JobState          `json:"state"`
	Starting     bool              `json:"starting,omitempty"`
	Reason       string            `json:"reason"`
	Run          string            `json:"run"`
	OutputDir    string            `json:"outputDir"`
	Params       map[string]string `json:"params"`
	Metrics      map[string]any    `json:"metrics"`
	MetricRanges map[string]Range  `json:"metricRanges,omitempty"`
	StartedAt    time.Time         `json:"startedAt,omitzero"`
	EndedAt      time.Time         `json:"endedAt,omitzero"`
	// Upload and Git are the code that it ran, as in Job.
	Upload string `json:"upload,omitempty"`
	Git    *Git   `json:"git,omitempty"`
}

// TaskState is the state of a task, or of one attempt at it.
type TaskState string

// The states of a task. More may be added.
const (
	TaskQueued      TaskState = "queued"
	TaskStaging     TaskState = "staging"
	TaskStarting    TaskState = "starting"
	TaskRunning     TaskState = "running"
	TaskUnreachable TaskState = "unreachable"
	TaskFinished    TaskState = "finished"
	TaskFailed      TaskState = "failed"
	TaskKilled      TaskState = "killed"
	TaskLost        TaskState = "lost"
)

// Ended reports whether the state is final.
func (s TaskState) Ended() bool {
	return s == TaskFinished || s == TaskFailed || s == TaskKilled || s == TaskLost
}

// Task is one instance of a role, shown as its current attempt. Until that is
// launched, it has no ID, host or GPUs.
type Task struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	// Experiment is the index of its experiment, in a sweep.
	Experiment *int `json:"experiment,omitempty"`
	// Outdated marks an instance of a service's earlier definition, which is being replaced.
	Outdated bool `json:"outdated,omitempty"`
	// Stopping marks a live instance that its service has told to stop. A proxy should send it no more requests.
	Stopping bool `json:"stopping,omitempty"`
	Attempt
	// Metrics are those that the task itself has reported.
	Metrics map[string]any `json:"metrics,omitempty"`
	// KeptDir has the files that its command made or changed in its working folder, if there are any.
	KeptDir string `json:"keptDir,omitempty"`
	// Earlier lists the attempts before the current one.
	Earlier []Attempt `json:"earlier,omitempty"`
	// DroppedAttempts counts those before Earlier, which are no longer kept.
	DroppedAttempts int `json:"droppedAttempts,omitempty"`
}

// Attempt is one launch of a task.
type Attempt struct {
	// ID is the Mesos task id.
	ID     string    `json:"id"`
	Number int       `json:"attempt"`
	Host   string    `json:"host"`
	State  TaskState `json:"state"`
	// ExitCode is nil unless the command ran and ended. A signal gives 128 plus its number.
	ExitCode *int   `json:"exitCode"`
	Signal   string `json:"signal,omitempty"`
	// Cause is a stable code for Reason, which is a sentence for people.
	Cause  string `json:"cause,omitempty"`
	Reason string `json:"reason"`
	// Message is the evidence for a failure: the end of stderr, or what Mesos said.
	Message   string   `json:"message"`
	GPUs      []string `json:"gpus"`
	Simulated bool     `json:"simulated"`
	Ports     []int    `json:"ports,omitempty"`
	// IP is the task's own address: its container's on a network of its own, and otherwise its agent's.
	IP string `json:"ip,omitempty"`
	// ImageDigest is the Digest of the Image that it ran, if that is known.
	ImageDigest string `json:"imageDigest,omitempty"`
	// Endpoints are the ports that the job declares, in its order. Ports lists only their numbers on the host.
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	// Healthy is the verdict of the job's health and readiness checks, or nil before the first. HealthReason says what fails.
	Healthy      *bool  `json:"healthy,omitempty"`
	HealthReason string `json:"healthReason,omitempty"`
	// Address is where the other members of its gang reach it.
	Address string `json:"address,omitempty"`
	// Report is nil until the devices are listed, and if the check is off.
	Report *Report `json:"report"`
	// Use has a recent sample of each of its GPUs, while it runs.
	Use []GPUUse `json:"use,omitempty"`
	// GPUsUsed are those of its GPUs that the command was seen to use. It is nil where that cannot be known.
	GPUsUsed []string `json:"gpusUsed" nullable:"true"`
	// Warnings say which GPUs the command has not used, and what else went wrong without failing it, such as a child that was killed for memory.
	Warnings []string `json:"warnings"`

	LaunchedAt time.Time `json:"launchedAt,omitzero"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	EndedAt    time.Time `json:"endedAt,omitzero"`
}

// Endpoint is one of a task's ports.
type Endpoint struct {
	Name string `json:"name,omitempty"`
	// Address is where it answers, as HOST:PORT: on the agent, or in the container if it has no HostPort.
	Address  string `json:"address,omitempty"`
	HostPort int    `json:"hostPort,omitempty"`
	// ContainerPort and Protocol are those of a port mapping.
	ContainerPort int    `json:"containerPort,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
}

// Report is what a task could see before its command started.
type Report struct {
	// Source is "tensorflow", "pytorch" or "jax", or "device-nodes" if none of them gave a list.
	Source  string   `json:"source"`
	Version string   `json:"version"`
	Devices []Device `json:"devices"`
	// Nodes are the GPU device nodes that the task could open.
	Nodes []string `json:"nodes,omitempty"`
	// Note says what was not checked, or what mismatch was let through.
	Note string `json:"note,omitempty"`
}

// Device is a device as TensorFlow lists it.
type Device struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	MemoryBytes int64  `json:"memoryBytes"`
	Description string `json:"description"`
}

// GPUList is the answer of /v1/gpus.
type GPUList struct {
	Agents []Agent `json:"agents"`
}

// Agent is a Mesos agent with its GPUs.
type Agent struct {
	ID        string `json:"id"`
	Host      string `json:"host"`
	Simulated bool   `json:"simulated"`
	// Declared is how many GPUs the agent declares. Problem says why they cannot be used.
	Declared int    `json:"declared"`
	Problem  string `json:"problem,omitempty"`
	GPUs     []GPU  `json:"gpus"`
	// Runtime is the agent's gpu_runtime, declared or discovered.
	Runtime string `json:"runtime,omitempty"`
	Driver  string `json:"driver,omitempty"`
	Links   []Link `json:"links,omitempty"`
	// Drained agents get no new task. Tasks counts this scheduler's that are still there.
	Drained bool `json:"drained"`
	Tasks   int  `json:"tasks"`
	// Executor is the path of the executor on the agent, once it has been verified there.
	Executor string `json:"executor,omitempty"`
	// Discovery is nil until the agent's host has been discovered.
	Discovery *Discovery `json:"discovery,omitempty"`
}

// Discovery is what a system task found on the host, apart from the GPUs.
type Discovery struct {
	At time.Time `json:"at"`
	// Found is how many GPUs the host has, whatever its agent declares.
	Found      int    `json:"found"`
	GPUProblem string `json:"gpuProblem,omitempty"`
	// Docker is the engine's version. If it is empty, DockerProblem says why.
	Docker        string `json:"docker,omitempty"`
	DockerProblem string `json:"dockerProblem,omitempty"`
	// CDIProblem says why the host's CDI spec no longer fits its driver.
	CDIProblem string `json:"cdiProblem,omitempty"`
	// Runtimes are the values of gpu_runtime that its Docker should support.
	Runtimes []string `json:"runtimes,omitempty"`
}

// Link is the path between two GPUs, in the words of nvidia-smi topo -m.
type Link struct {
	A    string `json:"a"`
	B    string `json:"b"`
	Kind string `json:"kind"`
}

// Health says whether a GPU is fit for use.
type Health string

// A GPU's health. More values may be added.
const (
	Healthy Health = "ok"
	// Suspect GPUs failed a task's check, and wait to be compared with a neighbour.
	Suspect Health = "suspect"
	// Missing GPUs are declared by their agent, but not listed by its driver.
	Missing Health = "missing"
	// Faulty GPUs are lost, need a reset, or are behind a driver or a runtime that fails. They return to use once the fault is gone.
	Faulty Health = "faulty"
	// Quarantined GPUs failed the check while a neighbour passed it.
	Quarantined Health = "quarantined"
	// Disabled GPUs were taken out of use by an operator.
	Disabled Health = "disabled"
)

// GPUState says whether a GPU can be given to a task.
type GPUState string

// The states of a GPU. More may be added.
const (
	// GPUFree means that no task of this scheduler has it. Another framework's may.
	GPUFree GPUState = "free"
	GPUHeld GPUState = "held"
	// GPUUnconfirmed is claimed by a task that was given up while unreachable, and may still run.
	GPUUnconfirmed GPUState = "unconfirmed"
	// GPULocked was lately found locked by a task of another scheduler.
	GPULocked GPUState = "locked"
	// GPUOccupied is filled by a process outside Mesos. It is free again once that has gone.
	GPUOccupied GPUState = "occupied"
)

// GPU is one GPU and its holder.
type GPU struct {
	ID    string   `json:"id"`
	Model string   `json:"model,omitempty"`
	State GPUState `json:"state"`
	Job   string   `json:"job,omitempty"`
	Task  string   `json:"task,omitempty"`
	// Owner is the job's.
	Owner string `json:"owner,omitempty"`
	// Use is nil unless its task has lately sent a sample.
	Use *GPUUse `json:"use,omitempty"`

	Health Health `json:"health"`
	// Reason says why the GPU is not healthy, or else what occupies it.
	Reason    string `json:"reason,omitempty"`
	Path      string `json:"path,omitempty"`
	BusID     string `json:"busId,omitempty"`
	MemoryMiB int64  `json:"memoryMiB,omitempty"`
}

// Condition says in one word what Reason is about: the GPU's state if it is healthy, and otherwise its health.
func (g GPU) Condition() string {
	if g.Health == Healthy {
		return string(g.State)
	}
	return string(g.Health)
}

// Error is the body of every answer that is not a success.
type Error struct {
	// Status is the HTTP status code.
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Problems lists what is wrong with a job file.
	Problems []Problem `json:"problems,omitempty"`

	retryAfter string
}

func (e *Error) Error() string { return e.Message }

// Problem is one fault in a job file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Field   string `json:"field"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

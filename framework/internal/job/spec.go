// Package job says what a job is. It does no I/O.
//
// A job is a name. A Run is one submission of it, with a Spec of which only the Settings change. The
// run has a Task for each instance of each Role, and each task has Attempts.
//
// The JSON tags in this package are the store's format: add fields freely, but
// rename or reinterpret one only with a new format version and a migration.
package job

import "encoding/json"

// Spec is a job as submitted, with every default filled in.
type Spec struct {
	// ID is an absolute Marathon id, such as /team/mnist.
	ID     string            `json:"id"`
	Labels map[string]string `json:"labels,omitempty"`
	Roles  []Role            `json:"roles"`
	// Owner is the named user who submitted the job, or "" where the server has none.
	Owner string `json:"owner,omitempty"`
	// Shared lets every user read the job's results, and depend on it.
	Shared bool `json:"shared,omitempty"`
	// Team names one of the owner's teams, whose members may read the job's results, and kill, retry and replace it.
	Team string `json:"team,omitempty"`
	// Priority orders the queue: the highest goes first.
	Priority int `json:"priority,omitempty"`
	// LostRetries is how often each task may be run again after the cluster lost it.
	LostRetries int `json:"lostRetries"`
	// Preemptible lets a job of higher priority stop its tasks, which then run again at no cost.
	Preemptible bool `json:"preemptible,omitempty"`
	// AtMostOnce keeps a command that may have begun from running again even after a drain, which otherwise costs nothing.
	AtMostOnce bool `json:"atMostOnce,omitempty"`

	// Gang is set for a job with roles. Its tasks start, fail and restart together.
	Gang bool `json:"gang,omitempty"`
	// DistinctHosts keeps any two tasks of a gang off one host, whatever their roles.
	DistinctHosts bool `json:"distinctHosts,omitempty"`
	// Deciders says whose success is a gang's.
	Deciders Deciders `json:"deciders,omitempty"`
	// DecidingRoles, if any, take the place of Deciders: the gang waits for every task of these.
	DecidingRoles []string `json:"decidingRoles,omitempty"`

	Restart Restart `json:"restart,omitempty"`
	// Retries is how often Restart may apply to a task or a gang, or Unlimited.
	Retries int     `json:"retries,omitempty"`
	Backoff Backoff `json:"backoff,omitzero"`
	// TimeoutSeconds limits a run from the start of its first command. 0 means no limit.
	TimeoutSeconds int `json:"timeoutSeconds,omitempty"`
	// AttemptTimeoutSeconds limits each attempt from the start of its command. Passing it fails the run.
	AttemptTimeoutSeconds int `json:"attemptTimeoutSeconds,omitempty"`
	// RetryOn lists the exit codes after which a failed program may run again. None means all.
	RetryOn []int `json:"retryOn,omitempty"`
	// IdleTimeoutSeconds ends a run whose GPUs have all been idle so long. 0 means never.
	IdleTimeoutSeconds int `json:"idleTimeoutSeconds,omitempty"`

	// Dependencies are the absolute ids of the jobs that must succeed first.
	Dependencies []string `json:"dependencies,omitempty"`
	// Pinned has, by job id, the run that a dependency names.
	Pinned map[string]string `json:"pinned,omitempty"`
	// Pair names parameters. Of a dependency that is a sweep over any of them, a run reads only the experiments that have its own values.
	Pair []string `json:"pair,omitempty"`
	// AfterAny lets the job run once they have ended, however they did.
	AfterAny bool `json:"afterAny,omitempty"`
	// Sweep makes the job a set of experiments, each a run of its own.
	Sweep *Sweep `json:"sweep,omitempty"`
	// Upload names an archive of the user's code, in whose folder the command starts.
	Upload string `json:"upload,omitempty"`
	// Git is the commit from which the Upload was made, if it was from one.
	Git *Git `json:"git,omitempty"`
	// Template is set if parameters were put into the args of a role.
	Template *Template `json:"template,omitempty"`
	// BatchVariables gives each task the variables that AWS Batch sets.
	BatchVariables bool `json:"batchVariables,omitempty"`
	// DiscardWorkDir leaves what a command made in its working folder out of its results.
	DiscardWorkDir bool `json:"discardWorkDir,omitempty"`
	// SharedOutput gives all instances the run's output folder. The jobs in a store of format 2 have their checkpoints there.
	SharedOutput bool `json:"sharedOutput,omitempty"`

	// Upgrade paces the replacement of a service's instances. Nil means DefaultUpgrade.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// RolloutTimeoutSeconds is 0 for DefaultRolloutTimeout, or Unlimited.
	RolloutTimeoutSeconds int `json:"rolloutTimeoutSeconds,omitempty"`
	// KillOldest has a service's oldest instances stopped first, rather than its youngest.
	KillOldest bool `json:"killOldest,omitempty"`
	// Definition is the app as it was sent to Marathon's API, if it was.
	Definition json.RawMessage `json:"definition,omitempty"`
}

// Deciders names the tasks that a gang waits for. The others are then stopped.
type Deciders string

// The values of tfmesos.success.
const (
	// Leader is the chief, or else worker 0, or else the first task that is no ps or evaluator.
	Leader Deciders = ""
	// AllWorkers is the leader and every task of the role worker.
	AllWorkers Deciders = "all-workers"
)

// Restart says when a program's own exit is followed by another attempt.
type Restart string

// The values of tfmesos.restart.
const (
	RestartNever     Restart = ""
	RestartOnFailure Restart = "on-failure"
	RestartAlways    Restart = "always"
)

// The range of a Spec's Priority.
const (
	MinPriority = -1000
	MaxPriority = 1000
)

// Unlimited is the Retries of a job that restarts for ever.
const Unlimited = -1

// Backoff is the pause before a restart: Seconds at first, Factor times longer each time, and at most MaxSeconds.
type Backoff struct {
	Seconds    float64 `json:"seconds"`
	Factor     float64 `json:"factor"`
	MaxSeconds float64 `json:"maxSeconds"`
}

// Sweep lists a job's experiments.
type Sweep struct {
	// Sets has the parameters of each experiment, at least one. A run's own Spec leaves it out.
	Sets [][]Param `json:"-"`
	// MaxParallel is how many may run at once, or 0 for any number.
	MaxParallel int `json:"maxParallel,omitempty"`
}

// Param is a variable of an experiment, exactly as it was written. It overrides
// env, and {Name} in args stands for its value.
type Param struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// The roles that TensorFlow gives a meaning, beside DefaultRole.
const (
	ChiefRole     = "chief"
	PSRole        = "ps"
	EvaluatorRole = "evaluator"
)

// Every role of a gang has two ports after its own, under these names: one for
// TensorFlow's server, and one for torchrun's rendezvous.
const (
	PeerPort  = "tfmesos-peer"
	TorchPort = "tfmesos-torch"
)

// DefaultRole names the one role of a plain Marathon app.
const DefaultRole = "worker"

// Role is a set of identical tasks.
type Role struct {
	Name      string  `json:"name"`
	Instances int     `json:"instances"`
	CPUs      float64 `json:"cpus"`
	Mem       float64 `json:"mem"`  // MiB
	Disk      float64 `json:"disk"` // MiB
	GPUs      int     `json:"gpus"`
	// GPUModels are the models that will do, as words of the driver's name. None means any.
	GPUModels []string `json:"gpuModels,omitempty"`
	// GPUMemoryMiB is the least that each GPU must have.
	GPUMemoryMiB int `json:"gpuMemoryMiB,omitempty"`
	// NumberGPUs has CUDA_VISIBLE_DEVICES name the GPUs 0, 1, … rather than by UUID.
	NumberGPUs bool `json:"numberGpus,omitempty"`
	// Threads sizes the thread pools of numerical libraries, unless the job or its image does. It is 0 if the job states no cpus.
	Threads int `json:"threads,omitempty"`
	// Helper marks a role of a gang, such as TensorBoard, that restarts alone and decides nothing.
	Helper bool `json:"helper,omitempty"`

	Cmd   string            `json:"cmd,omitempty"`
	Args  []string          `json:"args,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	User  string            `json:"user,omitempty"`
	Fetch []Fetch           `json:"fetch,omitempty"`
	// Container is nil for a task that runs on the agent's host.
	Container *Container `json:"container,omitempty"`
	// Account is set if the owner's token fixes User.
	Account *Account `json:"account,omitempty"`
	Secrets []Secret `json:"secrets,omitempty"`

	Constraints []Constraint `json:"constraints,omitempty"`
	Ports       []Port       `json:"ports,omitempty"`
	// RequirePorts asks for exactly the non-zero numbers in Ports.
	RequirePorts bool `json:"requirePorts,omitempty"`
	// Network is nil on the host's network.
	Network *Network `json:"network,omitempty"`
	// ResourceRoles is acceptedResourceRoles. None means any.
	ResourceRoles []string `json:"resourceRoles,omitempty"`

	// A task is healthy while it passes its HealthChecks, once it has passed each of its ReadinessChecks.
	HealthChecks    []HealthCheck `json:"healthChecks,omitempty"`
	ReadinessChecks []HealthCheck `json:"readinessChecks,omitempty"`

	// Requirements is a pip requirements file in the upload. RequirementsCache names the folder in which
	// each agent keeps what it has installed for the job's owner.
	Requirements      string `json:"requirements,omitempty"`
	RequirementsCache string `json:"requirementsCache,omitempty"`

	Check               Check    `json:"check"`
	Python              []string `json:"python,omitempty"`
	CheckTimeoutSeconds int      `json:"checkTimeoutSeconds"`
	KillGraceSeconds    int      `json:"killGraceSeconds"`
	// RequireGPUWithinSeconds fails a command that has used none of its GPUs after so long. 0 means never.
	RequireGPUWithinSeconds int `json:"requireGpuWithinSeconds,omitempty"`
	// Interactive runs the command on a terminal, to which its user attaches.
	Interactive bool `json:"interactive,omitempty"`
}

// IsPicky reports whether only some GPUs will do.
func (r *Role) IsPicky() bool { return r.GPUs > 0 && (len(r.GPUModels) > 0 || r.GPUMemoryMiB > 0) }

// Image returns the role's Docker image, or "" if it has none.
func (r *Role) Image() string {
	if r.Container == nil {
		return ""
	}
	return r.Container.Image
}

// Check says what happens when TensorFlow's devices differ from the allocation.
type Check string

// The values of tfmesos.check.
const (
	CheckEnforce Check = "enforce"
	CheckReport  Check = "report"
	CheckOff     Check = "off"
)

// Fetch is a file that Mesos puts in the sandbox before the task starts.
type Fetch struct {
	URI        string `json:"uri"`
	Extract    bool   `json:"extract,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Cache      bool   `json:"cache,omitempty"`
	DestPath   string `json:"destPath,omitempty"`
}

// Container is a container made from a Docker image.
type Container struct {
	// Mesos is container.type MESOS. It runs under Mesos's own containerizer on
	// agents whose gpu_runtime is mesos, and under Docker on the others.
	Mesos bool `json:"mesos,omitempty"`
	// ShmMiB is the size of /dev/shm, or 0 for the runtime's default.
	ShmMiB  int      `json:"shmMiB,omitempty"`
	Ulimits []Ulimit `json:"ulimits,omitempty"`
	// Privileged is set only where the operator allows it.
	Privileged bool `json:"privileged,omitempty"`

	Image      string      `json:"image"`
	ForcePull  bool        `json:"forcePull,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
	Volumes    []Volume    `json:"volumes,omitempty"`
}

// Ulimit is a resource limit, under Docker's name for it, such as memlock. A limit of -1 means none.
type Ulimit struct {
	Name string `json:"name"`
	Soft int64  `json:"soft"`
	Hard int64  `json:"hard"`
}

// Parameter reaches docker run as --Key=Value.
type Parameter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Volume mounts a host path. A relative path lies under the sandbox.
type Volume struct {
	HostPath      string `json:"hostPath"`
	ContainerPath string `json:"containerPath"`
	ReadOnly      bool   `json:"readOnly,omitempty"`
	// Optional lets a read-only volume be empty where its HostPath is missing. No job file sets it.
	Optional bool `json:"-"`
}

// Port is a host port that the task wants. Number 0 means any.
type Port struct {
	Number int    `json:"number"`
	Name   string `json:"name,omitempty"`
}

// Constraint limits where a role's tasks run, as in Marathon.
type Constraint struct {
	// Field is "hostname", "@hostname", "@region", "@zone" or an agent attribute.
	Field    string   `json:"field"`
	Operator Operator `json:"operator"`
	// Value is valid for the operator: a Go regular expression, a positive integer or text.
	Value string `json:"value,omitempty"`
}

// Operator is one of Marathon's constraint operators.
type Operator string

// Marathon's constraint operators.
const (
	Unique  Operator = "UNIQUE"
	Cluster Operator = "CLUSTER"
	Like    Operator = "LIKE"
	Unlike  Operator = "UNLIKE"
	MaxPer  Operator = "MAX_PER"
	GroupBy Operator = "GROUP_BY"
	Is      Operator = "IS"
)

// Package keys says where each key of a job file belongs, which key was meant by one that is unknown,
// and what happens instead of those of Marathon's that have no effect.
package keys

import (
	"maps"
	"path"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

var (
	// App lists those that belong at the top of an app.
	App = []string{
		"cmd", "args", "cpus", "mem", "disk", "gpus", "instances", "env", "secrets", "labels", "user", "fetch", "uris", "dependencies",
		"constraints", "acceptedResourceRoles", "taskKillGracePeriodSeconds", "backoffSeconds", "backoffFactor", "maxLaunchDelaySeconds",
		"upgradeStrategy", "killSelection", "container", "networks", "ipAddress", "portDefinitions", "ports", "requirePorts",
		"healthChecks", "readinessChecks", "tfmesos",
	}
	// Job lists those that belong under tfmesos, and apply to a job as a whole.
	Job = []string{
		"roles", "success", "distinctHosts", "restart", "retries", "retryOn", "lostRetries", "timeout", "attemptTimeout", "idleTimeout",
		"sweep", "array", "maxParallel", "parameters", "batchVariables", "priority", "preemptible", "keepWorkDir", "after", "pair", "rolloutTimeout",
		"shared", "team",
	}
	// InheritedFromExtension lists those that belong under tfmesos, or in a role.
	InheritedFromExtension = []string{"check", "python", "requirements", "checkTimeout", "shmSize", "ngc", "gpuModel", "gpuMemory", "requireGpuWithin", "visibleDevices", "interactive"}
	extensionKeys          = slices.Concat(Job, InheritedFromExtension, []string{"ulimits"})
	dockerKeys             = []string{"image", "forcePullImage", "parameters", "privileged", "network"}

	// taskHints are other systems' words for what an app and a role both have.
	taskHints = doc.Hints{
		"command": "cmd", "entrypoint": "cmd", "script": "cmd", "arguments": "args", "memory": "mem", "ram": "mem", "cores": "cpus", "vcpus": "cpus",
		"num_gpus": "gpus", "gpu_count": "gpus", "gres": "gpus", "slots": "gpus", "replicas": "instances", "count": "instances", "num": "instances",
		"environment": "env", "docker": "container.docker", "workdir": "container.docker.parameters", "mounts": "container.volumes",
	}.With("container.docker", dockerKeys...).With("container", "volumes", "portMappings", "linuxInfo")
)

// The hints for the keys of an app, of a role, and under tfmesos, container and docker.
var (
	AppHints = with(taskHints, doc.Hints{
		"name": "id", "depends_on": "dependencies", "after": "dependencies", "needs": "dependencies", "time": "tfmesos.timeout", "shm": "tfmesos.shmSize",
	}).With("tfmesos", extensionKeys...)
	RoleHints      = with(taskHints, doc.Hints{"shm": "shmSize", "sidecar": "helper"})
	ExtensionHints = doc.Hints{
		"shm": "shmSize", "sharedmemorysize": "shmSize", "restartpolicy": "restart", "maxretries": "retries", "successpolicy": "success",
		"gputype": "gpuModel", "gpumem": "gpuMemory", "vram": "gpuMemory", "spot": "preemptible", "gpu": "gpus",
		"grid": "sweep", "parallelism": "maxParallel", "concurrency": "maxParallel", "helper": "roles.NAME.helper", "pip": "requirements",
		"public": "shared", "account": "team",
	}.With("container.docker", "image")
	ContainerHints = doc.Hints{}.With("docker", dockerKeys...).With("tfmesos", extensionKeys...)
	DockerHints    = doc.Hints{"forcepull": "forcePullImage", "params": "parameters"}.
			With("container", "type", "volumes", "linuxInfo").With("tfmesos", extensionKeys...)
)

// Reply lists what a Marathon server adds to an app when it reports on it.
var Reply = []string{
	"version", "versionInfo", "deployments", "tasks", "tasksStaged", "tasksRunning", "tasksHealthy", "tasksUnhealthy",
	"taskStats", "tasksStats", "lastTaskFailure", "readinessCheckResults",
}

func with(a, b doc.Hints) doc.Hints {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

// RefuseMisplaced refuses each of the keys, which belong elsewhere, that f has.
func RefuseMisplaced(f *doc.Fields, keys []string, fix string) {
	for _, key := range keys {
		if f.Stray(key) {
			f.Get(key).Refuse("has no effect here", fix)
		}
	}
}

// ReadUnused reads the keys of Marathon's that change nothing here. Some are easily taken for others that do.
func ReadUnused(app *doc.Fields) {
	if check := app.Peek("check"); check.Given() && check.Kind() != doc.Object {
		check.Refuse("Marathon's key of this name is an object", `did you mean "tfmesos.check"?`)
	}
	ignoredInApp.Warn(app)
	switch role := app.Get("role"); {
	case role.Len() > 0:
		role.Refuse("Marathon's key of this name is the name of a Mesos role", `did you mean "tfmesos.roles"?`)
	case !role.Empty() && !role.Is("*") && !app.Has("versionInfo"): // a server fills in the role of every app that it reports on
		role.Warn("ignored; the job uses the share of the cluster (the Mesos role) that the scheduler was started with")
	}
	if tasks := app.Peek("tasks"); tasks.Given() && tasks.Kind() != doc.List {
		tasks.Refuse("is the list of tasks in a Marathon server's reply", `did you mean "instances"?`)
	}
	app.Skip(Reply...)

	// Marathon overlooks a misplaced mount, so apps that ran there have this one. It could add nothing in its right place either.
	volumes := app.Peek("volumes")
	if volumes.Kind() == doc.List && volumes.Len() > 0 && !slices.ContainsFunc(volumes.Items(""), func(v doc.Value) bool { return !mountsDriver(v) }) {
		app.Skip("volumes")
		volumes.Warn(`ignored; tfmesos gives a task with GPUs their driver, and other volumes belong under "container"`)
	}
}

func mountsDriver(volume doc.Value) bool {
	target, _ := volume.Peek("containerPath").Text()
	return path.Clean(target) == "/usr/local/nvidia"
}

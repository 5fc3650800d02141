package jobfile

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	day              = 24 * 60 * 60
	defaultKillGrace = 10
)

var killGraceRange = doc.Range{Max: day, Fix: "give the seconds that a task gets to stop, such as 30"}

var appHints = doc.Hints{
	"name": "id", "command": "cmd", "arguments": "args", "memory": "mem", "ram": "mem", "cores": "cpus", "vcpus": "cpus",
	"num_gpus": "gpus", "replicas": "instances", "environment": "env",
	"docker": "container.docker", "image": "container.docker.image", "forcepullimage": "container.docker.forcePullImage",
	"parameters": "container.docker.parameters", "privileged": "container.docker.privileged",
	"volumes": "container.volumes", "portmappings": "container.portMappings",
	"python": "tfmesos.python", "lostretries": "tfmesos.lostRetries", "checktimeout": "tfmesos.checkTimeout",
	"shmsize": "tfmesos.shmSize", "shm_size": "tfmesos.shmSize", "ulimits": "tfmesos.ulimits", "ngc": "tfmesos.ngc",
	"roles": "tfmesos.roles", "sweep": "tfmesos.sweep", "maxparallel": "tfmesos.maxParallel", "success": "tfmesos.success",
	"priority": "tfmesos.priority", "preemptible": "tfmesos.preemptible", "gpumodel": "tfmesos.gpuModel", "gpumemory": "tfmesos.gpuMemory",
	"array": "tfmesos.array", "restart": "tfmesos.restart", "retries": "tfmesos.retries", "timeout": "tfmesos.timeout", "depends_on": "dependencies", "dependson": "dependencies",
}

// ReplyKeys are what a Marathon server adds to an app when it reports on it.
var ReplyKeys = []string{
	"version", "versionInfo", "deployments", "tasks", "tasksStaged", "tasksRunning", "tasksHealthy", "tasksUnhealthy",
	"taskStats", "lastTaskFailure", "readinessCheckResults",
}

var extensionHints = doc.Hints{
	"shm": "shmSize", "sharedmemorysize": "shmSize", "restartpolicy": "restart", "maxretries": "retries", "successpolicy": "success",
	"gputype": "gpuModel", "gpu_type": "gpuModel", "gpumem": "gpuMemory", "vram": "gpuMemory", "spot": "preemptible",
	"grid": "sweep", "parallelism": "maxParallel", "concurrency": "maxParallel",
}

// readApp returns a job, and the dependencies that it lists. For an app that is in no group, group is "".
func (f *file) readApp(v doc.Value, group string) (job.Spec, []dependency) {
	app, _ := v.Fields(Example, appHints)
	extension, _ := app.Get("tfmesos").Fields(`{"check": "report"}`, extensionHints)
	spec := job.Spec{ID: readAppID(app, cmp.Or(group, rootID)), Labels: readLabels(app.Get("labels"))}
	// {"chief": {}} looks empty, but it asks for a role.
	if roles := extension.Get("roles"); roles.Len() > 0 || !roles.Empty() {
		spec.Gang, spec.Roles = true, f.readGang(roles, app, extension)
	} else {
		spec.Roles = []job.Role{f.readRole(job.DefaultRole, app, extension)}
	}
	if !hasGPUs(spec.Roles) {
		warnOfNoGPUs(app.Peek("gpus"), extension, spec.Roles)
	}
	spec.Deciders = readSuccess(extension.Get("success"), &spec)
	readRestart(app, extension, &spec)
	spec.Priority = extension.Get("priority").Int(0, priorityRange)
	spec.Preemptible = extension.Get("preemptible").Bool(false)
	readAttempts(extension, &spec)
	f.readSweep(extension, &spec)
	readService(app, extension, &spec)
	dependencies := readDependencies(app.Get("dependencies"), spec.ID, group)

	warnMisplaced(extension, appKeys, `ignored here; move it out of "tfmesos", to sit beside "id"`)
	extension.Close()
	warnIgnored(app, ignoredInApp)
	// A server fills in the role of every app that it reports on.
	if mesosRole := app.Get("role"); !mesosRole.Empty() && !mesosRole.Is("*") && !app.Has("versionInfo") {
		mesosRole.Warn("ignored; the job uses the share of the cluster (the Mesos role) that the scheduler was started with")
	}
	app.Skip(ReplyKeys...)
	app.Close()
	return spec, dependencies
}

package marathon

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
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
}

// replyKeys are what a Marathon server adds to an app when it reports on it.
var replyKeys = []string{
	"version", "versionInfo", "deployments", "tasks", "tasksStaged", "tasksRunning", "tasksHealthy", "tasksUnhealthy",
	"taskStats", "lastTaskFailure", "readinessCheckResults",
}

func readApp(v doc.Value, parent string, patterns *patterns, settings Settings) job.Spec {
	app, _ := v.Fields(Example, appHints)
	spec := job.Spec{ID: readAppID(app, parent), Labels: readLabels(app.Get("labels"))}
	container := readContainer(app.Get("container"), settings)
	role := job.Role{
		Name:             job.DefaultRole,
		Container:        container.docker,
		Env:              readEnv(app.Get("env")),
		User:             readUser(app.Get("user"), container),
		Fetch:            readFetch(app),
		Constraints:      readConstraints(app.Get("constraints"), patterns),
		KillGraceSeconds: app.Get("taskKillGracePeriodSeconds").Int(defaultKillGrace, killGraceRange),
	}
	role.Cmd, role.Args = readCommand(app, container)
	role.Ports, role.RequirePorts = readNetwork(app, container)
	readResources(app, &role)
	limits, ngc := readExtension(app.Get("tfmesos"), &spec, &role, container.wantsImage)
	if role.Container != nil {
		completeContainer(&role, limits, settings, ngc)
	}
	spec.Roles = []job.Role{role}

	warnIgnored(app, ignoredInApp)
	// A server fills in the role of every app that it reports on.
	if mesosRole := app.Get("role"); !mesosRole.Empty() && !mesosRole.Is("*") && !app.Has("versionInfo") {
		mesosRole.Warn("ignored; the job uses the share of the cluster (the Mesos role) that the scheduler was started with")
	}
	app.Skip(replyKeys...)
	app.Close()
	return spec
}

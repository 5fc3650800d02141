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

// ReplyKeys are what a Marathon server adds to an app when it reports on it.
var ReplyKeys = []string{
	"version", "versionInfo", "deployments", "tasks", "tasksStaged", "tasksRunning", "tasksHealthy", "tasksUnhealthy",
	"taskStats", "tasksStats", "lastTaskFailure", "readinessCheckResults",
}

// readApp returns a job, and the dependencies that it lists. For an app that is in no group, group is "".
func (f *file) readApp(v doc.Value, group string) (job.Spec, []dependency) {
	app, _ := v.Fields(Example, appHints)
	extension, _ := app.Get("tfmesos").Fields(`{"check": "report"}`, extensionHints)
	spec := job.Spec{ID: readAppID(app, cmp.Or(group, rootID)), Labels: readLabels(app.Get("labels"))}
	if roles := extension.Get("roles"); roles.Given() && (roles.Kind() != doc.Object || roles.Len() > 0) {
		spec.Gang, spec.Roles = true, f.readGang(roles, app, extension)
	} else {
		spec.Roles = []job.Role{f.readRole(job.DefaultRole, app, extension)}
	}
	warnOfUnusedSecrets(v, spec.Roles)
	if !hasGPUs(spec.Roles) {
		warnOfNoGPUs(app.Peek("gpus"), extension, spec.Roles)
	}
	readSuccess(extension.Get("success"), extension.Peek("roles"), &spec)
	distinct := extension.Get("distinctHosts")
	if spec.DistinctHosts = distinct.Bool(false) && spec.Gang; distinct.IsTrue() && !spec.Gang {
		distinct.Refuse("is for a job with roles", `to keep instances apart, write "constraints": [["hostname", "UNIQUE"]]`)
	}
	spec.DiscardWorkDir = !extension.Get("keepWorkDir").Bool(true)
	readRestart(app, extension, &spec)
	spec.Priority = extension.Get("priority").Int(0, priorityRange)
	spec.Preemptible = extension.Get("preemptible").Bool(false)
	readAttempts(extension, &spec)
	f.readSweep(v, extension, &spec)
	readService(app, extension, &spec)
	dependencies := readDependencies(app.Get("dependencies"), spec.ID, group)

	refuseMisplaced(extension, appKeys, `move it out of "tfmesos", to sit beside "id"`)
	extension.Close()
	readUnusedKeys(app)
	app.Close()
	return spec, dependencies
}

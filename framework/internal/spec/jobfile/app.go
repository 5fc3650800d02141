package jobfile

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

var priorityRange = doc.Range{Min: job.MinPriority, Max: job.MaxPriority, Fix: "give a whole number from -1000 to 1000; the highest goes first"}

// readApp returns a job, and the dependencies that it lists. For an app that is in no group, group is "".
func (f *file) readApp(v doc.Value, group string) (job.Spec, []dependency) {
	app, _ := v.Fields(Example, keys.AppHints)
	extension, _ := app.Get("tfmesos").Fields(`{"check": "report"}`, keys.ExtensionHints)
	parent := cmp.Or(group, rootID)
	if f.Overrides.ID != "" { // which may lie outside the group
		parent = rootID
	}
	spec := job.Spec{ID: readAppID(app, parent), Labels: task.ReadLabels(app.Get("labels"))}
	if roles := extension.Get("roles"); roles.Given() && (roles.Kind() != doc.Object || roles.Len() > 0) {
		spec.Gang, spec.Roles = true, f.readGang(roles, app, extension)
	} else {
		spec.Roles = []job.Role{f.roles.Read(job.DefaultRole, app, extension)}
	}
	task.WarnOfUnusedSecrets(v, spec.Roles)
	if !task.HasGPUs(spec.Roles) {
		task.WarnOfNoGPUs(app.Peek("gpus"), extension, spec.Roles)
	}
	readSuccess(extension.Get("success"), extension.Peek("roles"), &spec)
	distinct := extension.Get("distinctHosts")
	if spec.DistinctHosts = distinct.Bool(false) && spec.Gang; distinct.IsTrue() && !spec.Gang && !distinct.IsDefault() {
		distinct.Refuse("is for a job with roles", `to keep instances apart, write "constraints": [["hostname", "UNIQUE"]]`)
	}
	spec.DiscardWorkDir = !extension.Get("keepWorkDir").Bool(true)
	readRestart(app, extension, &spec)
	spec.Shared = extension.Get("shared").Bool(false)
	if team := extension.Get("team"); team.Given() {
		spec.Team, _ = team.Text()
	}
	spec.Priority = extension.Get("priority").Int(0, priorityRange)
	spec.Preemptible = extension.Get("preemptible").Bool(false)
	readAttempts(extension, &spec)
	f.readSweep(v, extension, &spec)
	readService(app, extension, &spec)
	dependencies := readDependencies(app.Get("dependencies"), spec.ID, group)
	spec.AfterAny = extension.Get("after").Choice("success", "success", "any") == "any"

	extension.Skip("pair") // it is read with the parameters
	keys.RefuseMisplaced(extension, keys.App, `move it out of "tfmesos", to sit beside "id"`)
	extension.Close()
	if app.Peek("after").Is("any") { // anything else there is taken for dependencies
		keys.RefuseMisplaced(app, []string{"after"}, `did you mean "tfmesos.after"?`)
	}
	keys.ReadUnused(app)
	app.Close()
	return spec, dependencies
}

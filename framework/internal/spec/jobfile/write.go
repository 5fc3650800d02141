package jobfile

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

// Write is the reverse of Read: it returns a job as an app, without the keys that have their defaults. A sweep must have its Sets.
func Write(spec *job.Spec, settings task.Settings) *doc.Node {
	app, extension, roles := doc.NewObject().Put("id", spec.ID), doc.NewObject(), doc.NewObject()
	template := cmp.Or(spec.Template, &job.Template{})
	for _, role := range spec.Roles {
		if args, ok := template.Args[role.Name]; ok {
			role.Args = args
		}
		if !spec.Gang {
			task.Write(&role, app, extension, settings.DefaultImage != "")
			continue
		}
		own := doc.NewObject()
		task.Write(&role, own, own, settings.DefaultImage != "")
		roles.Put(role.Name, own.PutAny("helper", role.Helper))
	}
	app.PutAny("labels", spec.Labels).PutAny("dependencies", spec.WrittenDependencies())
	if extension.PutAny("pair", spec.Pair); spec.AfterAny {
		extension.Put("after", "any")
	}
	switch extension.PutAny("roles", roles); {
	case len(spec.DecidingRoles) > 0:
		extension.Put("success", spec.DecidingRoles)
	case spec.Gang:
		extension.PutUnless("success", cmp.Or(string(spec.Deciders), job.ChiefRole), usualSuccess(spec))
	}
	extension.PutAny("distinctHosts", spec.DistinctHosts).PutAny("priority", spec.Priority).PutAny("preemptible", spec.Preemptible)
	extension.PutAny("shared", spec.Shared).PutAny("team", spec.Team)
	extension.PutUnless("keepWorkDir", !spec.DiscardWorkDir, true).PutAny("batchVariables", spec.BatchVariables)
	writeRestart(spec, app, extension)
	if spec.Upgrade != nil {
		app.Put("upgradeStrategy", doc.NewObject().
			Put("minimumHealthCapacity", spec.Upgrade.MinimumHealthCapacity).Put("maximumOverCapacity", spec.Upgrade.MaximumOverCapacity))
	}
	if spec.RolloutTimeoutSeconds != 0 {
		extension.Put("rolloutTimeout", max(spec.RolloutTimeoutSeconds, 0))
	}
	if spec.KillOldest {
		app.Put("killSelection", oldestFirst)
	}
	if extension.PutAny("parameters", template.Values); spec.Sweep != nil {
		sweep.Write(spec.Sweep.Sets, extension.PutAny("maxParallel", spec.Sweep.MaxParallel))
	}
	return app.PutAny("tfmesos", extension)
}

func writeRestart(spec *job.Spec, app, extension *doc.Node) {
	if spec.AtMostOnce {
		extension.Put("restart", never)
	} else {
		extension.PutAny("restart", spec.Restart).PutUnless("lostRetries", spec.LostRetries, defaultLostRetries)
	}
	if spec.Restart == job.RestartOnFailure || spec.Restart == job.RestartAlways && spec.Retries != job.Unlimited {
		extension.Put("retries", spec.Retries)
	}
	extension.PutAny("retryOn", spec.RetryOn).PutAny("timeout", spec.TimeoutSeconds)
	extension.PutAny("attemptTimeout", spec.AttemptTimeoutSeconds).PutAny("idleTimeout", spec.IdleTimeoutSeconds)
	if b := spec.Backoff; b != (job.Backoff{}) {
		app.PutUnless("backoffSeconds", b.Seconds, defaultBackoff.Seconds).PutUnless("backoffFactor", b.Factor, defaultBackoff.Factor)
		app.PutUnless("maxLaunchDelaySeconds", b.MaxSeconds, defaultBackoff.MaxSeconds)
	}
}

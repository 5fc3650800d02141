package jobfile

import (
	"cmp"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

const (
	upgradeExample = `{"minimumHealthCapacity": 0.5, "maximumOverCapacity": 0}`
	youngestFirst  = "YOUNGEST_FIRST"
	oldestFirst    = "OLDEST_FIRST"

	defaultRolloutSeconds = int(job.DefaultRolloutTimeout / time.Second)
)

var capacityRange = doc.Range{Max: 1, Fix: "give a fraction of the instances, such as 0.5"}

// readService reads how a service is scaled and replaced. The rest of the spec must be set.
func readService(app, extension *doc.Fields, spec *job.Spec) {
	strategy, _ := app.Get("upgradeStrategy").Fields(upgradeExample, nil)
	upgrade := job.Upgrade{
		MinimumHealthCapacity: strategy.Get("minimumHealthCapacity").Float(1, capacityRange),
		MaximumOverCapacity:   strategy.Get("maximumOverCapacity").Float(1, capacityRange),
	}
	strategy.Close()
	killOldest := app.Get("killSelection").Choice(youngestFirst, youngestFirst, oldestFirst) == oldestFirst
	timeout := extension.Get("rolloutTimeout")
	seconds := timeout.Seconds(defaultRolloutSeconds, task.TimeoutRange)
	if !spec.IsService() {
		if timeout.Given() {
			timeout.Ignore(`ignored, since the job is no service; "timeout" limits any job`)
		}
		keys.IgnoredWithoutService.Warn(app)
		return
	}
	if upgrade != job.DefaultUpgrade {
		spec.Upgrade = &upgrade
	}
	if spec.KillOldest = killOldest; seconds != defaultRolloutSeconds {
		spec.RolloutTimeoutSeconds = cmp.Or(seconds, job.Unlimited)
	}
	if limit := extension.Peek("lostRetries"); limit.Given() && spec.LostRetries > 0 {
		limit.Ignore("ignored; a service's lost instance runs again however often it is lost, unless this is 0")
	}
}

package jobfile

import (
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
)

const (
	upgradeExample = `{"minimumHealthCapacity": 0.5, "maximumOverCapacity": 0}`
	youngestFirst  = "YOUNGEST_FIRST"
	oldestFirst    = "OLDEST_FIRST"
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
	if !spec.IsService() {
		keys.IgnoredWithoutService.Warn(app)
		return
	}
	if upgrade != job.DefaultUpgrade {
		spec.Upgrade = &upgrade
	}
	spec.KillOldest = killOldest
	if limit := extension.Peek("lostRetries"); limit.Given() && spec.LostRetries > 0 {
		limit.Warn("ignored; a service's lost instance runs again however often it is lost, unless this is 0")
	}
}

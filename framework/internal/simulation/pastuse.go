package simulation

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// userNames are the owners of all jobs. Services have none.
var userNames = [...]string{"", "a", "b", "c"}

// ledger is the oracle's own count of past use, made as the manual says. It knows of no crash and no pruning.
type ledger struct {
	at time.Duration
	// past is in GPU-seconds until at, and rate in GPUs since then. Both are in the order of userNames.
	past, rate [len(userNames)]float64
	// beforeRestart has what past was at the scheduler's last start.
	beforeRestart [len(userNames)]float64
}

func userIndex(name string) int { return slices.Index(userNames[:], name) }

// charge returns as how many GPUs a task counts.
func charge(role *job.Role) float64 { return max(float64(role.GPUs), role.CPUs/8, role.Mem/(64*1024)) }

func (o *oracle) halfLife() time.Duration {
	return cmp.Or(o.server.config.Sharing.HalfLife, 7*24*time.Hour)
}

// advanceLedger brings past use up to the present.
func (o *oracle) advanceLedger() {
	l := &o.ledger
	left, seconds := 1.0, (o.clock - l.at).Seconds()
	if o.halfLife() != sharing.NoDecay {
		left = math.Exp2(-seconds / o.halfLife().Seconds())
		seconds = (1 - left) * o.halfLife().Seconds() / math.Ln2
	}
	for i := range userNames {
		l.past[i] = l.past[i]*left + l.rate[i]*seconds
	}
	l.at = o.clock
}

// recountRates follows a commit.
func (o *oracle) recountRates() {
	clear(o.ledger.rate[:])
	o.eachTask(func(run *job.Run, task *job.Task) {
		if task.Launched() {
			o.ledger.rate[userIndex(run.Spec.Owner)] += charge(run.Spec.Role(task.Role))
		}
	})
}

// checkPastUse compares what the scheduler shows with the ledger.
func (o *oracle) checkPastUse() {
	o.advanceLedger()
	var shown [len(userNames)]float64
	for _, quota := range o.server.scheduler.Quotas(o.now()) {
		if !quota.Team {
			shown[userIndex(quota.Name)] = quota.PastGPUHours * time.Hour.Seconds()
		}
	}
	for i, name := range userNames {
		o.require(math.Abs(shown[i]-o.ledger.past[i]) < 0.01, TrueUse, "user %q has had %g GPU-seconds, and is shown %g", name, o.ledger.past[i], shown[i])
	}
}

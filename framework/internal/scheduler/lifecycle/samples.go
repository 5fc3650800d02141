package lifecycle

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Sampled takes an executor's samples of its GPUs or its metrics, and ends a run whose GPUs have been idle past its limit.
func (l *Lifecycle) Sampled(e msg.Sampled) {
	a := l.state.Attempt(e.TaskID)
	if a != nil && len(e.Logged) > 0 && !a.State.Ended() {
		l.logged(a, e.Logged)
	}
	if a == nil || !a.Open() || len(a.GPUs) == 0 || !slices.EqualFunc(e.Use, a.GPUs, func(use job.GPUUse, id string) bool { return use.GPU == id }) {
		return
	}
	use := slices.Clone(e.Use)
	for i := range use {
		use[i].At = l.driver.Now
	}
	a.Sample(use, e.Usage)

	r, limit := a.Run, job.Seconds(a.Run.Spec.IdleTimeoutSeconds)
	busy := func(task *job.Task) bool { // or waiting for GPUs
		return !task.State.Ended() && r.Spec.Role(task.Role).GPUs > 0 && (task.State != job.TaskRunning || !l.idleFor(task.Last(), limit))
	}
	if limit > 0 && l.idleFor(a.Attempt, limit) && !slices.ContainsFunc(r.Tasks, busy) {
		l.Terminate(r, job.Killed, fmt.Sprintf("its GPUs were idle for its tfmesos.idleTimeout of %s", limit))
	}
}

// logged shows an attempt's metrics at once. To spare the store, it has them written only now and then
// while they keep changing, and when the executor repeats them, which it does soon after the last change.
func (l *Lifecycle) logged(a *state.Attempt, metrics []job.Metric) {
	const storeEvery = 15 * time.Second
	t, now := l.timersOf(a), l.driver.Now
	changed := !reflect.DeepEqual(metrics, a.Logged)
	if changed {
		record := a.Show()
		record.Logged, record.LoggedAt = metrics, now
	}
	if changed && now.Sub(t.loggedStoredAt) >= storeEvery || !changed && a.LoggedAt.After(t.loggedStoredAt) {
		a.Edit()
		t.loggedStoredAt = now
	}
}

// idleFor needs evidence: a GPU without a recent sample is not idle.
func (l *Lifecycle) idleFor(a *job.Attempt, limit time.Duration) bool {
	use := a.RecentUse(l.driver.Now)
	return len(use) > 0 && !slices.ContainsFunc(use, func(gpu job.GPUUse) bool { return gpu.Idle < limit })
}

// lastUsage returns what is known of an ended attempt's use of its GPUs, given what came with its
// last status. Without that, samples that showed no use say nothing of the time after them.
func lastUsage(a *state.Attempt, final *job.GPUUsage) *job.GPUUsage {
	if final == nil && a.Usage != nil && len(a.Usage.Used) > 0 {
		return &job.GPUUsage{Used: a.Usage.Used}
	}
	return final
}

package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/msg"

// noteHealth records what a live attempt's executor says of its address and its health.
// The executor itself ends a task that fails too often, so that happens while the scheduler is away too.
func (s *Scheduler) noteHealth(a *attempt, status msg.Status) {
	if !a.Open() {
		return
	}
	if status.ContainerIP != "" && a.ContainerIP == "" {
		a.ContainerIP = status.ContainerIP
		s.save(a.run, a.task)
	}
	if status.Healthy != nil && (a.Healthy == nil || *a.Healthy != *status.Healthy) {
		a.Healthy, a.HealthReason, a.HealthAt = status.Healthy, status.HealthReason, s.now
		s.save(a.run, a.task)
	}
}

package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// This file reports the changes of GPUs' health, by comparing it with what was last reported.

func (f *Fleet) reportGPUs(a *Agent, host *msg.ReportedHost) {
	// A GPU that was missing may have been known only by its index.
	for _, id := range slices.Sorted(maps.Keys(host.GPUs)) {
		if device, err := a.Host.Resolve(id); err == nil && device.ID != id {
			f.setReported(host, device.ID, host.GPUs[id])
			delete(host.GPUs, id)
		}
	}
	for _, device := range a.Devices() {
		was := cmp.Or(host.GPUs[device.ID], msg.ReportedGPU{Health: msg.Healthy})
		now, byCheck := f.conditionToReport(a, device), a.FailedCheck(device.ID) != nil
		stored := was.Health == msg.Quarantined || was.Health == msg.Disabled
		switch {
		case now.Health == msg.Suspect:
			continue // the diagnosis will tell
		case now.Health == msg.Healthy && !stored && (a.Found == nil || was.ByCheck):
			continue // a restart has forgotten the fault, which need not have gone
		case now.Health != was.Health:
			f.state.Report(msg.HealthChange{
				Host: a.Hostname, GPU: device.ID, Model: device.Model, Simulated: a.Host.Simulated != "", Condition: now, Was: was.Health,
			})
		}
		if next := (msg.ReportedGPU{Health: now.Health, ByCheck: now.Health == msg.Faulty && (byCheck || was.ByCheck)}); next != was {
			f.setReported(host, device.ID, next)
		}
	}
}

// conditionToReport leaves out the words of a check, which ran with a job's command and variables and may quote them.
func (f *Fleet) conditionToReport(a *Agent, device gpu.Device) msg.Condition {
	switch c := f.Condition(a.ID, device.ID); {
	case c.Health == msg.Healthy && device.Missing:
		return msg.Condition{Health: msg.Missing, Reason: gpu.MissingReason}
	case c.Health == msg.Quarantined:
		return msg.Condition{Health: c.Health, Reason: "it failed a check that a neighbour passed"}
	case c.Health == msg.Faulty && a.Host.Fault(device.ID) == "":
		return msg.Condition{Health: c.Health, Reason: "a check has failed on it, with the cause " + string(a.FailedCheck(device.ID).Outcome.Cause)}
	default:
		return c
	}
}

func (f *Fleet) setReported(host *msg.ReportedHost, gpuID string, reported msg.ReportedGPU) {
	f.state.EditFleet()
	switch {
	case reported.Health == msg.Healthy:
		if delete(host.GPUs, gpuID); len(host.GPUs) == 0 {
			host.GPUs = nil // as it is once stored
		}
	case host.GPUs == nil:
		host.GPUs = map[string]msg.ReportedGPU{gpuID: reported}
	default:
		host.GPUs[gpuID] = reported
	}
}

// reportCleared follows the proof that a fault which a check has shown is over.
func (f *Fleet) reportCleared(a *Agent, gpuIDs []string) {
	host := f.state.Fleet.Reported[a.Hostname]
	if host == nil || host.GPUs == nil {
		return
	}
	for _, id := range gpuIDs {
		if host.GPUs[id].ByCheck {
			f.setReported(host, id, msg.ReportedGPU{Health: msg.Faulty})
		}
	}
	f.report(a)
}

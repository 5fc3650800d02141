package diagnosis

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/fleet"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A diagnosis first reads the host's GPUs again. If that shows a fault, or a changed driver or device path,
// the task runs again at no cost. If Docker refused it, an empty container is tried in its place.
// Otherwise the job's own check runs on single GPUs. One is taken out of use only if it
// fails together with or after a neighbour's pass, which a bad image never gives.

// A check that fails on maxSuspects GPUs of one host is no single GPU's fault, without waiting for more to come free.
const maxSuspects = 3

// The causes of a task that did not start, by what may be behind them. Any other is the job's own.
var (
	// gpuCauses are those that one broken or occupied GPU can have.
	gpuCauses = append([]cause.Code{
		cause.NoDeviceNode, cause.WrongGPU, cause.MissingGPU, cause.DriverUnusable, cause.CheckCrashed, cause.CheckTimeout, cause.GPUOperationFailed,
	}, fleet.HealthCauses...)
	// hostCauses are those of a whole host, or of an image that does not suit it.
	hostCauses = []cause.Code{cause.NoDriver, cause.DriverMismatch, cause.DriverTooOld, cause.GPUTooOld, cause.GPUTooSmall, cause.GPUUnsupported}
)

// hostCanCause reports whether a task may have failed to start through the fault of its host.
func hostCanCause(outcome job.Outcome) bool {
	why := outcome.Cause
	return outcome.ExitCode == nil && (why.In(gpuCauses...) || why.In(hostCauses...) || why.In(fleet.RuntimeCauses...))
}

func failedAsGPU(check *fleet.SystemTask) bool { return check.FailedWith(gpuCauses...) }

// interrupted reports whether a system task has ended in a way that says nothing of its host's GPUs, or of the job.
func interrupted(t *fleet.SystemTask) bool {
	return t.CutShort() || t.FailedWith(cause.ExecutorChanged, cause.ExecutorDied, cause.Shutdown, cause.AgentLost)
}

func passed(check *fleet.SystemTask) bool { return check.State == fleet.Succeeded }

func (ds *Diagnoses) rediscover(d *diagnosis, on *fleet.Agent) {
	discovery := ds.fleet.Rediscover(on)
	ds.after(d, []*fleet.SystemTask{discovery}, func() {
		switch health := d.Cause.In(fleet.HealthCauses...); {
		case d.launch.outdated(on), slices.ContainsFunc(d.GPUs, on.IsUnfit), d.Isolated && on.CountIn(ds.fleet.ByHealth, placement.OutOfUse) > 0:
			ds.hostAtFault(d)
		case interrupted(discovery):
			ds.tryAgain(d)
		case health && discovery.Found.GetIndexed(): // the host's nvidia-smi has answered, and sees nothing wrong
			ds.tryAgain(d)
		case d.Isolated, ds.Excludes(d.Run, on.ID), d.Cause.In(hostCauses...):
			ds.tryElsewhere(d)
		case d.Cause.In(fleet.RuntimeCauses...):
			ds.checkRuntime(d, on)
		case health || len(d.GPUs) > 1:
			ds.checkSuspects(d, on, nil)
		default:
			ds.checkNeighbour(d, on)
		}
	})
}

// outdated reports whether the attempt would be launched otherwise now.
func (l Launch) outdated(on *fleet.Agent) bool {
	all, err := on.GPUs()
	if err != nil {
		return on.Found.GetGpuProblem() != ""
	} else if len(l.Devices) == 0 {
		return false
	}
	var now []gpu.Device
	for _, then := range l.Devices {
		i := slices.IndexFunc(all, func(d gpu.Device) bool { return d.ID == then.ID })
		if i < 0 || all[i].Missing || then.Path != "" && then.Path != all[i].Path {
			return true
		}
		now = append(now, all[i])
	}
	return l.Host.Runtime != on.Host.Runtime || !slices.Equal(l.Host.Access(l.Devices, true).Parameters, on.Host.Access(now, true).Parameters)
}

// emptySetup is for a check that only the host can fail. It finds no Python, and so looks at the device nodes alone.
func (ds *Diagnoses) emptySetup(on *fleet.Agent) fleet.Setup {
	role := &job.Role{CPUs: 0.01, Mem: 64, CheckTimeoutSeconds: 60, Cmd: "true"} // never run, but Docker starts no container without a command
	if !ds.fleet.Config.NoContainers && on.Host.Runtime != gpu.RuntimeMesos {    // Mesos's containerizer cannot use Docker's images
		role.Container = &job.Container{Image: tfmesospb.EmptyImage}
	}
	return fleet.Setup{Role: role, Env: map[string]string{"PATH": "/nonexistent"}}
}

// noteRuntime takes the result of a check with the emptySetup.
func (ds *Diagnoses) noteRuntime(on *fleet.Agent, check *fleet.SystemTask) {
	if check.FailedWith(fleet.RuntimeCauses...) && check.GPU != "" {
		ds.fleet.MarkFaulty(on, check, check.GPU)
	} else if before := on.FailedCheck(check.GPU); before != nil && passed(check) && before.FailedWith(fleet.RuntimeCauses...) {
		ds.fleet.ClearFault(on, check.GPU)
	}
}

// checkRuntime follows Docker's refusal. The host's free GPUs are tried too, since the fault is likely to be theirs as well.
func (ds *Diagnoses) checkRuntime(d *diagnosis, on *fleet.Agent) {
	var checks []*fleet.SystemTask
	for _, id := range slices.Concat(d.suspects.GPUs, on.GPUsWhere(ds.fleet.Availability)) {
		check := ds.fleet.AddCheck(on, ds.emptySetup(on), id)
		check.Then(func() {
			if ds.noteRuntime(on, check); on.FailedCheck(id) != nil && slices.Contains(d.GPUs, id) && slices.Contains(ds.open, d) {
				ds.hostAtFault(d)
			}
		})
		checks = append(checks, check)
	}
	own := checks[:len(d.suspects.GPUs)]
	ds.after(d, own, func() {
		if slices.ContainsFunc(own, func(check *fleet.SystemTask) bool { return check.State == fleet.Failed && !interrupted(check) }) {
			ds.tryElsewhere(d)
		} else {
			ds.tryAgain(d)
		}
	})
}

// checkNeighbour follows the failure of every suspect: only a GPU that passes shows that they are at fault.
func (ds *Diagnoses) checkNeighbour(d *diagnosis, on *fleet.Agent) {
	if len(d.suspects.GPUs) >= maxSuspects || len(on.GPUsWhere(ds.fleet.ByHealth)) == 0 {
		ds.tryElsewhere(d)
		return
	}
	neighbour := ds.addCheck(d, on, "")
	neighbour.Patient = true
	ds.after(d, []*fleet.SystemTask{neighbour}, func() {
		switch {
		case passed(neighbour):
			ds.checkSuspects(d, on, []*fleet.SystemTask{neighbour})
		case failedAsGPU(neighbour):
			d.suspects.GPUs = append(d.suspects.GPUs, neighbour.GPU)
			ds.checkNeighbour(d, on)
		default:
			ds.tryAgain(d)
		}
	})
}

func (ds *Diagnoses) checkSuspects(d *diagnosis, on *fleet.Agent, neighbours []*fleet.SystemTask) {
	var checks []*fleet.SystemTask
	for _, id := range d.suspects.GPUs {
		checks = append(checks, ds.addCheck(d, on, id))
	}
	ds.after(d, checks, func() {
		switch {
		case ds.takeOutFailed(on, slices.Concat(neighbours, checks)):
			ds.hostAtFault(d)
		case !slices.ContainsFunc(checks, func(check *fleet.SystemTask) bool { return !failedAsGPU(check) }):
			ds.checkNeighbour(d, on)
		default:
			ds.tryAgain(d)
		}
	})
}

// takeOutFailed takes one agent's checks with one image. If any passed, it takes out of use the GPUs that failed
// as a broken one does, and reports whether there were any. It quarantines them, unless their fault may pass by itself.
func (ds *Diagnoses) takeOutFailed(on *fleet.Agent, checks []*fleet.SystemTask) bool {
	if !slices.ContainsFunc(checks, passed) {
		return false
	}
	for _, check := range checks {
		switch {
		case !failedAsGPU(check) || on.IsUnfit(check.GPU):
		case check.FailedWith(fleet.HealthCauses...):
			ds.fleet.MarkFaulty(on, check, check.GPU)
		default:
			ds.fleet.Quarantine(check, "it failed a check that a neighbour passed: "+check.Outcome.Reason)
		}
	}
	return slices.ContainsFunc(checks, failedAsGPU)
}

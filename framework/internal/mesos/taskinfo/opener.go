package taskinfo

import (
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// Nothing in a launch can make a Docker container's sandbox writable for a user other than root. So a system task is
// launched with it, and does that from the host. It lasts a moment, and takes a sliver of the share of the task's executor.

// The opener's executor gets all of its share but for the least CPU, without which Mesos refuses its task.
var (
	openerShare    = placement.Resources{CPUs: 2, Mem: placement.ToMilli(1)}
	openerExecutor = placement.Resources{CPUs: 1, Mem: openerShare.Mem}
)

// WithOpener returns the launch, and with it the system task that it may need.
func WithOpener(launch msg.Launch) []msg.Launch {
	if !launch.OpenSandbox {
		return []msg.Launch{launch}
	}
	opener := msg.Launch{
		TaskID: launch.TaskID + msg.OpenerSuffix, JobID: "tfmesos " + string(msg.Opener), System: msg.Opener,
		Role: &job.Role{}, Agent: launch.Agent, Executor: launch.Executor, Used: openerShare,
	}
	opener.Used.KeepsOffReserved = launch.Used.KeepsOffReserved
	launch.Used.CPUs -= openerShare.CPUs
	launch.Used.Mem -= openerShare.Mem
	return []msg.Launch{launch, opener}
}

// executorShare returns the part of a launch's resources that is not its task's.
func executorShare(launch msg.Launch) placement.Resources {
	share := placement.Resources{CPUs: placement.ExecutorCPUs, Mem: placement.ExecutorMem}
	if launch.System == msg.Opener {
		share = openerExecutor
	} else if launch.OpenSandbox {
		share.CPUs, share.Mem = share.CPUs-openerShare.CPUs, share.Mem-openerShare.Mem
	}
	share.KeepsOffReserved = launch.Used.KeepsOffReserved
	return share
}

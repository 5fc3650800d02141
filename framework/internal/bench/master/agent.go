package master

import (
	"fmt"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

type agent struct {
	number       int
	id           mesos.AgentID
	hostname, ip string
	whole, free  share
	// offered is nil unless an offer is out.
	offered      *share
	refusedUntil time.Time
	// answered, if set, is closed when its offer comes back.
	answered chan struct{}
}

// newAgent returns one with 8, 4 or 2 simulated GPUs.
func newAgent(number int, large bool) *agent {
	gpus := []int{8, 8, 4, 2}[number%4]
	name := fmt.Sprint("agent-", number)
	a := &agent{number: number, id: mesos.AgentID{Value: name}, hostname: name}
	if large {
		// No agent is ever contacted, and these names lead to no other host.
		a.id.Value, a.hostname = fmt.Sprint(masterID, "-S", number), fmt.Sprintf("gpu-%05d.hall-2.cluster.invalid", number)
		a.ip = fmt.Sprintf("127.100.%d.%d", number/250%250, 1+number%250)
	}
	a.whole = share{cpus: placement.Milli(gpus) * 12_000, mem: placement.Milli(gpus) * 65_536_000}
	for i := range gpus {
		a.whole.gpus = append(a.whole.gpus, fmt.Sprintf("GPU-%08x-0000-4000-8000-%012d", number, i))
	}
	a.free.add(a.whole)
	return a
}

// share is part of an agent.
type share struct {
	cpus, mem placement.Milli
	gpus      []string
}

func (s *share) add(more share) {
	s.cpus, s.mem, s.gpus = s.cpus+more.cpus, s.mem+more.mem, append(s.gpus, more.gpus...)
}

// take reports whether there was enough.
func (s *share) take(used share) bool {
	before := len(s.gpus)
	s.cpus, s.mem = s.cpus-used.cpus, s.mem-used.mem
	s.gpus = slices.DeleteFunc(slices.Clone(s.gpus), func(id string) bool { return slices.Contains(used.gpus, id) })
	return s.cpus >= 0 && s.mem >= 0 && before-len(s.gpus) == len(used.gpus)
}

func (s *share) resources() []mesos.Resource {
	resources := []mesos.Resource{scalar("cpus", s.cpus.Float()), scalar("mem", s.mem.Float())}
	if len(s.gpus) == 0 {
		return resources
	}
	return append(resources, mesos.Resource{Name: gpu.DefaultResource, Type: mesos.SET.Enum(), Set: &mesos.Value_Set{Item: s.gpus}})
}

func scalar(name string, value float64) mesos.Resource {
	return mesos.Resource{Name: name, Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: value}}
}

type task struct {
	id    mesos.TaskID
	on    *agent
	used  share
	state mesos.TaskState
	// system marks a system task, which is answered but not counted.
	system bool
}

func newTask(on *agent, info *mesos.TaskInfo) *task {
	t := &task{id: info.TaskID, on: on, system: strings.HasPrefix(info.TaskID.Value, "tfmesos-")}
	for _, r := range slices.Concat(info.Resources, info.Executor.Resources) {
		switch r.Name {
		case "cpus":
			t.used.cpus += placement.ToMilli(r.Scalar.Value)
		case "mem":
			t.used.mem += placement.ToMilli(r.Scalar.Value)
		default:
			t.used.gpus = append(t.used.gpus, r.Set.GetItem()...)
		}
	}
	return t
}

// report returns what the executor would put in the task's status.
func (t *task) report() []byte {
	report := &tfmesospb.Report{}
	if t.state == mesos.TASK_FINISHED {
		report.Outcome = &tfmesospb.Outcome{ExitCode: new(int32(0)), NoOutputs: true}
	}
	if t.state == mesos.TASK_FINISHED && t.system { // The scheduler reads the part that it asked for.
		report.ExecutorPath, report.Discovery = tfmesospb.PackagedExecutors()[0], &tfmesospb.Discovery{}
		for _, id := range t.on.whole.gpus {
			report.Discovery.Gpus = append(report.Discovery.Gpus, &tfmesospb.FoundGPU{Uuid: id, Model: "simulated"})
		}
	}
	data, _ := proto.Marshal(report) // it has no string that could be invalid
	return data
}

package job

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/proto/cause"
)

// masterRole is what Estimator once called the chief.
const masterRole = "master"

// trainers returns the tasks that compute, the leader first: those of
// TensorFlow's own roles if there are any, and otherwise all but ps and evaluator.
func (r *Run) trainers() []*Task {
	var tasks []*Task
	for _, role := range []string{ChiefRole, masterRole, DefaultRole} {
		tasks = append(tasks, r.tasksOf(func(name string) bool { return name == role })...)
	}
	if len(tasks) == 0 {
		tasks = r.tasksOf(func(name string) bool { return name != PSRole && name != EvaluatorRole })
	}
	return tasks
}

func (r *Run) tasksOf(role func(name string) bool) []*Task {
	return slices.DeleteFunc(slices.Clone(r.Tasks), func(task *Task) bool { return !role(task.Role) })
}

// Decided reports whether the gang's deciders have all finished. One with none runs until it is killed.
func (r *Run) Decided() bool {
	deciders := r.trainers()
	if len(deciders) > 1 && r.Spec.Deciders != AllWorkers {
		deciders = deciders[:1]
	}
	return len(deciders) > 0 && !slices.ContainsFunc(deciders, func(task *Task) bool {
		return task.Last() == nil || task.Last().State != TaskFinished
	})
}

// FirstFailed returns the member that broke a gang whose attempts have all ended.
// Its peers often fail within moments, and news may come in any order, so an end
// from outside the program counts before a mere exit, however early.
func (r *Run) FirstFailed() *Task {
	rank := func(a *Attempt) int {
		switch {
		case a.State == TaskLost:
			return 0
		case a.State != TaskFailed:
			return 3
		case a.Cause == cause.OutOfMemory || a.Signal == "SIGKILL" || a.ExitCode != nil && *a.ExitCode == 137:
			return 1
		}
		return 2
	}
	return slices.MinFunc(r.Tasks, func(a, b *Task) int {
		return cmp.Or(cmp.Compare(rank(a.Last()), rank(b.Last())), a.Last().EndedAt.Compare(b.Last().EndedAt))
	})
}

// PortNamed returns the attempt's port of that name in its role, or 0.
func (r *Role) PortNamed(name string, assigned []int) int {
	if i := slices.IndexFunc(r.Ports, func(port Port) bool { return port.Name == name }); i >= 0 && i < len(assigned) {
		return assigned[i]
	}
	return 0
}

// addresses returns the addresses of the gang's latest attempts, by role.
func (r *Run) addresses() map[string][]string {
	addresses := map[string][]string{}
	for _, task := range r.Tasks {
		addresses[task.Role] = append(addresses[task.Role], task.Last().Address)
	}
	return addresses
}

// Hosts returns those of the addresses of a gang's latest attempts, each once.
func (r *Run) Hosts() (hosts []string) {
	if r.Spec.Gang {
		for _, task := range r.Tasks {
			hosts = append(hosts, hostOf(task.Last().Address))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func addGang(env map[string]string, run *Run, task *Task, attempt *Attempt) {
	addresses := run.addresses()
	env["TFMESOS_DISTRIBUTED"], env["TFMESOS_ADDRESS"] = "1", attempt.Address
	env["TFMESOS_PS_HOSTS"], env["TFMESOS_WORKER_HOSTS"] = "", ""
	for role, list := range addresses {
		env["TFMESOS_"+notInName.ReplaceAllString(strings.ToUpper(role), "_")+"_HOSTS"] = strings.Join(list, ",")
	}

	// tf.distribute refuses a cluster that has a role it does not know, so a helper such as TensorBoard is left out.
	trainers := run.trainers()
	maps.DeleteFunc(addresses, func(role string, _ []string) bool {
		return role != PSRole && !slices.ContainsFunc(trainers, func(t *Task) bool { return t.Role == role })
	})
	config, _ := json.Marshal(map[string]any{ // strings and numbers always encode
		"cluster": addresses, "task": map[string]any{"type": task.Role, "index": task.Index}, "environment": "cloud",
	})
	env["TF_CONFIG"] = string(config)

	if rank := slices.Index(trainers, task); rank >= 0 {
		leader := trainers[0]
		host := hostOf(leader.Last().Address)
		port := strconv.Itoa(run.Spec.Role(leader.Role).PortNamed(TorchPort, leader.Last().Ports))
		size, own := strconv.Itoa(len(trainers)), strconv.Itoa(rank)
		// The first four suit one process for each task. torchrun reads its own, and sets those anew for each of its processes.
		maps.Copy(env, map[string]string{
			"MASTER_ADDR": host, "MASTER_PORT": port, "RANK": own, "WORLD_SIZE": size, "NODE_RANK": own,
			"PET_MASTER_ADDR": host, "PET_MASTER_PORT": port, "PET_NODE_RANK": own, "PET_NNODES": size,
			"PET_NPROC_PER_NODE": strconv.Itoa(max(run.Spec.Role(task.Role).GPUs, 1)),
		})
	}
}

package job

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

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
	// The evaluator must find itself there, and the others must not: a coordinator would wait for it to serve.
	trainers := run.trainers()
	maps.DeleteFunc(addresses, func(role string, _ []string) bool {
		return role != PSRole && (role != EvaluatorRole || task.Role != role) && !slices.ContainsFunc(trainers, func(t *Task) bool { return t.Role == role })
	})
	config, _ := json.Marshal(map[string]any{ // strings and numbers always encode
		"cluster": addresses, "task": map[string]any{"type": task.Role, "index": task.Index}, "environment": "cloud",
	})
	env["TF_CONFIG"] = string(config)

	if rank := slices.Index(trainers, task); rank >= 0 {
		leader := trainers[0]
		address := leader.Last().Address
		host := hostOf(address)
		port := strconv.Itoa(run.Spec.Role(leader.Role).PortNamed(TorchPort, leader.Last().Ports))
		size, own := strconv.Itoa(len(trainers)), strconv.Itoa(rank)
		// The first row suits one process for each task. torchrun reads its own, and sets those anew for each of its processes.
		maps.Copy(env, map[string]string{
			"MASTER_ADDR": host, "MASTER_PORT": port, "RANK": own, "WORLD_SIZE": size, "NODE_RANK": own, "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1",
			"PET_MASTER_ADDR": host, "PET_MASTER_PORT": port, "PET_NODE_RANK": own, "PET_NNODES": size,
			"PET_NPROC_PER_NODE":      strconv.Itoa(max(run.Spec.Role(task.Role).GPUs, 1)),
			"JAX_COORDINATOR_ADDRESS": address[:strings.LastIndex(address, ":")+1] + port, "JAX_NUM_PROCESSES": size, "JAX_PROCESS_ID": own,
		})
	}
}

package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfmesos/tfmesos/framework/client"
)

// maxOwners bounds the series by owner. Those who hold the fewest GPUs are added up as otherOwners, which is no user's name.
const (
	maxOwners   = 50
	otherOwners = "(others)"
)

// maxOutOfUse bounds the series that name a GPU.
const maxOutOfUse = 1000

// Summarize returns the cluster's counts and its agents.
type Summarize func() (client.Summary, []client.Agent, error)

var (
	connected     = describe("mesos_connected", "1 while the scheduler is subscribed to a Mesos master.")
	jobs          = describe("jobs", "Jobs, by the state of their latest run.", "state")
	tasks         = describe("tasks", "Tasks that have not ended, by state.", "state")
	waitingJobs   = describe("queue_jobs", "Jobs that are queued, or have a task that is.")
	queuedGPUs    = describe("queue_gpus", "GPUs that the queued tasks ask for.")
	agents        = describe("agents", "Agents, by whether they take tasks, are drained, or have GPUs that cannot be used.", "state")
	gpus          = describe("gpus", "GPUs, by whether they are free, held by a task, or unavailable.", "state")
	unhealthyGPUs = describe("gpus_unhealthy", "GPUs whose health is not ok.", "health")
	occupiedGPUs  = describe("gpus_occupied", "GPUs that a process outside Mesos fills.")
	outOfUse      = describe("gpu_out_of_use", "1 for each GPU that is not healthy or is occupied, with the evidence.", "host", "gpu", "why", "reason")
	idleGPUs      = describe("gpus_idle", "GPUs that are held, and have done next to no work for ten minutes.")
	simulatedGPUs = describe("gpus_simulated", "GPUs that are simulated.")
	ownedGPUs     = describe("owner_gpus", "GPUs that each user's jobs hold.", "owner")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(namespace+"_"+name, help, labels, nil)
}

// state collects the gauges at each scrape.
type state struct{ summarize Summarize }

// Describe sends nothing, which leaves the registry to learn of the metrics from Collect.
func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(out chan<- prometheus.Metric) {
	sum, all, err := s.summarize()
	if err != nil {
		out <- prometheus.NewInvalidMetric(jobs, err)
		return
	}
	up := 0
	if sum.Offline == "" {
		up = 1
	}
	for desc, value := range map[*prometheus.Desc]int{
		connected: up, waitingJobs: sum.Waiting, queuedGPUs: sum.QueuedGPUs, idleGPUs: sum.GPUs.Idle, simulatedGPUs: sum.GPUs.Simulated,
	} {
		sendOne(out, desc, value)
	}

	byTask := map[client.TaskState]int{
		client.TaskQueued: 0, client.TaskStaging: 0, client.TaskStarting: 0, client.TaskRunning: 0, client.TaskUnreachable: 0,
	}
	maps.Copy(byTask, sum.Tasks)
	send(out, jobs, sum.Jobs)
	send(out, tasks, byTask)
	send(out, agents, countAgents(all))
	send(out, gpus, map[string]int{"free": sum.GPUs.Free, "held": sum.GPUs.Held, "unavailable": sum.GPUs.Unavailable})
	send(out, ownedGPUs, largest(sum.Owners))
	sendOutOfUse(out, all)
}

// sendOutOfUse counts and names the GPUs that get no task. Two agents of one host may declare the same.
func sendOutOfUse(out chan<- prometheus.Metric, all []client.Agent) {
	occupied, sent := 0, map[[2]string]bool{}
	byHealth := map[client.Health]int{client.Suspect: 0, client.Missing: 0, client.Faulty: 0, client.Quarantined: 0, client.Disabled: 0}
	for _, agent := range all {
		for _, gpu := range agent.GPUs {
			if gpu.Health != client.Healthy {
				byHealth[gpu.Health]++
			}
			if gpu.State == client.GPUOccupied {
				occupied++
			} else if gpu.Health == client.Healthy {
				continue
			}
			if key := [2]string{agent.Host, gpu.ID}; !sent[key] && len(sent) < maxOutOfUse {
				sent[key] = true
				sendOne(out, outOfUse, 1, agent.Host, gpu.ID, gpu.Condition(), gpu.Reason)
			}
		}
	}
	sendOne(out, occupiedGPUs, occupied)
	send(out, unhealthyGPUs, byHealth)
}

func send[T ~string](out chan<- prometheus.Metric, desc *prometheus.Desc, counts map[T]int) {
	for label, count := range counts {
		sendOne(out, desc, count, string(label))
	}
}

func sendOne(out chan<- prometheus.Metric, desc *prometheus.Desc, value int, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	out <- metric
}

func countAgents(all []client.Agent) map[string]int {
	byState := map[string]int{"active": 0, "drained": 0, "problem": 0}
	for _, agent := range all {
		switch {
		case agent.Drained:
			byState["drained"]++
		case agent.Problem != "":
			byState["problem"]++
		default:
			byState["active"]++
		}
	}
	return byState
}

func largest(owners map[string]int) map[string]int {
	kept := map[string]int{}
	for rank, name := range slices.SortedFunc(maps.Keys(owners), func(a, b string) int {
		return cmp.Or(cmp.Compare(owners[b], owners[a]), cmp.Compare(a, b))
	}) {
		if rank < maxOwners {
			kept[name] = owners[name]
		} else {
			kept[otherOwners] += owners[name]
		}
	}
	return kept
}

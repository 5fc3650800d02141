package simulation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// maxInstances of a service fit the smallest cluster, if they have no GPU.
const maxInstances = 4

// instances returns a number of tasks with that many GPUs that fits the cluster when it is empty.
func (u *users) instances(gpus int) int {
	if gpus == 0 {
		return u.intN(maxInstances + 1)
	}
	return u.intN(min(maxInstances, u.gpus()/gpus) + 1)
}

// deploy starts a service, or gives one a new definition.
func (u *users) deploy(id string) {
	gpus := u.intN(3)
	role := u.role(job.DefaultRole, u.instances(gpus), gpus)
	role.Cmd = string(pick(u, serves, serves, serves, serves, flaky))
	if u.chance(0.4) {
		role.HealthChecks = []job.HealthCheck{{Command: "true"}}
	}
	spec := job.Spec{
		ID: id, Roles: []job.Role{role}, LostRetries: manyLosses, Priority: u.priority(), KillOldest: u.chance(0.5), Preemptible: u.chance(0.3),
		Restart: job.RestartAlways, Retries: job.Unlimited, Backoff: job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 10},
		Upgrade: &job.Upgrade{MinimumHealthCapacity: pick(u, 0, 0.5, 1), MaximumOverCapacity: pick(u, 0, 0.5, 1)},
	}
	if len(u.jobIDs) > 0 && u.chance(0.1) {
		if other := pick(u, u.jobIDs...); other != id {
			spec.Dependencies = []string{other}
		}
	}
	run, restart := &job.Run{ID: u.newID("r"), Spec: spec}, u.chance(0.3)
	u.request(fmt.Sprintf("deploys %s, capacity %v to %v", describeSpec(&spec), spec.Upgrade.MinimumHealthCapacity, 1+spec.Upgrade.MaximumOverCapacity),
		func(s *scheduler.Scheduler) error {
			return s.Apply(u.now(), scheduler.Submit{Deployment: u.newID("d"), Runs: []*job.Run{run}, Restart: restart})
		},
		func() {
			if run.Seq == 0 { // it only scaled the service
				return
			}
			u.oracle.promise([]*job.Run{run})
			if run.Service.Replaces != "" {
				u.counts["services replaced"]++
			}
		})
}

// runService starts a service, and changes it a few times while the faults last.
func (u *users) runService() {
	id := u.newID("/s")
	u.deploy(id)
	u.jobIDs = append(u.jobIDs, id)
	for range u.intN(6) {
		u.after(u.between(0, u.calmAt-u.clock), func() { pick(u, u.deploy, u.deploy, u.scale, u.scale, u.killInstance)(id) })
	}
}

func (u *users) scale(id string) {
	u.request("scales "+id, func(s *scheduler.Scheduler) error {
		run, err := service(s, id)
		if err != nil {
			return err
		}
		return s.Apply(u.now(), scheduler.Scale{Deployment: u.newID("d"), JobID: id, Instances: u.instances(run.Spec.Roles[0].GPUs)})
	}, func() { u.counts["services scaled"]++ })
}

func (u *users) killInstance(id string) {
	u.request("kills an instance of "+id, func(s *scheduler.Scheduler) error {
		run, err := service(s, id)
		if err != nil || len(run.Tasks) == 0 {
			return err
		}
		last := pick(u, run.Tasks...).Last()
		if last == nil {
			return nil
		}
		return s.Apply(u.now(), scheduler.KillTasks{Deployment: pick(u, "", u.newID("d")), TaskIDs: []string{last.ID}})
	}, nil)
}

// tidyServices kills every service but one, which has the cluster to itself once
// the jobs are done. It must come to be what its user last asked for, and is killed then.
func (u *users) tidyServices() {
	spared := false
	for _, run := range u.services() {
		switch {
		case run.KillRequested:
		case !spared && program(run.Spec.Roles[0].Cmd) == serves && len(run.Spec.Dependencies) == 0 && !u.converged(run):
			spared = true
		default:
			u.kill(run.Spec.ID)
		}
	}
}

// converged reports whether the service's deployment is over, and exactly its instances really run.
func (u *users) converged(run *job.Run) bool {
	running := 0
	for _, a := range u.agents {
		for _, t := range a.tasks {
			if t.JobID == run.Spec.ID && t.alive() {
				if running++; t.slot.runID != run.ID || t.state != job.TaskRunning {
					return false
				}
			}
		}
	}
	if running != run.Spec.Roles[0].Instances || run.Service.Deployment.State == job.Deploying ||
		slices.ContainsFunc(u.oracle.runs, func(old *job.Run) bool { return old != run && old.Spec.ID == run.Spec.ID && old.Result == nil }) {
		return false
	}
	u.counts["services that converged"]++
	return true
}

func service(s *scheduler.Scheduler, id string) (*job.Run, error) {
	if s.Job(id) == nil {
		return nil, job.NotFound(id)
	}
	return s.Job(id).Runs[0], s.Job(id).CheckService()
}

// jobs returns the latest submission of each job, the oldest first.
func (u *users) jobs() (jobs []*job.Submission) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(u.jobIDs))) {
		if sub := u.server.scheduler.Job(id); sub != nil {
			jobs = append(jobs, sub)
		}
	}
	seq := func(sub *job.Submission) uint64 { return cmp.Or(u.oracle.run(sub.ID), sub.Runs[0]).Seq }
	slices.SortFunc(jobs, func(a, b *job.Submission) int { return cmp.Compare(seq(a), seq(b)) })
	return jobs
}

func (u *users) services() (live []*job.Run) {
	for _, sub := range u.jobs() {
		if sub.Runs[0].Service != nil && !sub.Ended() {
			live = append(live, sub.Runs[0])
		}
	}
	return live
}

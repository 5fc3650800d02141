package simulation

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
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

func (u *users) hostsWith(gpus int) int {
	return len(slices.DeleteFunc(slices.Clone(u.agents), func(a *agent) bool { return len(a.cards) < gpus }))
}

// service returns a definition of one.
func (u *users) service(id string) job.Spec {
	gpus := u.intN(3)
	role := u.role(job.DefaultRole, u.instances(gpus), gpus)
	role.Cmd = pick(u, serves, serves, serves, serves, flaky, fails)
	if u.chance(0.4) {
		role.HealthChecks = []job.HealthCheck{{Command: "true"}}
	}
	if u.chance(0.2) {
		role.Instances, role.Constraints = min(role.Instances, u.hostsWith(gpus)), []job.Constraint{{Field: "hostname", Operator: job.Unique}}
	}
	return job.Spec{
		ID: id, Roles: []job.Role{role}, LostRetries: manyLosses, Priority: u.priority(), KillOldest: u.chance(0.5), Preemptible: u.chance(0.3),
		Restart: job.RestartAlways, Retries: job.Unlimited, Backoff: job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 10},
		Upgrade: &job.Upgrade{MinimumHealthCapacity: pick(u, 0, 0.5, 1), MaximumOverCapacity: pick(u, 0, 0.5, 1)}, RolloutTimeoutSeconds: pick(u, 0, 1+u.intN(20)),
	}
}

// deploy starts a service, or gives one a new definition.
func (u *users) deploy(id string) {
	spec := u.service(id)
	if len(u.jobIDs) > 0 && u.chance(0.25) {
		if other := pick(u, u.jobIDs...); other != id {
			spec.Dependencies, spec.AfterAny = []string{other}, u.chance(0.3)
		}
	}
	verb, replaces := "starts a service", slices.ContainsFunc(u.services(), func(run *job.Run) bool { return run.Spec.ID == id })
	if replaces {
		verb = "replaces a service"
	}
	u.request(verb, fmt.Sprintf("%s, capacity %v to %v", describeSpec(&spec), spec.Upgrade.MinimumHealthCapacity, 1+spec.Upgrade.MaximumOverCapacity),
		func(c *control.Control) error {
			return u.oracle.answered(c.Submit(auth.Operator, "app.json", []job.Spec{spec}, control.Mode{Replace: true}, nil))
		})
}

// runService starts a service, and changes it a few times while the faults last.
func (u *users) runService() {
	id := u.newID("/s")
	u.deploy(id)
	u.jobIDs = append(u.jobIDs, id)
	for range u.intN(6) {
		u.after(u.between(0, u.calmAt-u.clock), func() { pick(u, u.deploy, u.deploy, u.restart, u.rollBack, u.scale, u.scale, u.killInstance)(id) })
	}
}

func (u *users) restart(id string) {
	u.request("restarts", id, func(c *control.Control) error { return u.oracle.answered(c.Restart(auth.Operator, id, nil)) })
}

func (u *users) rollBack(id string) {
	u.request("rolls back", id, func(c *control.Control) error { return u.oracle.answered(c.Rollback(auth.Operator, id, "", nil)) })
}

func (u *users) scale(id string) {
	if j, err := u.server.control.Records.Job(id, ""); err == nil {
		instances := math.MaxInt
		for _, run := range slices.Concat(j.Runs, j.Replaced) { // it may go back to any of them
			role := run.Spec.Roles[0]
			if instances = min(instances, u.instances(role.GPUs)); len(role.Constraints) > 0 {
				instances = min(instances, u.hostsWith(role.GPUs))
			}
		}
		u.request("scales", fmt.Sprint(id, " to ", instances), func(c *control.Control) error {
			return u.oracle.answered(c.Scale(auth.Operator, id, instances, nil))
		})
	}
}

func (u *users) killInstance(id string) {
	j, err := u.server.control.Records.Job(id, "")
	if err != nil || len(j.Runs[0].Tasks) == 0 {
		return
	}
	if last := pick(u, j.Runs[0].Tasks...).Last(); last != nil {
		change := control.Change{KillTasks: []string{last.ID}, Deployment: pick(u, "", u.newID("d"))}
		u.request("kills an instance", last.ID, func(c *control.Control) error {
			admitted, err := c.Admit(auth.Operator, change)
			if err != nil {
				return err
			}
			return admitted.Apply()
		})
	}
}

// windDownServices kills every service but one, which has the cluster to itself once
// the jobs are done. It must come to be what its user last asked for, and is killed then.
func (u *users) windDownServices() {
	spared := false
	for _, run := range u.services() {
		switch {
		case run.KillRequested:
		case !spared && run.Spec.Roles[0].Cmd == serves && len(run.Spec.Dependencies) == 0 && !u.converged(run):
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
		slices.ContainsFunc(u.oracle.runs, func(old *job.Run) bool { return old.ID != run.ID && old.Spec.ID == run.Spec.ID && old.Result == nil }) {
		return false
	}
	u.counts["services that converged"]++
	return true
}

func (u *users) services() (live []*job.Run) {
	for _, sub := range u.jobs() {
		if sub.Runs[0].Service != nil && !sub.Ended() {
			live = append(live, sub.Runs[0])
		}
	}
	return live
}

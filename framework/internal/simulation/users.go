package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// program is a job's command, which says how it behaves.
type program string

const (
	succeeds program = "succeeds"
	fails    program = "fails"
	flaky    program = "flaky"
	serves   program = "serves" // until it is killed
)

const (
	image = "tensorflow:2"
	// manyLosses is more than any seed can cause.
	manyLosses = 1000
	// operatorWaits is how long the calm lasts before an operator steps in.
	operatorWaits = 10 * time.Minute
)

// users submit and kill jobs, and look after the cluster.
type users struct {
	actor
	jobIDs []string
}

func newUsers(w *world) *users {
	u := &users{actor: w.newActor("users")}
	for range 3 + u.intN(8) {
		u.after(u.between(0, pick(u, u.calmAt/4, u.calmAt-time.Second)), u.submit)
	}
	for range pick(u, 0, 0, 1, 1, 2) {
		u.after(u.between(0, u.calmAt/2), u.runService)
	}
	for range u.intN(6) {
		u.after(u.between(0, u.calmAt-time.Second), pick(u, u.killAny, u.killAny, u.retry, u.drain, u.examine, u.prune))
	}
	u.after(u.calmAt, func() { u.every(5*time.Second, u.tidy) })
	return u
}

// request has the server do something. Done, if set, runs if the user hears that it has.
func (u *users) request(what string, do func(*scheduler.Scheduler) error, done func()) {
	var err error
	u.server.enqueue(input{
		apply: func() {
			if err = do(u.server.scheduler); err != nil {
				what += ", which is refused"
			}
			u.log("user", "%s", what)
		},
		settle: func() {
			if err == nil && done != nil {
				done()
			}
		},
	})
}

func (u *users) role(name string, instances, gpus int) job.Role {
	role := job.Role{
		Name: name, Instances: instances, CPUs: pick(u, 0.25, 0.5, 0.75), Mem: 512, GPUs: gpus, Check: job.CheckEnforce, KillGraceSeconds: 5,
		Cmd: string(pick(u, succeeds, succeeds, succeeds, succeeds, succeeds, flaky, fails, serves)),
	}
	if u.chance(0.3) {
		role.Container = &job.Container{Image: image, ForcePull: u.chance(0.2)}
	}
	return role
}

func (u *users) priority() int { return pick(u, 0, 0, 0, -5, 5, 10) }

func (u *users) gpus() (count int) {
	for _, a := range u.agents {
		count += len(a.cards)
	}
	return count
}

// gangRoles returns roles that fit the cluster when it is empty.
func (u *users) gangRoles() []job.Role {
	each := pick(u, 1, 1, 2)
	roles := []job.Role{u.role(job.DefaultRole, 1+u.intN(min(u.gpus()/each, max(len(u.agents)/8, 4))), each), u.role(job.PSRole, 1, 0)}
	roles[1].Cmd = string(serves)
	for i := range roles {
		roles[i].Ports = []job.Port{{Name: job.PeerPort}, {Name: job.TorchPort}}
	}
	return roles
}

func (u *users) spec() (spec job.Spec, kind string) {
	spec = job.Spec{ID: u.newID("/j"), LostRetries: pick(u, manyLosses, manyLosses, 0, 2), Priority: u.priority(), Owner: pick(u, "a", "b", "c")}
	if len(u.jobIDs) > 0 && u.chance(0.1) {
		spec.ID = pick(u, u.jobIDs...)
	} else if len(u.jobIDs) > 0 && u.chance(0.25) {
		spec.Dependencies = []string{pick(u, u.jobIDs...)}
	}
	if spec.Restart = pick(u, job.RestartNever, job.RestartNever, job.RestartOnFailure, job.RestartAlways); spec.Restart != job.RestartNever {
		spec.Retries, spec.Backoff = u.intN(3), job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 10}
	}
	spec.Preemptible = u.chance(0.4)
	if u.chance(0.1) {
		spec.TimeoutSeconds = 5 + u.intN(60)
	}
	switch kind = pick(u, "plain job", "plain job", "gang", "sweep"); kind {
	case "gang":
		spec.Gang, spec.Deciders, spec.Roles = true, pick(u, job.Leader, job.AllWorkers), u.gangRoles()
	case "sweep":
		spec.Sweep, spec.Roles = &job.Sweep{MaxParallel: u.intN(3)}, []job.Role{u.role(job.DefaultRole, 1, u.intN(3))}
	default:
		spec.Roles = []job.Role{u.role(job.DefaultRole, pick(u, 0, 1, 1, 1, 1, 2, 2, 3)*max(len(u.agents)/4, 1), u.intN(3))}
	}
	return spec, kind
}

func (u *users) submit() {
	spec, kind := u.spec()
	first := u.newID("r")
	runs := []*job.Run{{ID: first, Submission: first, Spec: spec}}
	for i := range 1 + u.intN(3) {
		if spec.Sweep != nil {
			runs = append(runs, &job.Run{ID: u.newID("r"), Submission: first, Experiment: i + 1, Spec: spec})
		}
	}
	u.jobIDs = append(u.jobIDs, spec.ID)
	u.request(fmt.Sprintf("submits the %s %s", kind, describeSpec(&spec)),
		func(s *scheduler.Scheduler) error {
			if err := u.server.config.Sharing.Admit(&spec); err != nil {
				return err
			}
			return s.Apply(u.now(), scheduler.Submit{Runs: runs})
		},
		func() {
			u.counts[kind+"s submitted"]++
			u.oracle.promise(runs)
		})
}

// retry runs the experiments of each sweep again that did not succeed.
func (u *users) retry() {
	var runs []*job.Run
	u.request("retries experiments", func(s *scheduler.Scheduler) error {
		for _, sub := range u.jobs() {
			for _, old := range sub.Runs {
				if old.Spec.Sweep != nil && old.Retriable() {
					runs = append(runs, &job.Run{ID: u.newID("r"), Submission: sub.ID, Experiment: old.Experiment, Spec: old.Spec})
				}
			}
		}
		return s.Apply(u.now(), scheduler.Submit{Runs: runs})
	}, func() { u.oracle.promise(runs) })
}

func (u *users) killAny() {
	if len(u.jobIDs) > 0 {
		u.kill(pick(u, u.jobIDs...))
	}
}

func (u *users) kill(id string) {
	u.request("kills "+id, func(s *scheduler.Scheduler) error { return s.Apply(u.now(), scheduler.Kill{JobID: id}) }, func() { u.counts["kills"]++ })
}

func (u *users) drain() {
	host, evict := pick(u, u.agents...).host, u.chance(0.7)
	u.request(fmt.Sprintf("drains %s, evicting: %t", host, evict),
		func(s *scheduler.Scheduler) error { return s.Apply(u.now(), scheduler.Drain{Host: host, Evict: evict}) }, func() { u.counts["drains"]++ })
}

func (u *users) examine() {
	role := u.role(job.DefaultRole, 1, 1)
	u.request("has every GPU checked", func(s *scheduler.Scheduler) error {
		return s.Apply(u.now(), scheduler.Examine{Role: &role, Full: u.chance(0.3)})
	}, nil)
}

func (u *users) prune() {
	keep := job.Retention{For: u.between(time.Millisecond, 30*time.Second)}
	u.request("prunes what ended "+keep.For.String()+" ago", func(s *scheduler.Scheduler) error {
		return s.Apply(u.now(), scheduler.Prune{Keep: keep, Limit: 1 + u.intN(10), Pruned: new([]*job.Run)})
	}, nil)
}

// tidy does what work cannot end without: it kills what would run for ever, and puts hosts and GPUs back in use.
func (u *users) tidy() {
	u.tidyServices()
	for _, run := range u.oracle.runs {
		if run.Result == nil && run.Service == nil && !run.KillRequested && program(run.Spec.Roles[0].Cmd) == serves {
			u.kill(run.Spec.ID)
		}
	}
	if u.clock > u.calmAt+operatorWaits {
		u.clearSuspects()
	}
	for _, a := range u.agents {
		if _, drained := u.oracle.fleet.Drained[a.host]; drained {
			u.request("undrains "+a.host, func(s *scheduler.Scheduler) error { return s.Apply(u.now(), scheduler.Undrain{Host: a.host}) }, nil)
		}
		for _, c := range a.cards {
			if _, out := u.oracle.fleet.OutOfUse[c.id]; out {
				u.counts["GPUs quarantined"]++
				u.request("enables "+c.id, func(s *scheduler.Scheduler) error { return s.Apply(u.now(), scheduler.EnableGPU{Name: c.id}) }, nil)
			}
		}
	}
}

// clearSuspects ends the inquests that wait for a neighbouring GPU which a service holds for good.
func (u *users) clearSuspects() {
	for _, a := range u.server.scheduler.GPUs() {
		for _, device := range a.GPUs {
			if device.Health == msg.Suspect && len(u.services()) > 0 {
				u.request("enables "+device.ID, func(s *scheduler.Scheduler) error { return s.Apply(u.now(), scheduler.EnableGPU{Name: device.ID}) }, nil)
			}
		}
	}
}

// refusedLikeABadImage reports whether Docker refused the task three times, and was well again each time that the scheduler looked.
func refusedLikeABadImage(task *job.Task) bool {
	return len(slices.DeleteFunc(slices.Clone(task.Attempts), func(a *job.Attempt) bool { return a.Cause != cause.GPURuntimeFailed || a.Uncounted })) >= 3
}

// mustSucceed reports whether only the cluster could make the run fail, and the job allows for that.
func (u *users) mustSucceed(run *job.Run) bool {
	spec := &run.Spec
	// A server waits for a faulty GPU to be mended. A scheduler that ends with its jobs does not.
	outlastsFaults := u.server.config.DiscoverAll || u.counts["a GPU falls off the bus"]+u.counts["Docker refuses GPUs"] == 0
	return outlastsFaults && !slices.ContainsFunc(run.Tasks, refusedLikeABadImage) && run.Service == nil && spec.LostRetries == manyLosses && spec.TimeoutSeconds == 0 && len(spec.Dependencies) == 0 && !run.KillRequested &&
		u.counts["a GPU breaks"] == 0 && !slices.ContainsFunc(spec.Roles, func(role job.Role) bool {
		return program(role.Cmd) != succeeds && role.Name != job.PSRole
	})
}

package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// A job's command says how it behaves.
const (
	succeeds = "succeeds"
	fails    = "fails"
	flaky    = "flaky"
	serves   = "serves" // until it is killed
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
	jobIDs   []string
	owners   map[string]string       // by job id
	accounts map[string]*job.Account // by user
	// No fault strikes before undisturbedUntil.
	undisturbedUntil time.Duration
	// Deferred jobs and lowered limits are left as they are until changesStayUntil.
	changesStayUntil time.Duration
}

func newUsers(w *world) *users {
	u := &users{actor: w.newActor("users"), owners: map[string]string{}, accounts: map[string]*job.Account{}}
	for range 3 + u.intN(8) {
		u.after(u.between(0, pick(u, u.calmAt/4, u.calmAt-time.Second)), func() { u.submit(u.spec()) })
	}
	for range pick(u, 0, 0, 1, 1, 2) {
		u.after(u.between(0, u.calmAt/2), u.runService)
	}
	for range u.intN(8) {
		u.after(u.between(0, u.calmAt-time.Second), pick(u, u.killAny, u.killAny, u.retry, u.retry, u.giveAccount, u.drain, u.checkGPUs, u.prune))
	}
	for range pick(u, 0, u.intN(12)) {
		u.after(u.between(0, pick(u, u.calmAt/3, u.calmAt-time.Second)), pick(u, u.deferAny, u.deferAny, u.update, u.update, u.killExperiment, u.reconfigure))
	}
	u.changesStayUntil = u.calmAt + pick(u, 0, 0, staleFor+30*time.Second)
	if u.chance(0.3) {
		u.after(u.between(0, u.calmAt/4), u.runPipeline)
	}
	switch percent := u.intN(100); {
	case percent < 10:
		u.fillAndPreempt()
	case percent < 20:
		u.compete()
	case percent < 35:
		u.competeAfterARestart()
	}
	u.after(u.calmAt, func() { u.every(5*time.Second, u.windDown) })
	return u
}

// request has the server do something, and counts it under its verb if the user hears that it has.
func (u *users) request(verb, object string, do func(*control.Control) error) {
	u.server.request(func(c *control.Control) {
		u.log("user", "%s %s", verb, object)
		if err := do(c); err != nil {
			u.log("user", "%s %s, which fails", verb, object)
		} else {
			u.counts["a user "+verb]++
		}
	})
}

// as returns who a user is to the server.
func (u *users) as(name string) auth.Identity {
	return auth.Identity{User: name, Role: auth.User, RunAs: u.accounts[name]}
}

// giveAccount gives a user's tasks an account from now on, so that a retry differs from the first run.
func (u *users) giveAccount() {
	name := pick(u, "a", "b", "c")
	u.accounts[name] = &job.Account{Name: name, IDs: "1000:1000"}
}

func (u *users) role(name string, instances, gpus int) job.Role {
	role := job.Role{
		Name: name, Instances: instances, CPUs: pick(u, 0.25, 0.5, 0.75), Mem: 512, GPUs: gpus, Check: job.CheckEnforce, KillGraceSeconds: 5,
		Cmd: pick(u, succeeds, succeeds, succeeds, succeeds, succeeds, flaky, fails, serves),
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
	roles[1].Cmd = serves
	if u.chance(0.3) && roles[0].Instances < 4 {
		roles = append(roles, u.role("board", 1, min(u.intN(2), u.gpus()-roles[0].Instances*each)))
		roles[2].Helper = true
	}
	for i := range roles {
		roles[i].Ports = []job.Port{{Name: job.PeerPort}, {Name: job.TorchPort}}
	}
	return roles
}

func (u *users) spec() (spec job.Spec, kind string) {
	spec = job.Spec{ID: u.newID("/j"), LostRetries: pick(u, manyLosses, manyLosses, 0, 2), Priority: u.priority(), Owner: pick(u, "a", "b", "c")}
	if len(u.jobIDs) > 0 && u.chance(0.1) {
		spec.ID = pick(u, u.jobIDs...) // perhaps another user's
	} else if len(u.jobIDs) > 0 && u.chance(0.25) {
		spec.Dependencies, spec.AfterAny = []string{pick(u, u.jobIDs...)}, u.chance(0.3)
		spec.Owner = cmp.Or(u.owners[spec.Dependencies[0]], spec.Owner)
	}
	if spec.Restart = pick(u, job.RestartNever, job.RestartNever, job.RestartOnFailure, job.RestartAlways); spec.Restart != job.RestartNever {
		spec.Retries, spec.Backoff = u.intN(3), job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 10}
	}
	spec.Preemptible, spec.AtMostOnce = u.chance(0.4), spec.Restart == job.RestartNever && spec.LostRetries == 0 && u.chance(0.7)
	if u.chance(0.1) {
		spec.TimeoutSeconds = 5 + u.intN(60)
	}
	switch kind = pick(u, "plain job", "plain job", "gang", "sweep"); kind {
	case "gang":
		spec.Gang, spec.Deciders, spec.Roles = true, pick(u, job.Leader, job.AllWorkers), u.gangRoles()
	case "sweep":
		spec.Sweep, spec.Roles = &job.Sweep{Sets: make([][]job.Param, 2+u.intN(3)), MaxParallel: u.intN(3)}, []job.Role{u.role(job.DefaultRole, 1, u.intN(3))}
	default:
		spec.Roles = []job.Role{u.role(job.DefaultRole, pick(u, 0, 1, 1, 1, 1, 2, 2, 3)*max(len(u.agents)/4, 1), u.intN(3))}
	}
	return spec, kind
}

// fillAndPreempt gives about every GPU to a preemptible task, and then submits an urgent one. Chance alone seldom does.
func (u *users) fillAndPreempt() {
	filler := job.Spec{ID: u.newID("/j"), Owner: "a", Priority: -10, Preemptible: true, Roles: []job.Role{u.role(job.DefaultRole, u.gpus()-u.intN(2), 1)}}
	filler.Roles[0].Cmd = serves
	urgent := job.Spec{ID: u.newID("/j"), Owner: "a", Priority: 20, Roles: []job.Role{u.role(job.DefaultRole, 1, 1+u.intN(2))}}
	u.after(time.Second, func() { u.submit(filler, "plain job") })
	u.after(u.between(5*time.Second, 30*time.Second), func() { u.submit(urgent, "plain job") })
	u.undisturbedUntil = pick(u, 0, 45*time.Second, 45*time.Second) // checkPreemption tells most before the first fault
}

// compete has two users each ask for every GPU, so that their shares decide. Chance alone seldom does.
func (u *users) compete() {
	for _, owner := range []string{"a", "c"} {
		u.after(u.between(0, 2*time.Second), func() { u.submit(u.askForAll(owner, succeeds), "plain job") })
	}
}

func (u *users) askForAll(owner, cmd string) job.Spec {
	spec := job.Spec{ID: u.newID("/j"), Owner: owner, LostRetries: manyLosses, Roles: []job.Role{u.role(job.DefaultRole, min(u.gpus(), 8), 1)}}
	spec.Roles[0].Cmd, spec.Roles[0].Container = cmd, nil
	return spec
}

// competeAfterARestart has one user take every GPU for a while. Then the job is pruned, the scheduler is killed, and the user competes with another.
func (u *users) competeAfterARestart() {
	before := u.askForAll("c", serves)
	u.after(time.Second, func() { u.submit(before, "plain job") })
	u.after(25*time.Second, func() { u.kill(before.ID) })
	u.after(33*time.Second, u.prune)
	u.after(35*time.Second, func() {
		if !u.server.up {
			return
		}
		u.chaos.struck = true
		u.server.crashFor("while idle", time.Second)
		u.after(2*time.Second, u.compete)
	})
}

func (u *users) submit(spec job.Spec, kind string) {
	u.jobIDs, u.owners[spec.ID] = append(u.jobIDs, spec.ID), cmp.Or(u.owners[spec.ID], spec.Owner)
	u.request("submits a "+kind, describeSpec(&spec), func(c *control.Control) error {
		return u.oracle.answered(c.Submit(u.as(spec.Owner), "job.json", []job.Spec{spec}, control.Mode{}, nil))
	})
}

// retry runs again whatever has failed or was killed, but for services.
func (u *users) retry() {
	for _, j := range u.jobs() {
		if spec := j.Spec(); !spec.IsService() && slices.ContainsFunc(j.Runs, (*job.Run).Retriable) {
			u.request("retries", spec.ID, func(c *control.Control) error {
				return u.oracle.answered(c.Retry(u.as(spec.Owner), control.Retry{IDs: []string{spec.ID}}, nil))
			})
		}
	}
}

func (u *users) jobs() []*view.Job { return u.server.control.Records.Jobs() }

func (u *users) killAny() {
	if len(u.jobIDs) > 0 {
		u.kill(pick(u, u.jobIDs...))
	}
}

func (u *users) kill(id string) {
	u.request("kills", id, func(c *control.Control) error {
		return u.oracle.answered(c.KillAll(auth.Operator, []control.Target{{JobID: id}}))
	})
}

func (u *users) drain() {
	host, evict := pick(u, u.agents...).host, u.chance(0.7)
	u.request("drains", fmt.Sprintf("%s, evicting: %t", host, evict), func(c *control.Control) error { return c.Drain(auth.Operator, host, evict) })
}

func (u *users) checkGPUs() {
	spec, full := job.Spec{ID: "/doctor", Roles: []job.Role{u.role(job.DefaultRole, 1, 1)}}, u.chance(0.3)
	u.request("checks", "every GPU", func(c *control.Control) error {
		_, err := c.Examine(auth.Operator, &spec, full)
		return err
	})
}

func (u *users) prune() {
	keep := job.Retention{For: u.between(time.Millisecond, 30*time.Second)}
	u.request("prunes", "what ended "+keep.For.String()+" ago", func(c *control.Control) error {
		_, err := c.Prune(keep)
		return err
	})
}

// windDown does what work cannot end without: it kills what would run for ever, and puts hosts and GPUs back in use.
func (u *users) windDown() {
	u.windDownServices()
	u.windDownChanges()
	for _, run := range u.oracle.runs {
		if run.Result == nil && run.Service == nil && !run.KillRequested && run.Spec.Roles[0].Cmd == serves {
			u.kill(run.Spec.ID)
		}
	}
	if u.clock > u.calmAt+operatorWaits {
		u.clearSuspects()
	}
	for _, a := range u.agents {
		if _, drained := u.oracle.fleet.Drained[a.host]; drained {
			u.request("undrains", a.host, func(c *control.Control) error { return c.Undrain(auth.Operator, a.host) })
		}
		for _, c := range a.cards {
			if _, out := u.oracle.fleet.OutOfUse[c.id]; out {
				u.counts["GPUs quarantined"]++
				u.enable(c.id)
			}
		}
	}
}

func (u *users) enable(gpuID string) {
	u.request("enables", gpuID, func(c *control.Control) error { return c.EnableGPU(auth.Operator, gpuID) })
}

// clearSuspects ends each GPU diagnosis that waits for a neighbouring GPU which a service keeps for good.
func (u *users) clearSuspects() {
	list, _ := u.server.control.GPUs() // a view cannot fail here
	for _, a := range list.Agents {
		for _, device := range a.GPUs {
			if device.Health == client.Suspect && len(u.services()) > 0 {
				u.enable(device.ID)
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
	sound := run.Service == nil && !slices.ContainsFunc(spec.Roles, func(role job.Role) bool { return role.Cmd != succeeds && role.Name != job.PSRole && !role.Helper })
	patient := spec.LostRetries == manyLosses && !timedOut(run) && (len(spec.Dependencies) == 0 || spec.AfterAny) && !run.KillRequested
	// A server waits for a faulty GPU to be mended. A scheduler that ends with its jobs does not.
	outlastsFaults := u.server.config.Fleet.Server || u.counts["a GPU falls off the bus"]+u.counts["Docker refuses GPUs"] == 0
	mayLookUnsound := u.counts["a GPU breaks"] > 0 || slices.ContainsFunc(run.Tasks, refusedLikeABadImage)
	return sound && patient && !u.server.outputsLost[run.ID] && outlastsFaults && !mayLookUnsound
}

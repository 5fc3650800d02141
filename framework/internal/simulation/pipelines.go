package simulation

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// day is the parameter by which a pipeline's steps are paired.
const day = "DAY"

func dayOf(run *job.Run) string {
	if i := slices.IndexFunc(run.Params, func(p job.Param) bool { return p.Name == day }); i >= 0 {
		return run.Params[i].Value
	}
	return ""
}

// pipeline is a group of sweeps, each of which depends on the one before, and perhaps a service.
type pipeline struct {
	*users
	id    string
	steps []job.Spec
	// days is the same for every step. Values has, for each, how many experiments it has for a day.
	days   int
	values []int
	// plainFirst says that the first step is no sweep after all.
	plainFirst bool
}

// runPipeline submits one, and then does to it what its user would from night to night.
func (u *users) runPipeline() {
	p := &pipeline{users: u, id: u.newID("/p"), days: 1 + u.intN(2), plainFirst: u.chance(0.4)}
	for i := range 2 + u.intN(2) {
		step := job.Spec{ID: fmt.Sprint(p.id, "/", i), LostRetries: manyLosses, Roles: []job.Role{u.role(job.DefaultRole, 1, u.intN(2))}}
		step.Roles[0].Cmd, step.Roles[0].Container = pick(u, succeeds, succeeds, flaky), nil
		if step.Sweep = (&job.Sweep{MaxParallel: u.intN(3)}); i > 0 {
			step.Dependencies, step.AfterAny, step.Pair = []string{p.steps[i-1].ID}, u.chance(0.25), pick(u, nil, []string{day})
		}
		p.steps, p.values, u.jobIDs = append(p.steps, step), append(p.values, 1+u.intN(2)), append(u.jobIDs, step.ID)
	}
	if u.chance(0.4) {
		service := u.service(p.id + "/serve")
		service.Dependencies, service.AfterAny = []string{p.steps[len(p.steps)-1].ID}, false
		p.steps = append(p.steps, service)
	}
	p.night()
	for range 3 + u.intN(10) {
		u.after(u.between(0, u.calmAt-u.clock), pick(u, p.night, p.oneStep, p.oneStep, p.extend, p.extend, p.extend, p.retry, p.retry, p.retry, p.pin, p.rollBack, u.prune))
	}
}

// specs returns the steps with their experiments.
func (p *pipeline) specs() []job.Spec {
	specs := slices.Clone(p.steps)
	for i, values := range p.values {
		specs[i].Sweep = &job.Sweep{MaxParallel: specs[i].Sweep.MaxParallel}
		for n := range p.days * values {
			specs[i].Sweep.Sets = append(specs[i].Sweep.Sets, []job.Param{{Name: day, Value: fmt.Sprint(n % p.days)}, {Name: fmt.Sprint("X", i), Value: fmt.Sprint(n / p.days)}})
		}
	}
	if p.plainFirst {
		specs[0].Sweep = nil
	}
	return specs
}

func (p *pipeline) send(verb string, mode control.Mode, specs ...job.Spec) {
	p.request(verb, fmt.Sprint(specs[0].ID, " and ", len(specs)-1, " more, of ", p.days, " days and ", p.values, " values"), func(c *control.Control) error {
		return p.oracle.answered(c.Submit(auth.Operator, "pipeline.json", specs, mode, nil))
	})
}

func (p *pipeline) night() { p.send("submits a pipeline", control.Mode{Replace: true}, p.specs()...) }

func (p *pipeline) oneStep() {
	p.send("submits one step again", control.Mode{Replace: true}, pick(p, p.specs()...))
}

func (p *pipeline) extend() {
	if p.chance(0.3) {
		p.days++
	} else {
		p.values[p.intN(len(p.values))]++
	}
	if specs := p.specs(); p.chance(0.5) {
		p.send("extends a pipeline", control.Mode{Extend: true}, specs...)
	} else {
		p.send("extends a sweep", control.Mode{Extend: true}, pick(p, specs[:len(p.values)]...))
	}
}

func (p *pipeline) retry() {
	retry, verb := control.Retry{IDs: []string{pick(p, p.id, pick(p, p.steps...).ID)}, Downstream: p.chance(0.5)}, "retries a pipeline"
	if retry.Downstream {
		verb = "retries downstream"
	}
	p.request(verb, retry.IDs[0], func(c *control.Control) error { return p.oracle.answered(c.Retry(auth.Operator, retry, nil)) })
}

// pin submits a job that names any kept run of the first step.
func (p *pipeline) pin() {
	if runs := p.server.control.Records.Submissions(p.steps[0].ID); len(runs) > 0 {
		spec := p.specs()[1]
		spec.ID, spec.Pinned = p.newID("/j"), map[string]string{p.steps[0].ID: pick(p, runs...).ID}
		p.send("names a run", control.Mode{}, spec)
	}
}

func (p *pipeline) rollBack() { p.users.rollBack(p.id + "/serve") }

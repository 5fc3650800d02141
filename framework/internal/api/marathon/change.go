package marathon

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// change is all that one request does. It is made whole or not at all, as one deployment.
type change struct {
	id string
	// before holds each app that is touched as it was read, or nil for one that is new.
	before map[string]*app

	define []job.Spec
	scale  []job.Spec // copies, with their new instances
	remove []string
	kill   []string // tasks
	// groups are those to record, or with no version, to forget.
	groups map[string]msg.Group

	// force overrides a deployment under way, and restart replaces even what has not changed.
	force, restart bool
	// quiet is set for a kill that is no deployment.
	quiet bool

	// version is set once the change has been made.
	version time.Time
}

func newChange(r *request) *change {
	return &change{id: uuid.NewString(), before: map[string]*app{}, groups: map[string]msg.Group{}, force: r.flag("force", false)}
}

func (c *change) delete(a *app) {
	c.before[a.spec.ID], c.remove = a, append(c.remove, a.spec.ID)
}

func (s *Server) resize(r *request, c *change, a *app, instances int) error {
	resized, err := s.API.AdmitScale(r.who, a.spec, instances)
	c.before[a.spec.ID], c.scale = a, append(c.scale, resized)
	return err
}

// restore has the app defined as it is in then, which is its present or an earlier version.
func (s *Server) restore(r *request, c *change, now, then *app) error {
	if !now.spec.IsService() {
		return failure(http.StatusConflict, "App '%s' is no service, so it cannot be changed; delete it, and create it again", now.spec.ID)
	}
	spec := then.spec
	warnings, err := s.API.AdmitUpdate(r.who, &spec)
	s.warn(r, warnings)
	c.before[spec.ID], c.define = now, append(c.define, spec)
	return err
}

// deploy applies the change, and answers with its deployment.
func (s *Server) deploy(r *request, c *change, status int) error {
	if err := s.apply(r, c); err != nil {
		return err
	}
	return r.reply(status, fields{"deploymentId": c.id, "version": timestamp(c.version)})
}

func (s *Server) apply(r *request, c *change) error {
	recorded := false
	err := s.API.Apply(r.who, c.define, func(sched *scheduler.Scheduler, now time.Time, runs []*job.Run) error {
		if err := s.check(sched, r, c); err != nil {
			return err
		}
		if err := c.make(sched, now, runs); err != nil {
			return err
		}
		c.version = now
		for id := range c.before {
			if sub, err := sched.Job(id, ""); err == nil && sub.Runs[0].Service != nil && sub.Runs[0].Service.Deployment.ID == c.id {
				recorded, c.version = true, sub.Runs[0].Service.Deployment.At
			}
		}
		return nil
	})
	if err != nil || c.quiet {
		return err
	}
	r.w.Header().Set("Marathon-Deployment-Id", c.id)
	for _, spec := range slices.Concat(c.define, c.scale) {
		s.Events.posted(r, &app{spec: spec, versions: []job.Version{{At: c.version}}})
	}
	if !recorded { // no service had anything to do, and a client may still wait for the event
		s.Events.doneAtOnce(&deployment{id: c.id, version: c.version})
	}
	return nil
}

// check finds whatever could stop a change half way.
func (s *Server) check(sched *scheduler.Scheduler, r *request, c *change) error {
	var locks []reference
	for _, id := range slices.Sorted(maps.Keys(c.before)) {
		now := findApp(sched, id)
		if now.stamp() != c.before[id].stamp() {
			return failure(http.StatusConflict, "App '%s' has just been changed by another request; send this one again", id)
		}
		if now == nil {
			continue
		}
		if err := r.who.CheckOwner(id, now.spec.Owner); err != nil {
			return err
		}
		if lock := (reference{now.deployment.ID}); now.deployment.State == job.Deploying && !c.force && !slices.Contains(locks, lock) {
			locks = append(locks, lock)
		}
	}
	if len(locks) > 0 {
		return &problem{status: http.StatusConflict, Deployments: locks, Message: "App is locked by one or more deployments. " +
			"Override with the option '?force=true'. View details at '/v2/deployments/<DEPLOYMENT_ID>'."}
	}
	for i := range c.scale {
		if err := s.API.CheckScale(sched, r.who, &c.scale[i]); err != nil {
			return err
		}
	}
	if err := checkDependencies(sched, c); err != nil {
		return err
	}
	return checkGroups(sched, r, c)
}

// make can fail only in its first step, since no request both kills tasks and defines apps.
func (c *change) make(sched *scheduler.Scheduler, now time.Time, runs []*job.Run) error {
	switch {
	case c.quiet:
		return sched.KillTasks(now, "", c.kill)
	case len(c.kill) > 0:
		return sched.KillTasks(now, c.id, c.kill)
	}
	if err := sched.Deploy(now, c.id, runs, c.restart); err != nil {
		return err
	}
	for _, spec := range c.scale {
		_ = sched.Scale(now, c.id, spec.ID, spec.Roles[0].Instances)
	}
	for _, id := range c.remove {
		_ = sched.Remove(now, c.id, id)
	}
	for id, group := range c.groups {
		sched.SetGroup(id, group)
	}
	return nil
}

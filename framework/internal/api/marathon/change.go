package marathon

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// change is all that one request does, as one deployment.
type change struct {
	control.Change
	// before contains each app that is touched as it was read, or nil for one that is new.
	before map[string]*app
	// force overrides a deployment under way.
	force bool

	admitted *control.Admitted
	// version is set once the change has been made.
	version time.Time
}

func newChange(r *request) *change {
	return &change{
		Change: control.Change{Deployment: uuid.NewString(), Scale: map[string]int{}, Groups: map[string]msg.Group{}, Read: map[string]string{}, From: map[string]string{}},
		before: map[string]*app{}, force: r.flag("force", false),
	}
}

func (c *change) delete(a *app) {
	c.before[a.spec.ID], c.Remove = a, append(c.Remove, a.spec.ID)
}

func (c *change) resize(a *app, instances int) {
	c.before[a.spec.ID], c.Scale[a.spec.ID] = a, instances
}

// restore has the app defined as it is in then, with the same inputs. That is its present or an earlier version.
func (c *change) restore(now, then *app) error {
	if !now.spec.IsService() {
		return failure(http.StatusConflict, "App '%s' is no service, so it cannot be changed; delete it, and create it again", now.spec.ID)
	}
	c.before[now.spec.ID], c.Define = now, append(c.Define, then.spec)
	c.From[now.spec.ID] = then.version().Run
	return nil
}

// deploy applies the change, and answers with its deployment.
func (s *Server) deploy(r *request, c *change, status int) error {
	if err := s.apply(r, c); err != nil {
		return err
	}
	return r.reply(status, fields{"deploymentId": c.Deployment, "version": timestamp(c.version)})
}

func (s *Server) admit(r *request, c *change) (err error) {
	for id, a := range c.before {
		if c.Read[id] = ""; a != nil {
			c.Read[id] = a.job.AppVersion()
		}
	}
	if c.admitted, err = s.Control.Admit(r.who, c.Change); err == nil {
		s.warn(r, c.admitted.Warnings)
	}
	return err
}

func (s *Server) apply(r *request, c *change) error {
	if err := s.admit(r, c); err != nil {
		return err
	}
	if err := cmp.Or(checkLocks(r, c), s.checkDependencies(c), s.checkGroups(r, c)); err != nil {
		return err
	}
	if err := c.admitted.Apply(); err != nil || c.Deployment == "" {
		return err
	}
	c.version = cmp.Or(c.admitted.Version, time.Now())
	r.w.Header().Set("Marathon-Deployment-Id", c.Deployment)
	for _, spec := range slices.Concat(c.admitted.Defined, c.admitted.Scaled) {
		s.Events.posted(r, &app{spec: spec, versions: []job.Version{{At: c.version}}})
	}
	if c.admitted.Version.IsZero() { // no service had anything to do, and a client may still wait for the event
		d := &deployment{id: c.Deployment, version: c.version}
		s.Events.announce(d)
		s.Events.conclude(d, false)
	}
	return nil
}

// checkLocks refuses to change an app in mid-deployment, as Marathon does.
func checkLocks(r *request, c *change) error {
	var locks []reference
	for _, id := range slices.Sorted(maps.Keys(c.before)) {
		a := c.before[id]
		if a == nil {
			continue
		}
		if err := r.who.CheckJob(auth.Change, auth.Of(&a.spec)); err != nil {
			return err
		}
		if lock := (reference{a.deployment.ID}); a.deployment.State == job.Deploying && !c.force && !slices.Contains(locks, lock) {
			locks = append(locks, lock)
		}
	}
	if len(locks) == 0 {
		return nil
	}
	return &problem{status: http.StatusConflict, Deployments: locks, Message: "App is locked by one or more deployments. " +
		"Override with the option '?force=true'. View details at '/v2/deployments/<DEPLOYMENT_ID>'."}
}

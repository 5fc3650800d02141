package marathon

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// deployment is one change to any number of services. It has one step, since each waits for its own dependencies.
type deployment struct {
	id      string
	version time.Time
	actions map[string]job.Action // by app
	// pending holds the apps that are not done yet.
	pending map[string]bool
}

var actionNames = map[job.Action]string{
	job.StartService: "StartApplication", job.ScaleService: "ScaleApplication",
	job.ReplaceService: "RestartApplication", job.StopService: "StopApplication",
}

func newDeployment(record job.Deployment) *deployment {
	return &deployment{id: record.ID, version: record.At, actions: map[string]job.Action{}, pending: map[string]bool{}}
}

func (d *deployment) step(onlyPending bool) fields {
	actions := []fields{}
	for _, id := range slices.Sorted(maps.Keys(d.actions)) {
		if !onlyPending || d.pending[id] {
			actions = append(actions, fields{"action": actionNames[d.actions[id]], "app": id})
		}
	}
	return fields{"actions": actions}
}

func (d *deployment) steps() []fields { return []fields{d.step(false)} }

// findDeployments returns those under way, the oldest first.
func findDeployments(sched *scheduler.Scheduler) []*deployment {
	var list []*deployment
	byID := map[string]*deployment{}
	for _, run := range sched.Services() {
		record := run.Service.Deployment
		if byID[record.ID] == nil {
			byID[record.ID] = newDeployment(record)
			list = append(list, byID[record.ID])
		}
		if byID[record.ID].actions[run.Spec.ID] = record.Action; record.State == job.Deploying {
			byID[record.ID].pending[run.Spec.ID] = true
		}
	}
	slices.SortStableFunc(list, func(a, b *deployment) int { return a.version.Compare(b.version) })
	return slices.DeleteFunc(list, func(d *deployment) bool { return len(d.pending) == 0 })
}

func (s *Server) listDeployments(r *request) error {
	deployments, err := view(s, findDeployments)
	if err != nil {
		return err
	}
	shown := []fields{}
	for _, d := range deployments {
		shown = append(shown, fields{
			"id": d.id, "version": timestamp(d.version), "affectedApps": slices.Sorted(maps.Keys(d.actions)), "affectedPods": []string{},
			"steps": d.steps(), "currentActions": d.step(true)["actions"], "currentStep": 1, "totalSteps": 1,
		})
	}
	return r.reply(http.StatusOK, shown)
}

func findDeployment(sched *scheduler.Scheduler, id string) (*deployment, error) {
	for _, d := range findDeployments(sched) {
		if d.id == id {
			return d, nil
		}
	}
	return nil, failure(http.StatusNotFound, "DeploymentPlan %s does not exist", id)
}

// rollBack gives each of a deployment's apps the version before, and deletes those that it created.
func (s *Server) rollBack(r *request) error {
	if r.flag("force", false) {
		return s.cancel(r)
	}
	c := newChange(r)
	c.force = true
	var pairs [][2]*app
	err := s.API.Engine.View(func(sched *scheduler.Scheduler) error {
		d, err := findDeployment(sched, r.item)
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(d.actions)) {
			switch a := findApp(sched, id); {
			case a == nil:
				return failure(http.StatusConflict, "App '%s' has been deleted, which cannot be rolled back; create it again", id)
			case len(a.versions) == 1:
				c.delete(a)
			case a.at(sched, len(a.versions)-2) == nil:
				return failure(http.StatusConflict, "The earlier version of app '%s' is no longer kept; PUT the definition that it should have", id)
			default:
				pairs = append(pairs, [2]*app{a, a.at(sched, len(a.versions)-2)})
			}
		}
		return nil
	})
	for _, pair := range pairs {
		if err == nil {
			err = s.restore(r, c, pair[0], pair[1])
		}
	}
	if err != nil {
		return err
	}
	return s.deploy(r, c, http.StatusOK)
}

func (s *Server) cancel(r *request) error {
	err := s.API.Engine.Update(func(sched *scheduler.Scheduler, _ time.Time) error {
		d, err := findDeployment(sched, r.item)
		if err != nil {
			return err
		}
		ids := slices.Sorted(maps.Keys(d.actions))
		for _, id := range ids {
			sub, _ := sched.Job(id, "") // it is live
			if err := r.who.CheckOwner(id, sub.Spec().Owner); err != nil {
				return err
			}
		}
		for _, id := range ids {
			sched.CancelDeployment(id)
		}
		return nil
	})
	if err == nil {
		r.w.WriteHeader(http.StatusAccepted)
	}
	return err
}

// waiting is an app's tasks that are not launched.
type waiting struct {
	app   *app
	count int
	// since is when the first began to wait, and until is when the first may launch.
	since, until time.Time
	reason       string
}

func findWaiting(sched *scheduler.Scheduler, a *app, explain func(*job.Run) string) waiting {
	w := waiting{app: a}
	sub, _ := sched.Job(a.spec.ID, "") // it is live
	for _, run := range sub.Runs {
		for _, t := range run.Tasks {
			if t.State != job.TaskQueued {
				continue
			}
			since, until := a.version().At, sched.HeldUntil(t)
			if last := t.Last(); last != nil && last.EndedAt.After(since) {
				since = last.EndedAt
			}
			if w.count++; w.count == 1 {
				w.since, w.until, w.reason = since, until, explain(run)
			}
			w.since = slices.MinFunc([]time.Time{w.since, since}, time.Time.Compare)
			w.until = slices.MinFunc([]time.Time{w.until, until}, time.Time.Compare)
		}
	}
	return w
}

func (s *Server) listQueue(r *request) error {
	queue, err := view(s, func(sched *scheduler.Scheduler) (queue []waiting) {
		explain := sched.Explainer()
		for _, a := range findApps(sched, "/") {
			if w := findWaiting(sched, a, explain); w.count > 0 {
				queue = append(queue, w)
			}
		}
		return queue
	})
	if err != nil {
		return err
	}
	shown := []fields{}
	for _, w := range queue {
		left := max(0, math.Ceil(time.Until(w.until).Seconds()))
		shown = append(shown, fields{
			"app": w.app.definition(r.who), "count": w.count, "since": timestamp(w.since),
			"delay":                  fields{"timeLeftSeconds": left, "overdue": left == 0},
			"processedOffersSummary": fields{"reason": w.reason},
		})
	}
	return r.reply(http.StatusOK, fields{"queue": shown})
}

func (s *Server) resetDelay(r *request) error {
	err := s.API.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		a := findApp(sched, r.id)
		if a == nil || findWaiting(sched, a, func(*job.Run) string { return "" }).count == 0 {
			return failure(http.StatusNotFound, "Application %s not found in tasks queue.", r.id)
		}
		if err := r.who.CheckOwner(r.id, a.spec.Owner); err != nil {
			return err
		}
		return sched.ResetDelay(now, r.id)
	})
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

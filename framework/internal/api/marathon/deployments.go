package marathon

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// deployment is one change to any number of services. It has one step, since each waits for its own dependencies.
type deployment struct {
	id      string
	version time.Time
	actions map[string]job.Action // by app
	// pending contains the apps that are not done yet.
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

// deployments returns those under way, the oldest first.
func (s *Server) deployments() []*deployment {
	var list []*deployment
	byID := map[string]*deployment{}
	for _, j := range s.Control.Records.Jobs() {
		run := j.Runs[0]
		if run.Service == nil || run.Result != nil {
			continue
		}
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
	shown := []fields{}
	for _, d := range s.deployments() {
		shown = append(shown, fields{
			"id": d.id, "version": timestamp(d.version), "affectedApps": slices.Sorted(maps.Keys(d.actions)), "affectedPods": []string{},
			"steps": d.steps(), "currentActions": d.step(true)["actions"], "currentStep": 1, "totalSteps": 1,
		})
	}
	return r.reply(http.StatusOK, shown)
}

// deployment returns the one that the request names.
func (s *Server) deployment(r *request) (*deployment, error) {
	for _, d := range s.deployments() {
		if d.id == r.item {
			return d, nil
		}
	}
	return nil, failure(http.StatusNotFound, "DeploymentPlan %s does not exist", r.item)
}

// rollBack gives each of a deployment's apps the version before, and deletes those that it created.
func (s *Server) rollBack(r *request, d *deployment) error {
	ids := slices.Sorted(maps.Keys(d.actions))
	if r.flag("force", false) {
		return r.replyEmpty(http.StatusAccepted, s.Control.CancelDeployment(r.who, ids))
	}
	c := newChange(r)
	c.force = true
	for _, id := range ids {
		switch a := s.lookUp(id); {
		case a == nil:
			return failure(http.StatusConflict, "App '%s' has been deleted, which cannot be rolled back; create it again", id)
		case len(a.versions) == 1:
			c.delete(a)
		case s.at(a, len(a.versions)-2) == nil:
			return failure(http.StatusConflict, "The earlier version of app '%s' is no longer kept; PUT the definition that it should have", id)
		default:
			if err := c.restore(a, s.at(a, len(a.versions)-2)); err != nil {
				return err
			}
		}
	}
	return s.deploy(r, c, http.StatusOK)
}

// waiting is an app's tasks that are not launched.
type waiting struct {
	app   *app
	count int
	// run is that of the first, and since is when the earliest began to wait.
	run   *job.Run
	since time.Time
}

func findWaiting(a *app) waiting {
	w := waiting{app: a}
	for _, run := range a.job.Runs {
		for _, t := range run.Tasks {
			if t.State != job.TaskQueued {
				continue
			}
			since := a.version().At
			if last := t.Last(); last != nil && last.EndedAt.After(since) {
				since = last.EndedAt
			}
			if w.count++; w.count == 1 || since.Before(w.since) {
				w.run, w.since = cmp.Or(w.run, run), since
			}
		}
	}
	return w
}

func (s *Server) listQueue(r *request) error {
	var queue []waiting
	var jobs []*view.Job
	var runs []*job.Run
	for _, a := range s.apps("/") {
		if w := findWaiting(a); w.count > 0 {
			queue, jobs, runs = append(queue, w), append(jobs, a.job), append(runs, w.run)
		}
	}
	reasons, reasonsErr := s.Control.Reasons(jobs)
	until, err := s.Control.BackoffUntil(runs)
	if err := cmp.Or(reasonsErr, err); err != nil {
		return err
	}
	shown := []fields{}
	for i, w := range queue {
		left := max(0, math.Ceil(time.Until(until[i]).Seconds()))
		shown = append(shown, fields{
			"app": w.app.definition(r.who), "count": w.count, "since": timestamp(w.since),
			"delay":                  fields{"timeLeftSeconds": left, "overdue": left == 0},
			"processedOffersSummary": fields{"reason": reasons.Of(w.run)},
		})
	}
	return r.reply(http.StatusOK, fields{"queue": shown})
}

func (s *Server) resetDelay(r *request) error {
	r.id = s.resolve(r)
	if a := s.lookUp(r.id); a == nil || findWaiting(a).count == 0 {
		return failure(http.StatusNotFound, "Application %s not found in tasks queue.", r.id)
	}
	return r.replyEmpty(http.StatusNoContent, s.Control.ResetBackoff(r.who, r.id))
}

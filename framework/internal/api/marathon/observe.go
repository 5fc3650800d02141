package marathon

import (
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Events are found by comparing each stored record with what was last seen of it.

// seenRun is kept for as long as an app's run is live.
type seenRun struct {
	deployment job.Deployment
	tasks      map[int]seenTask // by Seq
}

type seenTask struct {
	attempt, state string
	healthy        *bool
}

type seenDeployment struct {
	*deployment
	// runs counts those on which it is under way.
	runs              int
	announced, failed bool
}

// NewEvents starts from the stored state. Its streams end when stopped is closed.
func NewEvents(stored msg.Snapshot, stopped <-chan struct{}) *Events {
	e := &Events{
		stopped: stopped, listeners: map[*listener]bool{}, runs: map[string]*seenRun{}, liveRuns: map[string]int{},
		deployments: map[string]*seenDeployment{},
	}
	var changes msg.Changes
	for _, run := range stored.Runs {
		if run.Result == nil && run.Spec.IsApp() {
			changes.Runs = append(changes.Runs, run)
			for _, task := range run.Tasks {
				changes.Tasks = append(changes.Tasks, msg.TaskOf{Run: run, Task: task})
			}
		}
	}
	e.Observe(changes, 0) // nobody listens yet
	return e
}

func (e *Events) seen(run *job.Run) *seenRun {
	if e.runs[run.ID] == nil {
		e.runs[run.ID] = &seenRun{tasks: map[int]seenTask{}}
		e.liveRuns[run.Spec.ID]++
	}
	return e.runs[run.ID]
}

// Observe takes the changes of each commit, in the engine's goroutine.
func (e *Events) Observe(changes msg.Changes, _ time.Duration) {
	var touched []*seenDeployment
	for _, run := range changes.Runs {
		if run.Service != nil {
			touched = append(touched, e.observeDeployment(run)...)
		}
	}
	for _, d := range touched {
		if !d.announced {
			d.announced = true
			e.announce(d.deployment)
		}
	}
	for _, t := range changes.Tasks {
		// A task of a run that has ended changes only as its GPUs are given up.
		if t.Run.Spec.IsApp() && (t.Run.Result == nil || e.runs[t.Run.ID] != nil) {
			e.observeTask(t.Run, t.Task)
		}
	}
	for _, run := range changes.Runs {
		if run.Result != nil && e.runs[run.ID] != nil {
			delete(e.runs, run.ID)
			if e.liveRuns[run.Spec.ID]--; e.liveRuns[run.Spec.ID] == 0 { // an app outlives a run that is replaced, and a replacement that fails
				delete(e.liveRuns, run.Spec.ID)
				e.publish("app_terminated_event", fields{"appId": run.Spec.ID})
			}
		}
	}
	for _, d := range touched {
		if d.runs == 0 && e.deployments[d.id] != nil {
			delete(e.deployments, d.id)
			e.conclude(d.deployment, d.failed)
		}
	}
}

// observeDeployment returns the deployments that have begun or ended on the run.
func (e *Events) observeDeployment(run *job.Run) (touched []*seenDeployment) {
	seen := e.seen(run)
	before, now := seen.deployment, run.Service.Deployment
	seen.deployment = now
	if before.State == job.Deploying && (now.ID != before.ID || now.State != job.Deploying) {
		d := e.deployments[before.ID]
		d.runs--
		d.failed = d.failed || now.ID != before.ID || now.State == job.Canceled
		touched = append(touched, d)
	}
	if now.ID != before.ID {
		if e.deployments[now.ID] == nil {
			e.deployments[now.ID] = &seenDeployment{deployment: newDeployment(now)}
		}
		d := e.deployments[now.ID]
		d.actions[run.Spec.ID], d.failed = now.Action, d.failed || now.State == job.Canceled
		if now.State == job.Deploying {
			d.runs++
		}
		touched = append(touched, d)
	}
	return touched
}

// plan names the apps in its steps alone. Marathon's has every app's definition twice.
func (d *deployment) plan() fields {
	root := fields{"id": "/", "apps": []any{}, "groups": []any{}, "dependencies": []any{}, "version": timestamp(d.version)}
	return fields{"id": d.id, "version": timestamp(d.version), "steps": d.steps(), "original": root, "target": root}
}

func (e *Events) announce(d *deployment) {
	e.publish("deployment_info", fields{"plan": d.plan(), "currentStep": d.step(false)})
}

func (e *Events) conclude(d *deployment, failed bool) {
	if failed {
		e.publish("deployment_failed", fields{"id": d.id, "plan": d.plan()})
		return
	}
	e.publish("deployment_step_success", fields{"plan": d.plan(), "currentStep": d.step(false)})
	e.publish("deployment_success", fields{"id": d.id, "plan": d.plan()})
}

// observeTask begins with the attempt that was seen last, since one commit may contain its end and the next launch.
func (e *Events) observeTask(run *job.Run, t *job.Task) {
	tasks := e.seen(run).tasks
	from := slices.IndexFunc(t.Attempts, func(a *job.Attempt) bool { return a.ID == tasks[t.Seq].attempt })
	if from < 0 {
		from = max(0, len(t.Attempts)-1)
	}
	for _, a := range t.Attempts[from:] {
		before, shown := tasks[t.Seq], viewTask(run, t, a)
		if before.attempt != a.ID {
			before = seenTask{}
		}
		tasks[t.Seq] = seenTask{a.ID, shown.State, a.Healthy}
		about := func(more fields) fields {
			more["appId"], more["taskId"], more["instanceId"], more["version"] = shown.AppID, a.ID, a.ID, shown.Version
			return more
		}
		if a.Cause == cause.Unhealthy && shown.State != before.state {
			e.publish("unhealthy_task_kill_event", about(fields{"reason": a.Reason, "host": a.Host, "slaveId": a.AgentID}))
		}
		if shown.State != before.state {
			e.publish("status_update_event", about(fields{
				"taskStatus": shown.State, "message": a.Reason, "slaveId": a.AgentID, "host": a.Host, "ports": shown.Ports, "ipAddresses": shown.IPAddresses,
			}))
			condition := strings.TrimPrefix(strings.Replace(shown.State, "LOST", "GONE", 1), "TASK_")
			e.publish("instance_changed_event", fields{
				"instanceId": a.ID, "condition": condition[:1] + strings.ToLower(condition[1:]),
				"runSpecId": shown.AppID, "runSpecVersion": shown.Version, "agentId": a.AgentID, "host": a.Host,
			})
		}
		if a.Healthy != nil && (before.healthy == nil || *before.healthy != *a.Healthy) {
			if !*a.Healthy {
				e.publish("failed_health_check_event", about(fields{}))
			}
			e.publish("health_status_changed_event", about(fields{"alive": *a.Healthy}))
		}
	}
}

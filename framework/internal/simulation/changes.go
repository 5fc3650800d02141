package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// This file has users change live jobs, and the operator the limits. It checks that each change does what it says, and no more.

// drawSharing returns a config. User a has no limits, and neither have services, which are the operator's.
func (a actor) drawSharing() sharing.Config {
	limits := func(scale int) (l sharing.Limits) {
		if a.chance(0.8) {
			l.GPUs = new(2 + a.intN(scale))
		}
		if a.chance(0.4) {
			l.CPUs = new(1 + 0.25*float64(a.intN(4*scale)))
		}
		if a.chance(0.3) {
			l.Mem = new(512 * float64(2+a.intN(scale)))
		}
		return l
	}
	config := sharing.Config{HalfLife: pick(a, 0, 0, time.Minute, time.Minute, 10*time.Minute, sharing.NoDecay)}
	if a.chance(0.5) {
		config.Users = map[string]sharing.Share{"a": {Weight: 2}, "b": {Limits: limits(3)}}
		config.Teams = []sharing.Team{{Name: "t", Members: pick(a, []string{"b", "c"}, []string{"b", "c"}, []string{"b"}), Limits: limits(5)}}
	}
	return config
}

// change sends a command. In its step, check gets a copy of each run as it was before, and the run as it is after.
func (u *users) change(verb, object string, command scheduler.Command, check func(before, after *job.Run) (asAsked bool)) {
	u.request(verb, object, func(*control.Control) error {
		return u.server.Update(func(s *scheduler.Scheduler, now time.Time) error {
			runs := u.oracle.runs
			before := make([]job.Run, len(runs))
			for i, run := range runs {
				before[i] = *run
			}
			err := s.Apply(now, command)
			for i, run := range runs {
				u.require(err != nil && unchanged(&before[i], run) || err == nil && check(&before[i], run), Changes,
					"a user %s %s (error: %v), and %s is now deferred: %t, killed: %t, with %+v", verb, object, err, run.ID, run.Deferred, run.KillRequested, run.Spec.Settings())
			}
			if err == nil {
				u.oracle.changedAt = now
			}
			return err
		})
	})
}

// unchanged compares what the commands of this file change.
func unchanged(before, after *job.Run) bool {
	return (before.Deferred == after.Deferred || after.Result != nil) && before.KillRequested == after.KillRequested && before.Spec.Settings() == after.Spec.Settings()
}

// liveRun returns one that matches, or nil.
func (u *users) liveRun(matches func(*job.Run) bool) *job.Run {
	runs := slices.DeleteFunc(slices.Clone(u.oracle.runs), func(run *job.Run) bool { return run.Result != nil || !matches(run) })
	if len(runs) == 0 {
		return nil
	}
	return pick(u, runs...)
}

func (u *users) deferAny() {
	run := u.liveRun(func(run *job.Run) bool { return slices.ContainsFunc(run.Tasks, isQueued) || u.chance(0.1) })
	if run == nil {
		return
	}
	ids := []string{run.Spec.ID}
	if u.chance(0.2) {
		ids = append(ids, pick(u, u.oracle.runs...).Spec.ID) // which may have both refused
	}
	u.setDeferred(true, ids...)
	if u.chance(0.7) {
		u.after(u.outage(), func() { u.setDeferred(false, ids...) })
	}
}

func (u *users) setDeferred(deferred bool, ids ...string) {
	verb := "undefers"
	if deferred {
		verb = "defers"
	}
	u.change(verb, strings.Join(ids, " and "), scheduler.Defer{JobIDs: ids, Deferred: deferred}, func(before, after *job.Run) bool {
		if slices.Contains(ids, after.Spec.ID) && after.Result == nil && (!deferred || !isOldDefinition(after)) {
			before.Deferred = deferred
		}
		return unchanged(before, after)
	})
}

func (u *users) update() {
	run := u.liveRun(func(*job.Run) bool { return true })
	if run == nil {
		return
	}
	update, object := scheduler.Update{JobID: run.Spec.ID}, run.Spec.ID
	if u.chance(0.7) {
		update.Priority = new(u.priority())
		object += fmt.Sprint(", priority ", *update.Priority)
	}
	if u.chance(0.5) {
		update.TimeoutSeconds = new(pick(u, 0, 1+u.intN(60), 600))
		object += fmt.Sprint(", timeout ", *update.TimeoutSeconds)
	}
	u.change("updates", object, update, func(before, after *job.Run) bool {
		if after.Result == nil && after.Submission == u.server.scheduler.Job(update.JobID).ID {
			if update.Priority != nil {
				before.Spec.Priority = *update.Priority
			}
			if update.TimeoutSeconds != nil {
				before.Spec.TimeoutSeconds = *update.TimeoutSeconds
			}
		}
		return unchanged(before, after)
	})
}

func (u *users) killExperiment() {
	run := u.liveRun(func(run *job.Run) bool { return run.Spec.Sweep != nil })
	if run == nil {
		return
	}
	u.change("kills an experiment", run.ID, scheduler.KillRuns{RunIDs: []string{run.ID}}, func(before, after *job.Run) bool {
		if after.ID == run.ID && before.Result == nil && !before.KillRequested {
			before.KillRequested, before.Deferred = true, false
		}
		return unchanged(before, after)
	})
}

func (u *users) reconfigure() { u.setSharing(u.drawSharing()) }

// setSharing leaves admission with the limits that it had, so that jobs beyond the new ones still arrive.
func (u *users) setSharing(config sharing.Config) {
	u.request("reconfigures", describeSharing(config), func(*control.Control) error {
		return u.server.Update(func(s *scheduler.Scheduler, now time.Time) error {
			u.server.nextSharing, u.oracle.changedAt = &config, now
			return s.Apply(now, scheduler.Reconfigure{Sharing: config})
		})
	})
}

// windDownChanges undefers every job, and lifts the limits if a job says that it needs that.
func (u *users) windDownChanges() {
	if u.clock < u.changesStayUntil || !u.server.up {
		return
	}
	for _, run := range u.oracle.runs {
		if run.Deferred {
			u.setDeferred(false, run.Spec.ID)
		} else if run.Result == nil && u.oracle.beyondLimits(run) {
			u.setSharing(sharing.Config{})
			return
		}
	}
}

// justChanged reports whether this commit has one of the changes, which may have come before or after anything else in it.
func (o *oracle) justChanged() bool { return o.changedAt.Equal(o.now()) }

func isOldDefinition(run *job.Run) bool {
	return run.Service != nil && (run.Service.ReplacedBy != "" || run.Service.Abandoned)
}

// checkDeferred follows a launch.
func (o *oracle) checkDeferred(run *job.Run) {
	o.require(!run.Deferred || o.justChanged(), Changes, "%s is deferred, and has launched a task", run.ID)
	for _, other := range o.runs {
		o.require(!other.Deferred || other.Spec.ID != run.Spec.ID || isOldDefinition(run) || other.Terminating() || o.justChanged(), Changes,
			"%s has launched a task, though %s of the same job is deferred", run.ID, other.ID)
	}
}

// checkTimeout follows a step, for a run that is live or has just ended.
func (o *oracle) checkTimeout(run *job.Run) {
	const slack = time.Minute // for the last outage to end, and the scheduler to catch up
	limit := job.Seconds(run.Spec.TimeoutSeconds)
	overdue := limit > 0 && !run.StartedAt.IsZero() && o.now().Sub(run.StartedAt) >= limit
	if timedOut(run) && run.Ending.At.Equal(o.now()) && !o.justChanged() {
		o.require(overdue, Timeouts, "%s has a timeout of %s, and ends because %s", run.ID, limit, run.Ending.Reason)
		if run.Update != nil && run.Update.Submitted.TimeoutSeconds != run.Spec.TimeoutSeconds {
			o.counts["updated timeouts that passed"]++
		}
	}
	if overdue && !run.Terminating() && o.clock > o.calmAt+2*slack && o.now().Sub(run.StartedAt) > limit+slack {
		o.require(!slices.ContainsFunc(run.Tasks, (*job.Task).Launched), Timeouts, "%s runs on past its timeout of %s", run.ID, limit)
	}
}

func timedOut(run *job.Run) bool {
	return run.Ending != nil && strings.Contains(run.Ending.Reason, "ran past its tfmesos.timeout")
}

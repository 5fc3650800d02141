package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const (
	// sandboxesLast is how long a Mesos agent keeps a sandbox by default. Till then, a log that could not be kept is tried again.
	sandboxesLast = 7 * 24 * time.Hour
	// relayedWithin is how long after an attempt's end its output may be on its way to the sandbox.
	relayedWithin = 10 * time.Second
	// Running attempts' logs are copied every keepLiveEvery, or less often where that would take more than one part of the time in keepLiveShare.
	keepLiveEvery, keepLiveShare = 10 * time.Second, 10
)

// keeper saves each attempt's logs and each run's record when it ends, since its sandboxes may go long before it is pruned. Then they go to its output folder.
type keeper struct {
	kept.Keeper
	wake chan struct{}

	mu    sync.Mutex
	ended []taskRef

	// incomplete lists the runs whose files may be missing: after a failure, or a stop of the server.
	incomplete map[string]bool
	// live copies running attempts' logs, next at liveDue. An agent that has failed it is still asked for a log that has ended.
	live    kept.Keeper
	liveDue time.Time
}

// taskRef names a task by its Seq, or with allTasks all of its run's.
type taskRef struct {
	run  string
	task int
}

const allTasks = -1

func (a *App) newKeeper(stored []*job.Run) *keeper {
	k := &keeper{Keeper: kept.Keeper{Logs: a.mesos, Sandbox: a.sandboxOf}, wake: make(chan struct{}, 1), incomplete: map[string]bool{}}
	k.live = k.Keeper
	for _, run := range stored {
		k.incomplete[run.ID] = true
	}
	a.engine.Watch(func(changes msg.Changes, _ time.Duration) {
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, run := range changes.Runs {
			if run.Result != nil {
				k.ended = append(k.ended, taskRef{run.ID, allTasks})
			}
		}
		for _, t := range changes.Tasks {
			// The next attempt may have been launched in the same commit.
			if n := len(t.Task.Attempts); t.Run.Result == nil && (n > 1 || n == 1 && t.Task.Last().State.Ended()) {
				k.ended = append(k.ended, taskRef{t.Run.ID, t.Task.Seq})
			}
		}
		if len(k.ended) > 0 {
			signal(k.wake)
		}
	})
	return k
}

func (a *App) sandboxOf(attempt *job.Attempt) msg.Sandbox {
	sandbox := msg.Sandbox{AgentURL: attempt.AgentURL, FrameworkID: attempt.FrameworkID, ExecutorID: attempt.ID}
	if a.embedded != nil { // whose ports change at each start
		sandbox.AgentURL = a.embedded.AgentURL(attempt.AgentID)
	}
	if time.Since(attempt.EndedAt) < relayedWithin {
		sandbox.Expected = attempt.Relayed
	}
	return sandbox
}

// keepEnded follows the attempts and runs that have ended since its last call.
func (a *App) keepEnded(ctx context.Context) {
	k := a.keeper
	k.mu.Lock()
	ended := k.ended
	k.ended = nil
	k.mu.Unlock()
	if err := a.keep(ctx, ended); err != nil {
		a.config.Log.Warnf("cannot save all records and logs for the output folders yet: %v", err)
	}
}

// keepLive copies the logs of running attempts, if that is due. The embedded cluster's agents cannot be lost.
func (a *App) keepLive(ctx context.Context) {
	began := time.Now()
	if a.embedded != nil || began.Before(a.keeper.liveDue) {
		return
	}
	for _, j := range a.control.Records.Jobs() {
		for _, run := range j.Runs {
			for _, task := range run.Tasks {
				if task.State == job.TaskRunning && began.Sub(task.Last().StartedAt) > keepLiveEvery && ctx.Err() == nil {
					_ = a.keeper.live.KeepLive(ctx, run, task) // what fails here is tried, and warned of, when the attempt ends
				}
			}
		}
	}
	a.keeper.liveDue = began.Add(max(keepLiveEvery, keepLiveShare*time.Since(began)))
}

// keepMissing makes up for failures and stops.
func (a *App) keepMissing(ctx context.Context) {
	var recent []taskRef
	for id := range a.keeper.incomplete {
		if run := a.control.Records.Run(id); run != nil && (run.Result == nil || time.Since(run.Result.At) < sandboxesLast) {
			recent = append(recent, taskRef{id, allTasks})
		}
	}
	clear(a.keeper.incomplete)
	_ = a.keep(ctx, recent) // pruning tells of what is missing then
}

// keep returns one of its errors.
func (a *App) keep(ctx context.Context, refs []taskRef) (err error) {
	var runs []*job.Run
	ended := map[string]kept.Ended{}
	for _, ref := range refs {
		e, known := ended[ref.run]
		if !known {
			if e.Run = a.control.Records.Run(ref.run); e.Run == nil || e.Run.Result == nil && !slices.ContainsFunc(e.Run.Tasks, hasAttempts) {
				continue
			}
			runs = append(runs, e.Run)
		}
		if ref.task == allTasks {
			e.Tasks = slices.Clip(e.Run.Tasks)
		} else if task := e.Run.Tasks[ref.task]; !slices.Contains(e.Tasks, task) {
			e.Tasks = append(e.Tasks, task)
		}
		ended[ref.run] = e
	}
	for _, runs := range bySubmission(runs) {
		j, pruned := a.control.Records.Job(runs[0].Spec.ID, runs[0].Submission)
		if pruned != nil || ctx.Err() != nil {
			continue
		}
		var all []kept.Ended
		for _, run := range runs {
			all = append(all, ended[run.ID])
		}
		if failure := a.keeper.Keep(ctx, j, all); failure != nil {
			again := false
			for _, run := range runs {
				again, a.keeper.incomplete[run.ID] = again || a.keeper.incomplete[run.ID], true
			}
			if !again { // or each change of a task that was lost with its agent would be warned of
				err = fmt.Errorf("job %s: %w", j.Spec().ID, failure)
			}
		}
	}
	return err
}

func hasAttempts(task *job.Task) bool { return len(task.Attempts) > 0 }

// keepPruned gives runs that the scheduler has just forgotten their files.
func (a *App) keepPruned(ctx context.Context, pruned []*job.Run) {
	warn := func(j *view.Job, err error) {
		if err != nil {
			a.config.Log.Warnf("job %s is pruned, and not all of its record and logs are in %s: %v", j.Spec().ID, j.OutputDir(), err)
		}
	}
	var delivered []*view.Job
	for _, runs := range bySubmission(pruned) {
		j := view.NewRecords(msg.Snapshot{Runs: runs}).Jobs()[0]
		if latest, err := a.control.Records.Job(j.Spec().ID, ""); err == nil && latest.OutputDir() == j.OutputDir() {
			warn(j, a.keeper.Keep(ctx, j, kept.All(j.Runs))) // a service's versions share a folder
			continue
		}
		warn(j, kept.Deliver(j.OutputDir()))
		delivered = append(delivered, j)
	}
	for _, j := range delivered { // last, since it may wait for agents
		warn(j, a.keeper.Complete(ctx, j))
	}
}

// bySubmission keeps the order of the runs.
func bySubmission(runs []*job.Run) (groups [][]*job.Run) {
	index := map[string]int{}
	for _, run := range runs {
		id := cmp.Or(run.Submission, run.ID)
		if _, known := index[id]; !known {
			index[id], groups = len(groups), append(groups, nil)
		}
		groups[index[id]] = append(groups[index[id]], run)
	}
	return groups
}

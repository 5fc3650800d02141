package follow

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// redrawEvery is for what only time changes: the progress line, and whether a reason has lasted.
const redrawEvery = 300 * time.Millisecond

// tracker keeps jobs up to date from one stream of events.
type tracker struct {
	*Follower
	jobs []client.Job
	// pending has the jobs that are still followed, by run. Changed has those that the latest batch of events was about.
	pending map[string][]*tracked
	changed []*tracked
	// mu is for the redrawing, which reads pending and the jobs.
	mu sync.Mutex
}

type tracked struct {
	job *client.Job
	narrator
	// run is the one to follow, and replaced the one that was followed before it.
	run, replaced string
	done          bool
}

// Follow updates the jobs in place until all have ended, or ctx does.
func (f *Follower) Follow(ctx context.Context, jobs []client.Job) error {
	t := &tracker{Follower: f, jobs: jobs, pending: map[string][]*tracked{}}
	for i := range jobs {
		one := &tracked{job: &jobs[i], run: jobs[i].Run, narrator: narrator{term: f.Terminal, told: map[string]client.TaskState{}}}
		t.pending[one.run] = append(t.pending[one.run], one)
		if f.OnlyNew {
			t.skipPast(one)
		}
		t.note(one, jobs[i])
	}
	if f.Logs != nil {
		defer f.Logs.flush()
	}
	var redrawing sync.WaitGroup
	defer redrawing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	redrawing.Go(func() { t.redraw(ctx) })

	_, err := t.endBatch(ctx)
	for err == nil && len(t.pending) > 0 { // again whenever another run is to be followed
		err = f.listen(ctx, t.request(), func(event client.Event) (bool, error) {
			if event.Kind != client.BookmarkEvent {
				return false, t.take(event)
			}
			moved, err := t.endBatch(ctx)
			return moved || len(t.pending) == 0, err
		})
	}
	return err
}

// skipPast has nothing told of a job's attempts that are not new.
func (t *tracker) skipPast(one *tracked) {
	for _, task := range one.job.Tasks {
		for _, attempt := range Launched(task) {
			if attempt.State.Ended() || one.job.Unchanged || task.Outdated {
				one.told[attempt.ID] = attempt.State
				t.Logs.skip(attempt.ID)
			}
		}
	}
}

func (t *tracker) request() client.EventRequest {
	request := client.EventRequest{Experiment: t.Experiment, Topics: []client.Topic{client.JobsTopic}}
	if t.Logs != nil {
		request.Topics = append(request.Topics, client.LogsTopic)
	}
	for _, run := range slices.Sorted(maps.Keys(t.pending)) {
		request.Jobs = append(request.Jobs, client.JobRef{ID: t.pending[run][0].job.ID, Run: run})
	}
	return request
}

func (t *tracker) take(event client.Event) error {
	if event.Kind == client.LogEvent {
		t.Logs.noteGrowth(event.Log)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, one := range t.pending[event.Job.Run] {
		if event.Kind == client.RemovedEvent {
			return client.Pruned(event.Job)
		}
		unchanged, added := one.job.Unchanged, one.job.Added
		one.job.Merge(event)
		one.job.Unchanged, one.job.Added = unchanged, added // which only the answer to the request has
		t.note(one, event.Job)
	}
	return nil
}

// note takes a job that is up to date, and the part of it that has changed.
func (t *tracker) note(one *tracked, part client.Job) {
	if t.Progress {
		one.tellTasks(part)
	}
	one.tellReason(*one.job)
	if t.Logs != nil {
		t.Logs.note(*one.job, part.Tasks)
	}
	t.changed = append(t.changed, one)
}

// endBatch prints the logs, and only then lets go of the jobs that have ended. It reports whether it has moved on to another run of any.
func (t *tracker) endBatch(ctx context.Context) (moved bool, err error) {
	if t.Logs != nil {
		if err := t.persist(ctx, func() error { return t.Logs.print(ctx) }); err != nil {
			return false, err
		}
	}
	for _, one := range t.changed {
		if one.done || one.run != one.job.Run { // it is listed twice, and has been dealt with
			continue
		}
		next := t.nextRun(ctx, one)
		if next == one.run && !one.done {
			continue
		}
		t.mu.Lock()
		if t.pending[one.run] = slices.DeleteFunc(t.pending[one.run], func(other *tracked) bool { return other == one }); len(t.pending[one.run]) == 0 {
			delete(t.pending, one.run)
		}
		if one.run = next; !one.done {
			t.pending[next], moved = append(t.pending[next], one), true
		}
		t.mu.Unlock()
	}
	t.changed = nil
	return moved, nil
}

// nextRun returns the run to follow from now on, unless it marks the job as done.
func (t *tracker) nextRun(ctx context.Context, one *tracked) string {
	run := one.run
	switch job, replaceable := *one.job, t.Replacements && one.job.Service != nil; {
	case t.wasOvertaken(job):
		one.done = true
		t.Say("%s was replaced by run %s before it was ready", job.ID, job.Service.ReplacedBy)
	case replaceable && job.Service.ReplacedBy != "":
		one.replaced, run = job.Run, job.Service.ReplacedBy
		t.Say("%s was restarted or updated; following its new run, %s", job.ID, run)
	case replaceable && job.State == client.Failed && one.replaced != "" && !t.untilReady(job) && t.servesOn(ctx, job.ID, one.replaced):
		one.replaced, run = "", one.replaced
		t.Say("%s; following the run that it was to replace, which serves on", strings.TrimSuffix(Headline(job), "."))
	default:
		one.done = job.State.Ended() || t.isDeployed(job) || t.Until != nil && t.Until(job)
	}
	return run
}

// servesOn reports whether a service's run is its latest again, as after a replacement that has failed.
func (t *tracker) servesOn(ctx context.Context, id, run string) bool {
	var latest client.Job
	err := t.persist(ctx, func() (err error) {
		latest, err = t.Client.Job(ctx, id, client.JobOptions{})
		return err
	})
	return err == nil && latest.Run == run
}

func (t *tracker) redraw(ctx context.Context) {
	withLine := t.Progress && t.Screen.Live()
	if withLine {
		defer t.Screen.SetStatus("")
	}
	for began, tick := time.Now(), time.Tick(redrawEvery); ctx.Err() == nil; {
		t.mu.Lock()
		for _, same := range t.pending {
			same[0].tellReason(*same[0].job)
		}
		if withLine {
			t.Screen.SetStatus(cmdutil.Printable(describeProgress(t.jobs, time.Since(began))))
		}
		t.mu.Unlock()
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

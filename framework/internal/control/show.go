package control

import (
	"errors"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Jobs returns the latest submission of each job that matches, the oldest first. It has no pages.
func (c *Control) Jobs(who auth.Identity, filter client.JobFilter) (client.JobList, error) {
	return c.show(who, c.matchJobs(who, filter)...)
}

func (c *Control) matchJobs(who auth.Identity, filter client.JobFilter) []*view.Job {
	if filter.ID != "" {
		filter.ID = c.ResolveJob(who, filter.ID, "")
	}
	if filter.Group != "" {
		filter.Group = strings.TrimSuffix(c.Resolve(who, filter.Group+"/", ""), "/")
	}
	return view.MatchJobs(c.Records.Jobs(), filter, who.User)
}

// Job returns one submission of a job, as Records.Job finds it.
func (c *Control) Job(who auth.Identity, jobID, runID string) (client.JobList, error) {
	j, err := c.Records.Job(jobID, runID)
	if err == nil {
		list, err := c.show(who, j)
		c.markStale(list, []*view.Job{j})
		return list, err
	}
	if kept, unknown := c.FindResults(who, jobID, runID); errors.Is(err, refusal.NotFound) && unknown == nil && !kept.Removed() {
		err = refusal.NotFound.Because("job %s has been pruned; for its outputs and logs, see tfmesos outputs %s --run %s", jobID, jobID, kept.Run)
	}
	return client.JobList{}, err
}

// Experiment is Job, as if the sweep had only the experiment with that index.
func (c *Control) Experiment(who auth.Identity, jobID, runID string, index int) (client.JobList, error) {
	j, err := c.Records.Job(jobID, runID)
	if err == nil {
		j, err = j.Experiment(index)
	}
	if err != nil {
		return client.JobList{}, err
	}
	reasons, err := c.Explain(j.Runs)
	return c.withRetention(listOf(who, []*view.Job{j}, reasons)), err
}

func (c *Control) show(who auth.Identity, jobs ...*view.Job) (client.JobList, error) {
	reasons, err := c.Reasons(jobs)
	return c.withRetention(listOf(who, jobs, reasons)), err
}

// Complete adds to a shown job what its records do not say.
func (c *Control) Complete(shown client.Job) client.Job {
	return c.withRetention(client.JobList{Jobs: []client.Job{shown}}).Jobs[0]
}

// showChanged cannot fail, since an error would say that a change which is stored was not made.
func (c *Control) showChanged(who auth.Identity, jobs ...*view.Job) client.JobList {
	reasons, _ := c.Reasons(jobs) // the engine has logged any failure
	return c.withRetention(listOf(who, jobs, reasons))
}

func listOf(who auth.Identity, jobs []*view.Job, reasons view.Reasons) client.JobList {
	list := client.JobList{Jobs: make([]client.Job, len(jobs))}
	for i, j := range jobs {
		list.Jobs[i] = j.Show(reasons, who.May(auth.Results, j.Ownership()))
	}
	return list
}

// reasons is used only on the scheduler's goroutine.
type reasons struct {
	// explain caches what it works out of the queues and agents. It is replaced once it is older than goodFor(spent),
	// or once a failed batch has replaced the scheduler that it is of.
	explain func(runID string) string
	of      *scheduler.Scheduler
	madeAt  time.Time
	spent   time.Duration
}

// Reasons asks the scheduler why the jobs' live runs are in their states. It takes short turns, so that even the
// longest list keeps no launch waiting. It replaces each live job in the list with the copy that matches its reasons.
func (c *Control) Reasons(jobs []*view.Job) (view.Reasons, error) {
	return c.askReasons(jobs, view.Reasons.Add)
}

func (c *Control) askReasons(jobs []*view.Job, add func(view.Reasons, *view.Job, func(runID string) string)) (view.Reasons, error) {
	found := view.Reasons{}
	var live []int
	for i, j := range jobs {
		if !j.Ended() {
			live = append(live, i)
		}
	}
	return found, inTurns(c, live, func(i int, explain func(string) string) {
		if fresh, err := c.Records.Job(jobs[i].Spec().ID, jobs[i].ID); err == nil { // or else it has just been pruned
			jobs[i] = fresh
			add(found, fresh, explain)
		}
	})
}

// Explain is Reasons for single runs. It leaves out those that have ended by now.
func (c *Control) Explain(runs []*job.Run) (view.Reasons, error) {
	found := make(view.Reasons, len(runs))
	return found, inTurns(c, runs, func(run *job.Run, explain func(string) string) {
		if run = c.Records.Run(run.ID); run != nil && run.Result == nil {
			found[run.ID] = explain(run.ID)
		}
	})
}

// inTurns visits each item on the scheduler's goroutine, for a short time at once.
func inTurns[T any](c *Control, items []T, visit func(item T, explain func(runID string) string)) error {
	const atATime = 2 * time.Millisecond
	for len(items) > 0 {
		err := c.engine.View(func(s *scheduler.Scheduler) error {
			r, start := &c.reasons, c.config.Now()
			if r.of != s || !start.Before(r.madeAt.Add(goodFor(r.spent))) {
				*r = reasons{explain: s.Explainer(), of: s, madeAt: start}
			}
			for ; len(items) > 0 && c.config.Now().Sub(start) < atATime; items = items[1:] {
				visit(items[0], r.explain)
			}
			r.spent += c.config.Now().Sub(start)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Standing says where a job stands in the queue, and what keeps it there.
// That takes long in a long queue, so requests take turns, and together get at most a fifth of the scheduler's time.
func (c *Control) Standing(jobID string) (client.Standing, error) {
	var took time.Duration
	c.standing.Lock()
	defer func() { time.AfterFunc(4*took, c.standing.Unlock) }()
	return ask(c, func(s *scheduler.Scheduler) (client.Standing, error) {
		defer func(start time.Time) { took = time.Since(start) }(time.Now())
		standing, err := s.Standing(jobID)
		if err != nil {
			return client.Standing{}, err
		}
		j, err := c.Records.Job(jobID, "")
		if err != nil {
			return client.Standing{}, err
		}
		return j.Standing(standing), nil
	})
}

// WhyNever says why a job would not fit on the known agents even if they were empty, or returns "".
func (c *Control) WhyNever(spec *job.Spec) (string, error) {
	return ask(c, func(s *scheduler.Scheduler) (string, error) { return s.WhyNever(spec), nil })
}

// BackoffUntil returns when the first of a run's waiting tasks may launch, which is the zero time if one may now.
func (c *Control) BackoffUntil(runs []*job.Run) ([]time.Time, error) {
	return ask(c, func(s *scheduler.Scheduler) (until []time.Time, _ error) {
		for _, run := range runs {
			until = append(until, s.BackoffUntil(run.ID))
		}
		return until, nil
	})
}

// Sandbox locates the files of the Mesos task with that id.
func (c *Control) Sandbox(taskID string) (msg.Sandbox, error) {
	return ask(c, func(s *scheduler.Scheduler) (msg.Sandbox, error) { return s.Sandbox(taskID) })
}

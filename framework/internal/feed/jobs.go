package feed

import (
	"context"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// manyTasks make an event large.
const manyTasks = 100

// told is a live job as its reader knows it.
type told struct {
	job *view.Job
	// explained has the runs whose reasons it shows, by id.
	explained map[string]*job.Run
	reasons   view.Reasons
}

// tellNews sends what commits have changed, and the logs that have grown.
func (f *Feed) tellNews(ctx context.Context, news view.News) error {
	var explained []*job.Run
	for i := range news.Updates {
		u := &news.Updates[i]
		if f.live[u.Job.ID] == nil || len(u.Job.Runs) == 1 {
			u.Runs = u.Job.Runs
		}
		if f.jobs {
			explained = append(explained, u.Job.Explained(u.Runs)...)
		}
	}
	reasons, err := f.control.Explain(explained)
	if err != nil {
		return err
	}
	for _, ref := range news.Removed {
		if delete(f.live, ref.Run); f.jobs {
			_ = f.send(client.RemovedEvent, ref) // the bookmark meets the same error
		}
	}
	for _, u := range news.Updates {
		if err := f.tellJob(u, reasons); err != nil {
			return err
		}
		if f.logs != nil && f.who.May(auth.Results, u.Job.Ownership()) { // a later run of the id may be another user's
			f.logs.watch(ctx, slices.Concat(u.Runs, u.Job.Replaced))
		}
	}
	for _, size := range f.logs.take() {
		_ = f.send(client.LogEvent, size) // as above
	}
	return nil
}

// tellReasons sends the jobs whose reasons are no longer those that the reader knows.
func (f *Feed) tellReasons() error {
	var explained []*job.Run
	for _, t := range f.live {
		for _, run := range t.explained {
			explained = append(explained, run)
		}
	}
	reasons, err := f.control.Explain(explained)
	if err != nil {
		return err
	}
	for _, t := range f.live {
		if f.isBygone(t.job) {
			continue
		}
		u := view.Update{Job: t.job}
		for id, run := range t.explained {
			if reason, known := reasons[id]; known && reason != t.reasons[id] {
				u.Runs = append(u.Runs, run)
			}
		}
		if err := f.tellJob(u, reasons); err != nil {
			return err
		}
	}
	return nil
}

// isBygone reports whether a job is a service's earlier definition, and the reader has not named its run.
// Such a reader must hear last of the latest run, which shows the old instances too.
func (f *Feed) isBygone(j *view.Job) bool {
	id := j.Spec().ID
	if j.Runs[0].Service == nil || slices.Contains(f.selection.Runs[id], j.ID) {
		return false
	}
	latest, err := f.control.Records.Job(id, "")
	return err == nil && latest.ID != j.ID
}

// tellJob sends the runs of an update, if it has any. Where reasons lacks one, the run has just ended, and the last is kept.
func (f *Feed) tellJob(u view.Update, reasons view.Reasons) error {
	if len(u.Runs) == 0 {
		return nil
	}
	j, t := u.Job, f.live[u.Job.ID]
	if t == nil {
		t = &told{explained: map[string]*job.Run{}, reasons: view.Reasons{}}
	}
	if t.job, f.live[j.ID] = j, t; j.Ended() {
		delete(f.live, j.ID)
	}
	if !f.jobs {
		return nil
	}
	for _, run := range u.Runs {
		delete(t.explained, run.ID)
	}
	for _, run := range j.Explained(u.Runs) {
		t.explained[run.ID] = run
		if reason, known := reasons[run.ID]; known {
			t.reasons[run.ID] = reason
		}
	}

	if len(u.Runs)*len(u.Runs[0].Tasks) > manyTasks {
		if err := f.sink.AwaitRoom(); err != nil {
			return err
		}
	}
	inFull := f.who.May(auth.Results, j.Ownership())
	if len(u.Runs) >= len(j.Runs) {
		return f.send(client.JobEvent, f.control.Complete(j.Show(t.reasons, inFull)))
	}
	return f.send(client.ExperimentsEvent, f.control.Complete(j.ShowPart(u.Runs, t.reasons, inFull)))
}

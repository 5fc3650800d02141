package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// journalSize is how many changes of runs a reader may fall behind.
const journalSize = 1 << 17

// journal says which runs the latest commits have changed. It has no copies, so its readers skip to each run's present state.
type journal struct {
	commits []commit // the last is that of the records' revision
	size    int
	// grown is closed and replaced at each commit.
	grown chan struct{}
}

type commit struct {
	runs   []string
	pruned []client.JobRef
}

func (c commit) size() int { return 1 + len(c.runs) + len(c.pruned) }

// add keeps even a commit that is larger than the journal, until as much again has followed it.
func (j *journal) add(changed, pruned []*job.Run) {
	c := commit{runs: make([]string, len(changed))}
	for i, run := range changed {
		c.runs[i] = run.ID
	}
	for _, run := range pruned {
		c.pruned = append(c.pruned, client.JobRef{ID: run.Spec.ID, Run: run.ID})
	}
	for j.size > journalSize && j.size-j.commits[0].size() >= journalSize {
		j.size -= j.commits[0].size()
		j.commits[0], j.commits = commit{}, j.commits[1:]
	}
	j.commits, j.size = append(j.commits, c), j.size+c.size()
	close(j.grown)
	j.grown = make(chan struct{})
}

// Announce has readers sent a submission again, since something has changed that its records do not hold.
func (r *Records) Announce(submission string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j := r.submissions[submission]; j != nil {
		r.revision++
		r.journal.add(j.Runs, nil)
	}
}

// Selection is the jobs that a reader follows.
type Selection struct {
	// Runs has, by job id, the ids of runs, or "" for the latest. It is nil for all jobs.
	Runs map[string][]string
	// Experiment, if set, narrows each job to that experiment.
	Experiment *int
}

// Cursor is a reader's place among the commits. It is good only for the Records that gave it.
type Cursor struct {
	Records  string
	Revision uint64
}

// News is what has changed of a Selection, as one commit left it.
type News struct {
	Cursor Cursor
	// Updates are in the order of submission.
	Updates []Update
	Removed []client.JobRef
	// More is closed at the next commit.
	More <-chan struct{}
}

// Update is a job, with those of its Runs that have changed.
type Update struct {
	Job  *Job
	Runs []*job.Run
}

// Snapshot returns every selected job as an update of no runs.
func (r *Records) Snapshot(selection Selection) News {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c := &collector{records: r, selection: selection}
	c.addSelected(func(*Job) bool { return true })
	return c.news()
}

// Since returns what has changed since the cursor, and with live also the jobs that have not ended.
// It reports false if the journal does not go back to the cursor.
func (r *Records) Since(cursor Cursor, selection Selection, live bool) (News, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	commits, behind := r.journal.commits, r.revision-cursor.Revision
	if cursor.Records != r.id || cursor.Revision > r.revision || behind > uint64(len(commits)) {
		return News{}, false
	}
	c := &collector{records: r, selection: selection}
	for _, commit := range commits[len(commits)-int(behind):] {
		for _, id := range commit.runs {
			if run := r.runs[id]; run != nil {
				c.addRun(run)
			}
		}
		for _, ref := range commit.pruned {
			if runs := selection.Runs[ref.ID]; selection.Runs == nil || slices.Contains(runs, "") || slices.Contains(runs, ref.Run) {
				c.removed = append(c.removed, ref)
			}
		}
	}
	if live {
		c.addSelected(func(j *Job) bool { return !j.Ended() })
	}
	return c.news(), true
}

// collector gathers News while the records are locked.
type collector struct {
	records   *Records
	selection Selection
	updates   map[string]*Update // by Job.ID
	removed   []client.JobRef
}

func (c *collector) addSelected(wanted func(*Job) bool) {
	if c.selection.Runs == nil {
		for _, j := range c.records.latest {
			if wanted(j) {
				c.add(j, nil)
			}
		}
	}
	for id, runs := range c.selection.Runs {
		for _, run := range runs {
			if j := c.find(id, run); j == nil {
				c.removed = append(c.removed, client.JobRef{ID: id, Run: run})
			} else if wanted(j) {
				c.add(j, nil)
			}
		}
	}
}

// find returns nil for a job that is unknown. It takes only whole ids, and so never searches.
func (c *collector) find(jobID, runID string) *Job {
	if run := c.records.runs[runID]; runID != "" && (run == nil || run.Spec.ID != jobID) {
		return nil
	}
	j, _ := c.records.job(jobID, runID)
	return j
}

func (c *collector) addRun(run *job.Run) {
	refs := c.selection.Runs[run.Spec.ID]
	if c.selection.Runs == nil {
		refs = []string{""}
	}
	if len(refs) == 0 || c.selection.Experiment != nil && *c.selection.Experiment != run.Experiment {
		return
	}
	own, latest := c.records.submissions[run.Submission], c.records.latest[run.Spec.ID]
	for _, ref := range refs {
		switch ref {
		case "", run.Submission:
			c.add(own, run)
		case run.ID:
			c.add(c.find(run.Spec.ID, ref), run)
		}
		// A service shows the tasks that it is replacing. And whoever follows an id hears last of its latest run.
		if latest != nil && latest != own && (ref == "" || ref == latest.ID && run.Service != nil) {
			c.add(latest, nil)
		}
	}
}

// add takes a job, which may be nil, and perhaps a run of it that has changed.
func (c *collector) add(j *Job, run *job.Run) {
	if j != nil && c.selection.Experiment != nil {
		j, _ = j.Experiment(*c.selection.Experiment) // a later run of the id may lack it
	}
	if j == nil {
		return
	}
	if c.updates == nil {
		c.updates = map[string]*Update{}
	}
	if c.updates[j.ID] == nil {
		c.updates[j.ID] = &Update{Job: j}
	}
	if u := c.updates[j.ID]; run != nil && len(j.Runs) > 1 {
		u.Runs = append(u.Runs, j.Runs[run.Experiment]) // which is its retry, if it has one
	}
}

func (c *collector) news() News {
	r := c.records
	news := News{Cursor: Cursor{r.id, r.revision}, Removed: c.removed, More: r.journal.grown}
	order := func(u *Update) uint64 {
		if latest := r.latest[u.Job.Spec().ID]; latest == u.Job && latest.Runs[0].Service != nil {
			return ^uint64(0) // it may be an older one, whose replacement has failed
		}
		return u.Job.seq
	}
	for _, u := range slices.SortedFunc(maps.Values(c.updates), func(a, b *Update) int { return cmp.Compare(order(a), order(b)) }) {
		news.Updates = append(news.Updates, *u)
	}
	return news
}

// Package results knows which output folders a server keeps: whose each is, how large, and when and why it was removed.
// It goes on knowing that after the folder's run has been pruned.
package results

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Limits say how much is kept. A zero sets no limit.
type Limits struct {
	// KeepFor counts from a submission's end.
	KeepFor         time.Duration
	MaxBytesPerUser int64
}

// Entry describes the output folder of a submission, or the one that a service's versions share. Its JSON is stored.
type Entry struct {
	Dir   string `json:"dir"`
	Job   string `json:"job"`
	Run   string `json:"run"`
	Owner string `json:"owner,omitempty"`
	// Team and Shared are the job's.
	Team   string `json:"team,omitempty"`
	Shared bool   `json:"shared,omitempty"`
	// Experiments is 0 outside a sweep.
	Experiments int       `json:"experiments,omitempty"`
	Upload      string    `json:"upload,omitempty"`
	SubmittedAt time.Time `json:"submittedAt"`
	// EndedAt is zero while a run may write to the folder.
	EndedAt   time.Time `json:"endedAt,omitzero"`
	RemovedAt time.Time `json:"removedAt,omitzero"`
	// RemovedWhy completes "they were removed".
	RemovedWhy string `json:"removedWhy,omitempty"`
}

// Removed reports whether the folder has gone, or is going.
func (e Entry) Removed() bool { return !e.RemovedAt.IsZero() }

type entry struct {
	Entry
	liveRuns map[string]bool
	lastEnd  time.Time
	// bytes is the folder's size as it was at measuredAt.
	bytes      int64
	measuredAt time.Time
	// erased is set once a removed folder is known to be off the disk.
	erased bool
}

// Catalog is safe for concurrent use.
type Catalog struct {
	// Limits may change. CurrentLimits reads them safely.
	Limits
	limitsMu sync.Mutex
	// UploadSize returns the bytes of a stored upload, or 0.
	UploadSize func(id string) int64

	mu      sync.Mutex
	entries map[string]*entry // by Dir
	unsaved map[*entry]bool
	usage   map[string]*usage // by owner

	saving sync.Mutex
	// path is "" for a catalog that is not stored.
	path string
}

// New returns an empty catalog that is not stored.
func New(limits Limits) *Catalog {
	return &Catalog{
		Limits: limits, UploadSize: func(string) int64 { return 0 },
		entries: map[string]*entry{}, unsaved: map[*entry]bool{}, usage: map[string]*usage{},
	}
}

// Note follows runs that are new or have changed. It does no I/O.
func (c *Catalog) Note(runs []*job.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := map[*entry]Entry{}
	for _, run := range runs {
		e := c.entries[run.SubmissionDir()]
		if e == nil {
			e = &entry{Entry: Entry{Dir: run.SubmissionDir()}}
			c.entries[e.Dir] = e
		}
		if _, seen := before[e]; !seen {
			before[e] = e.Entry
		}
		e.note(run)
	}
	for e, was := range before {
		if e.EndedAt.Equal(was.EndedAt) && e.Run == was.Run {
			continue
		}
		e.measuredAt = time.Time{}
		if u := c.usage[e.Owner]; !e.EndedAt.IsZero() {
			if c.unsaved[e] = true; u != nil {
				u.outdated.Store(true)
			}
		}
	}
}

func (e *entry) note(run *job.Run) {
	if !run.SubmittedAt.Before(e.SubmittedAt) {
		e.Job, e.Run, e.Upload = run.Spec.ID, cmp.Or(run.Submission, run.ID), run.Spec.Upload
		if run.SpecOf == "" { // a sweep stays its submitter's
			e.Owner, e.Team, e.Shared = run.Spec.Owner, run.Spec.Team, run.Spec.Shared
		}
	}
	if e.SubmittedAt.IsZero() || run.Service != nil && run.SubmittedAt.After(e.SubmittedAt) {
		e.SubmittedAt = run.SubmittedAt
	}
	if run.Spec.Sweep != nil {
		e.Experiments = max(e.Experiments, run.Experiment+1)
	}
	if run.Result == nil {
		if e.liveRuns == nil {
			e.liveRuns = map[string]bool{}
		}
		e.liveRuns[run.ID], e.EndedAt = true, time.Time{}
		e.RemovedAt, e.RemovedWhy, e.erased = time.Time{}, "", false // as a restored backup may have it
		return
	}
	if delete(e.liveRuns, run.ID); run.Result.At.After(e.lastEnd) {
		e.lastEnd = run.Result.At
	}
	if len(e.liveRuns) == 0 {
		e.liveRuns, e.EndedAt = nil, e.lastEnd
	}
}

// Of returns the entry of a submission's folder. It is zero for one that is unknown.
func (c *Catalog) Of(dir string) Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[dir]; e != nil {
		return e.Entry
	}
	return Entry{}
}

// Select returns the entries that match, the newest first.
func (c *Catalog) Select(match func(*Entry) bool) (found []Entry) {
	c.mu.Lock()
	for e := range maps.Values(c.entries) {
		if match(&e.Entry) {
			found = append(found, e.Entry)
		}
	}
	c.mu.Unlock()
	slices.SortFunc(found, func(a, b Entry) int { return cmp.Or(b.SubmittedAt.Compare(a.SubmittedAt), cmp.Compare(a.Dir, b.Dir)) })
	return found
}

// SetLimits puts others in force.
func (c *Catalog) SetLimits(limits Limits) {
	c.limitsMu.Lock()
	defer c.limitsMu.Unlock()
	if limits != c.Limits {
		c.Limits = limits
	}
}

// CurrentLimits returns those in force.
func (c *Catalog) CurrentLimits() Limits {
	c.limitsMu.Lock()
	defer c.limitsMu.Unlock()
	return c.Limits
}

// ExpiresAt returns when a folder is due to be removed, or the zero time.
func (c *Catalog) ExpiresAt(e Entry) time.Time {
	l := c.CurrentLimits()
	if l.KeepFor == 0 || e.EndedAt.IsZero() || e.Removed() {
		return time.Time{}
	}
	return e.EndedAt.Add(l.KeepFor)
}

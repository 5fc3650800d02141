package app

import (
	"context"
	"errors"
	"io/fs"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

const (
	pruneJobsEvery    = 10 * time.Minute
	pruneUploadsEvery = time.Hour
	checkDiskEvery    = 5 * time.Second
	// lastWrites is how long a stop waits for the records and logs of the runs that have just ended.
	lastWrites = 2 * time.Second
)

// pruningDue has the upkeep prune ahead of its time.
type pruningDue struct {
	audit, results chan struct{}
	jobs           atomic.Bool
}

// pruneSoon follows a change of what is to be kept.
func (a *App) pruneSoon() {
	a.due.jobs.Store(true)
	for _, wake := range []chan struct{}{a.due.audit, a.due.results, a.keeper.wake} {
		signal(wake)
	}
}

// signal does nothing if the channel holds one already.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// startUpkeep starts what a framework does to its disk beside scheduling.
func (a *App) startUpkeep(uploads *upload.Store) {
	ctx, stop := context.WithCancel(context.Background())
	writes, stopWrites := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	a.closers = append(a.closers, func() error {
		defer stopWrites()
		stop()
		defer time.AfterFunc(lastWrites, stopWrites).Stop()
		// A file system that hangs must not keep the process from ending.
		done := make(chan struct{})
		go func() { workers.Wait(); close(done) }()
		select {
		case <-done:
		case <-time.After(2 * lastWrites):
		}
		return nil
	})

	workers.Go(func() { a.repeat(ctx, pruneUploadsEvery, nil, func() { a.pruneUploads(uploads) }) })
	if a.embedded != nil {
		sandboxes := a.embedded.Sandboxes
		workers.Go(func() {
			a.repeat(ctx, checkDiskEvery, sandboxes.Due(), func() { sandboxes.Collect(attempts{a.control.Records}) })
		})
	}
	if a.config.Transient {
		return
	}
	a.due.audit, a.due.results = make(chan struct{}, 1), make(chan struct{}, 1)
	workers.Go(func() { a.repeat(ctx, checkDiskEvery, nil, a.logChangesOfRoom()) })
	workers.Go(func() { a.repeat(ctx, auditTokensEvery, nil, a.auditTokens()) })
	workers.Go(func() { a.repeat(ctx, pruneJobsEvery, a.due.audit, a.pruneAudit) })
	workers.Go(func() {
		a.adoptPruned()
		a.repeatAfter(ctx, a.expireEvery, a.due.results, a.expireResults)
	})
	workers.Go(func() {
		var prunedAt time.Time
		a.repeat(ctx, keepLiveEvery, a.keeper.wake, func() {
			if a.keepEnded(writes); a.due.jobs.Swap(false) || time.Since(prunedAt) >= pruneJobsEvery {
				prunedAt = time.Now()
				a.pruneJobs(writes)
				a.keepMissing(writes)
			}
			a.keepLive(ctx)
		})
		a.keepEnded(writes)
	})
}

// repeat calls do at once, and then whenever it is woken or the interval has passed, until ctx ends. A panic ends only that call.
func (a *App) repeat(ctx context.Context, interval time.Duration, wake <-chan struct{}, do func()) {
	a.repeatAfter(ctx, func() time.Duration { return interval }, wake, do)
}

// repeatAfter is repeat with an interval that may change.
func (a *App) repeatAfter(ctx context.Context, interval func() time.Duration, wake <-chan struct{}, do func()) {
	for ctx.Err() == nil {
		func() {
			defer func() {
				if value := recover(); value != nil {
					a.logPanic(value)
				}
			}()
			do()
		}()
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(interval()):
		}
	}
}

func (a *App) logPanic(value any) {
	a.config.Log.WithField("stack", string(debug.Stack())).Errorf("internal error: %v", value)
}

// canKeep refuses new work while the store or the output root has no room for it.
func (a *App) canKeep() error {
	if a.store == nil {
		return nil
	}
	err := a.store.CheckRoom()
	if err == nil {
		err = disk.Check(a.outputRoot)
		if errors.Is(err, fs.ErrNotExist) { // the next job makes it
			return nil
		}
	}
	if err != nil {
		return refusal.CannotStore.Because("the server takes no new work for now: %v", err)
	}
	return nil
}

func (a *App) logChangesOfRoom() func() {
	refusing := false
	return func() {
		err := a.canKeep()
		if err != nil && !refusing {
			a.config.Log.Error(err)
		} else if err == nil && refusing {
			a.config.Log.Info("the server takes new work again")
		}
		refusing = err != nil
	}
}

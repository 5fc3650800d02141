package engine

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Watcher is told of each batch of changes once it is stored, and how long storing took.
// It runs on the scheduler's goroutine, so it must be quick.
type Watcher func(changes msg.Changes, took time.Duration)

// Watch adds a watcher. Call it before Run, or within View.
func (e *Engine) Watch(watcher Watcher) { e.watchers = append(e.watchers, watcher) }

type watchedStore struct {
	store    Store
	watchers []Watcher
}

func (w watchedStore) Save(changes msg.Changes) error {
	start := time.Now()
	if err := w.store.Save(changes); err != nil {
		return err
	}
	took := time.Since(start)
	for _, watcher := range w.watchers {
		watcher(changes, took)
	}
	return nil
}

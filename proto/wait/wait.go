// Package wait has the ways to wait for time to pass, or for a goroutine, that end with a context.
package wait

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Within reports whether work returned within the limit and before ctx ended. If not, the work may
// still be going on, so the caller must not read what it writes. A hung driver blocks system calls for ever.
func Within(ctx context.Context, limit time.Duration, work func()) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// Background starts work in a goroutine. Stop ends its context, and waits for it to return.
func Background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

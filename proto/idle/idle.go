// Package idle ends a download that has stalled, however long one that goes on may take.
package idle

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Watch returns the context for a request, which ends if the answer, or a read of the body that is passed
// through watched, takes longer than the limit. The time between reads does not count.
func Watch(ctx context.Context, limit time.Duration) (_ context.Context, watched func(io.Reader) io.Reader, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("nothing has come for %s", limit)) })
	return ctx, func(body io.Reader) io.Reader { return reader{body, timer, limit} }, func() {
		timer.Stop()
		cancel(nil)
	}
}

type reader struct {
	from  io.Reader
	timer *time.Timer
	limit time.Duration
}

func (r reader) Read(p []byte) (int, error) {
	r.timer.Reset(r.limit)
	defer r.timer.Stop()
	return r.from.Read(p)
}

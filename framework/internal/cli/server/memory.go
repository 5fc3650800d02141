package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// limitGarbage has the collector work harder on a large heap, until ctx ends. Go lets any
// heap grow to twice its live size, and most of a large server's is records that stay live.
func limitGarbage(ctx context.Context) {
	const largeHeap = 424 << 20
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			metrics.Read(live)
			debug.SetMemoryLimit(max(largeHeap, int64(live[0].Value.Uint64())*3/2))
		}
	}
}

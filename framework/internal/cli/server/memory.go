package server

import (
	"context"
	"os"
	"runtime"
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

// returnMemory gives the system back what dropped clients have held, until ctx ends. An idle server would keep it for minutes.
func returnMemory(ctx context.Context, dropped func() int64) {
	for tick, seen := time.Tick(5*time.Second), int64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if now := dropped(); now != seen {
				seen = now
				runtime.GC() // the buffers of encoding/json outlast one collection
				debug.FreeOSMemory()
			}
		}
	}
}

package pull

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// layers follows the download of an image's layers.
type layers struct {
	mu   sync.Mutex
	byID map[string]layer
}

type layer struct {
	last        docker.Event
	done, total int64
}

// note takes in an event, and reports whether it is news. Some engines repeat themselves during a stall.
func (ls *layers) note(e docker.Event) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byID[e.ID]
	if l.last == e {
		return false
	}
	l.last = e
	switch e.Status {
	case "Downloading":
		l.total = max(l.total, e.ProgressDetail.Total)
		l.done = min(e.ProgressDetail.Current, l.total)
	case "Verifying Checksum", "Download complete", "Extracting", "Pull complete", "Already exists":
		l.done = l.total
	}
	ls.byID[e.ID] = l
	return true
}

func (ls *layers) sum() *pb.PullProgress {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	sum := &pb.PullProgress{}
	for _, l := range ls.byID {
		sum.DoneBytes += l.done
		sum.TotalBytes += l.total
	}
	return sum
}

// watch reports the sum now, and then after each pause in which it has changed, until stop returns.
func (ls *layers) watch(ctx context.Context, pause time.Duration, progress func(*pb.PullProgress)) (stop func()) {
	last := ls.sum()
	progress(last)
	return wait.Background(ctx, func(ctx context.Context) {
		for wait.Sleep(ctx, pause) {
			if sum := ls.sum(); !proto.Equal(sum, last) {
				last = sum
				progress(sum)
			}
		}
	})
}

package pull

import (
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	pb "github.com/tfmesos/tfmesos/proto"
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
	if ls.byID == nil {
		ls.byID = map[string]layer{}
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
func (ls *layers) watch(pause time.Duration, progress func(*pb.PullProgress)) (stop func()) {
	last := ls.sum()
	progress(last)
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
			}
			if sum := ls.sum(); !proto.Equal(sum, last) {
				last = sum
				progress(sum)
			}
		}
	})
	return func() {
		close(stopped)
		watching.Wait()
	}
}

package task

import (
	"context"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// answerAfter spares a task that ends promptly the cost of a status.
const answerAfter = 2 * time.Second

// answerKills sets t.progress. Until stop is called, it answers each kill with a status
// in the task's present state, since the scheduler takes a silent executor for frozen.
func (t *Task) answerKills(progress func(driver.Status)) (stop func()) {
	var mu sync.Mutex
	state := driver.Starting
	t.progress = func(status driver.Status) {
		mu.Lock()
		defer mu.Unlock()
		state = status.State
		progress(status)
	}
	return wait.Background(context.Background(), func(ctx context.Context) {
		for {
			select {
			case <-t.kills:
			case <-ctx.Done():
			}
			if !wait.Sleep(ctx, answerAfter) {
				return
			}
			mu.Lock()
			progress(t.status(state, &pb.Report{Stopping: true}))
			mu.Unlock()
		}
	})
}

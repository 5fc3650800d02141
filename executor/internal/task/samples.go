package task

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/usage"
	"github.com/tfmesos/tfmesos/executor/internal/wait"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Messages carries the samples of the task's GPUs.
func (t *Task) Messages() <-chan []byte { return t.messages }

// sample watches the task's GPUs until the task is asked to stop, or stop is called.
func (t *Task) sample(monitor *usage.Monitor) (stop func()) {
	return wait.Background(t.term, func(ctx context.Context) {
		send := func(samples *pb.Samples) {
			report.CapUsage(samples.Usage)
			data, _ := proto.Marshal(samples) // its other strings are ids that came in a message, or quoted
			select {
			case t.messages <- data:
			case <-ctx.Done():
			}
		}
		monitor.Watch(ctx, send, func(outcome *pb.Outcome) { t.end(outcome, t.grace()) })
	})
}

package task

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/usage"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// Messages carries the samples of the task's GPUs, and its metrics.
func (t *Task) Messages() <-chan []byte { return t.messages }

// sample watches the task's GPUs until the task is asked to stop, or stop is called.
func (t *Task) sample(monitor *usage.Monitor) (stop func()) {
	return wait.Background(t.term, func(ctx context.Context) {
		send := func(samples *pb.Samples) {
			report.CapUsage(samples.Usage)
			t.send(ctx, samples)
		}
		monitor.Watch(ctx, send, func(outcome *pb.Outcome) { t.end(outcome, t.grace()) })
	})
}

func (t *Task) send(ctx context.Context, samples *pb.Samples) {
	data, _ := proto.Marshal(samples) // its strings have been made valid, or are ids that came in a message, or quoted
	select {
	case t.messages <- data:
	case <-ctx.Done():
	}
}

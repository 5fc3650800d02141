package task

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/usage"
	pb "github.com/tfmesos/tfmesos/proto"
)

// Messages carries the samples of the task's GPUs.
func (t *Task) Messages() <-chan []byte { return t.messages }

// sample watches the task's GPUs until it is asked to stop, or stop is called.
func (t *Task) sample(allocation *gpu.Allocation, env run.Env) (stop func()) {
	ctx, stop := context.WithCancel(t.term)
	if len(allocation.GPUs) > 0 {
		go usage.Watch(ctx, allocation, env, func(samples *pb.Samples) {
			data, _ := proto.Marshal(samples) // its strings are ids that came in a message, or quoted
			select {
			case t.messages <- data:
			case <-ctx.Done():
			}
		})
	}
	return stop
}

package task

import (
	"context"

	"github.com/tfmesos/tfmesos/executor/internal/metrics"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// followMetrics sends what is logged in the output folder from now on, also during a grace period. Finish puts the last values in the report.
func (t *Task) followMetrics() (finish func()) {
	if t.launch.OutputDir == "" {
		return func() {}
	}
	live := metrics.Follow(t.term, t.outputDir(), t.mask.Text, func(text string) { t.host.Log.Print(text) })
	stop := wait.Background(t.overtime, func(ctx context.Context) {
		live.Watch(ctx, func(logged []*pb.Metric) { t.send(ctx, &pb.Samples{Metrics: logged}) })
	})
	return func() {
		stop()
		t.found.Logged = live.Finish(t.overtime, t.whileKeeping())
	}
}

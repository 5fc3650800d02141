package task

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestALongCopyTellsTheSchedulerThatItGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var told []time.Duration
		task := &Task{progress: func(status driver.Status) {
			var r pb.Report
			require.NoError(t, proto.Unmarshal(status.Data, &r))
			assert.True(t, r.Keeping)
			told = append(told, time.Since(start))
		}}
		progress := task.whileKeeping()
		for range 5 {
			time.Sleep(time.Second)
			progress()
		}
		assert.Equal(t, []time.Duration{2 * time.Second, 4 * time.Second}, told)
	})
}

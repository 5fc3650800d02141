package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// BenchmarkAFullStore has as many finished runs as serve keeps by default.
func BenchmarkAFullStore(b *testing.B) {
	dir := b.TempDir()
	s, _, err := Open(dir)
	require.NoError(b, err)
	for batch := range uint64(100) {
		runs := make([]*job.Run, 1000)
		for i := range runs {
			run := sampleRun(batch*1000+uint64(i), 0)
			run.Spec.ID, run.Experiment, run.Tasks[0].Last().ID, run.Tasks[0].Last().Unconfirmed = "/"+run.ID, 0, run.ID, false
			run.Spec.Roles[0].Instances, run.Tasks, run.After, runs[i] = 1, run.Tasks[:1], nil, run
		}
		require.NoError(b, s.Save(adding(runs...)))
	}
	require.NoError(b, s.Close())

	var stored msg.Snapshot
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			s, stored, err = Open(dir)
			require.NoError(b, err)
			require.NoError(b, s.Close())
		}
	})
	b.Run("find nothing to prune", func(b *testing.B) {
		state := scheduler.New(scheduler.Config{}, stored)
		for b.Loop() {
			var pruned []*job.Run
			require.NoError(b, state.Apply(stored.Runs[0].Result.At, scheduler.Prune{Keep: job.Retention{For: time.Hour}, Limit: 1, Pruned: &pruned}))
			require.Empty(b, pruned)
		}
	})
}

package engine_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func (r *rig) has(t *testing.T, jobID string) (found bool) {
	require.NoError(t, r.View(func(s *scheduler.Scheduler) error {
		found = s.Job(jobID) != nil
		return nil
	}))
	return found
}

func (r *rig) connectionsAfter(d time.Duration) int {
	_ = r.View(func(*scheduler.Scheduler) error { return nil }) // so that what the test has done comes before what a timer starts
	time.Sleep(d)
	synctest.Wait()
	return r.connections
}

func TestAFailedWriteIsUndoneAndTheEngineResumesWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		submitted := r.submit("a")
		// This offer waits behind the commit, and is void after it.
		r.events <- msg.Offers{Offers: []*placement.Offer{{Agent: &placement.Agent{ID: "x"}}}}
		synctest.Wait()
		r.unwritable = errors.New("disk full")
		r.commit <- r.unwritable
		require.ErrorIs(t, <-submitted, refusal.CannotStore)
		assert.False(t, r.has(t, "/a"))

		require.ErrorContains(t, <-r.submit("b"), "disk full")
		assert.False(t, r.has(t, "/b"))
		assert.Equal(t, 1, r.connectionsAfter(time.Hour))
		assert.Equal(t, 1, r.commits)
		assert.Empty(t, r.takeSent())

		r.unwritable = nil
		close(r.commit)
		assert.Equal(t, 2, r.connectionsAfter(time.Second))
		require.NoError(t, <-r.submit("a"))
		assert.True(t, r.has(t, "/a"))
	})
}

func TestAnUpdateThatWasNotStoredIsNotAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.submit("a")
		r.commit <- nil
		r.takeSent()
		r.events <- msg.Offers{Offers: []*placement.Offer{{Agent: &placement.Agent{ID: "x"}, Free: placement.Resources{CPUs: 1000, Mem: 1_000_000}}}}
		r.commit <- nil
		launch := r.takeSent()[0].(msg.Accept).Launches[0]

		r.events <- msg.Status{TaskID: launch.TaskID, UUID: []byte{1}, State: job.TaskFinished}
		r.commit <- errors.New("disk full")
		assert.Empty(t, r.takeSent())
	})
}

func TestAStoreThatCannotBeReadAgainStopsTheEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.unreadable = errors.New("input/output error")
		submitted := r.submit("a")
		r.commit <- errors.New("disk failed")
		require.ErrorIs(t, <-submitted, refusal.Stopped)
		require.ErrorIs(t, <-r.ended, r.unreadable)
	})
}

func TestAPanicInAReaderOrAWatcherDisturbsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watched := 0
		r := newRig(t, func(msg.Changes, time.Duration) { panic("watcher") }, func(msg.Changes, time.Duration) { watched++ })
		close(r.commit)
		require.ErrorContains(t, r.View(func(*scheduler.Scheduler) error { panic("view") }), "internal error: view")
		require.ErrorContains(t, r.Await(t.Context(), func(*scheduler.Scheduler) bool { panic("await") }), "internal error: await")
		require.NoError(t, <-r.submit("a"))
		assert.True(t, r.has(t, "/a"))
		assert.Equal(t, 1, watched)
		assert.Equal(t, 1, r.connectionsAfter(time.Minute))
	})
}

func TestAChangeThatPanicsIsUndoneAndTheNextWaitsLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		close(r.commit)
		halfDone := func(s *scheduler.Scheduler, now time.Time) error {
			require.NoError(t, s.Apply(now, scheduler.Submit{Runs: []*job.Run{{ID: "a", Spec: job.Spec{ID: "/a"}}}}))
			panic("half done")
		}
		require.ErrorContains(t, r.Update(halfDone), "internal error: half done")
		assert.False(t, r.has(t, "/a"))
		assert.Zero(t, r.commits)
		assert.Equal(t, 2, r.connectionsAfter(time.Second))

		for range 4 {
			require.Error(t, r.Update(halfDone))
		}
		require.NoError(t, <-r.submit("b"), "changes are taken meanwhile, such as the kill of a job that is to blame")
		assert.Equal(t, 2, r.connectionsAfter(7*time.Second))
		assert.Equal(t, 3, r.connectionsAfter(time.Second))
	})
}

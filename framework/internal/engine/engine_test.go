package engine_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// rig is a store whose every commit waits for the test's answer, and a cluster that the test speaks for.
type rig struct {
	*engine.Engine
	commit  chan error
	commits int
	// Restore fails with unreadable, and Probe with unwritable.
	unreadable, unwritable error
	connections            int
	events                 chan msg.Event
	sent                   []msg.Call
	ended                  chan error
}

func (r *rig) Save(msg.Changes) error {
	r.commits++
	return <-r.commit
}

func (r *rig) Run(ctx context.Context, _ string, deliver func(msg.Event)) error {
	r.connections++
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-r.events:
			deliver(event)
		}
	}
}

func (r *rig) Send(calls []msg.Call) { r.sent = append(r.sent, calls...) }

func (r *rig) Explain(_ context.Context, inquiry msg.Inquiry) msg.Status {
	inquiry.Status.Unexplained, inquiry.Status.Outcome.Reason = false, "from the sandbox"
	return inquiry.Status
}

// takeSent returns what was sent by the time that everything is blocked.
func (r *rig) takeSent() []msg.Call {
	synctest.Wait()
	sent := r.sent
	r.sent = nil
	return sent
}

func newRig(t *testing.T, watchers ...func(msg.Changes, time.Duration)) *rig {
	r := &rig{commit: make(chan error), events: make(chan msg.Event), ended: make(chan error, 1)}
	log := logrus.New()
	log.Out = io.Discard
	empty := func() *scheduler.Scheduler { return scheduler.New(scheduler.Config{}, msg.Snapshot{FrameworkID: "f"}) }
	r.Engine = engine.New(empty(), r, r, log)
	r.RecoverWith(engine.Recovery{
		Restore: func() (*scheduler.Scheduler, error) { return empty(), r.unreadable },
		Probe:   func() error { return r.unwritable },
	})
	for _, watcher := range watchers {
		r.Watch(watcher)
	}
	go func() { r.ended <- r.Engine.Run(t.Context()) }()
	r.events <- msg.Subscribed{FrameworkID: "f"}
	r.takeSent()
	return r
}

func (r *rig) submit(id string) <-chan error {
	result := make(chan error, 1)
	run := &job.Run{ID: id, Spec: job.Spec{ID: "/" + id, Roles: []job.Role{{Name: "worker", Instances: 1}}}}
	go func() {
		result <- r.Update(func(s *scheduler.Scheduler, now time.Time) error {
			return s.Apply(now, scheduler.Submit{Runs: []*job.Run{run}})
		})
	}()
	synctest.Wait()
	return result
}

func TestNothingIsSentOrAnsweredBeforeItIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		submitted := r.submit("a")
		assert.Empty(t, submitted)
		r.commit <- nil
		require.NoError(t, <-submitted)
		r.takeSent()

		free := placement.Resources{CPUs: 1000, Mem: 1_000_000}
		r.events <- msg.Offers{Offers: []*placement.Offer{{Agent: &placement.Agent{ID: "x"}, Free: free}}}
		assert.Empty(t, r.takeSent())
		r.commit <- nil
		launch := r.takeSent()[0].(msg.Accept).Launches[0]

		r.events <- msg.Status{TaskID: launch.TaskID, UUID: []byte{1}, State: job.TaskFailed, Unexplained: true}
		assert.Empty(t, r.takeSent())
		r.commit <- nil
		assert.IsType(t, msg.Acknowledge{}, r.takeSent()[0])
		require.NoError(t, r.View(func(s *scheduler.Scheduler) error {
			assert.Equal(t, "from the sandbox", s.Job("/a").Runs[0].Result.Reason)
			return nil
		}))
	})
}

func TestWritesThatAreReadyTogetherShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		results := []<-chan error{r.submit("a"), r.submit("b"), r.submit("c"), r.submit("d")}
		close(r.commit)
		for _, result := range results {
			require.NoError(t, <-result)
		}
		assert.Equal(t, 2, r.commits)
	})
}

package control_test

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/engine/enginetest"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// rig has a clock that moves by cost each time that it is read. It counts how often the scheduler is.
type rig struct {
	*control.Control
	*engine.Engine
	t     *testing.T
	now   time.Time
	cost  time.Duration
	views int
	ids   int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.Unix(1_800_000_000, 0)}
	r.Engine = enginetest.New(msg.Snapshot{})
	r.Control = control.New(control.Config{
		Outputs: control.Folders{Dir: t.TempDir()},
		Now:     func() time.Time { r.now = r.now.Add(r.cost); return r.now },
		NewID:   func() string { r.ids++; return fmt.Sprint("r", r.ids) },
	}, r, msg.Snapshot{})
	r.RecoverWith(engine.Recovery{
		Restore: func() (*scheduler.Scheduler, error) { return scheduler.New(scheduler.Config{}, msg.Snapshot{}), nil },
		Probe:   func() error { return nil },
	})
	go r.Run(t.Context()) //nolint:errcheck // it ends with the test
	return r
}

func (r *rig) View(read func(*scheduler.Scheduler) error) error {
	r.views++
	return r.Engine.View(read)
}

func (r *rig) submit(id, owner string, priority int) error {
	spec := job.Spec{ID: id, Priority: priority, Roles: []job.Role{{Name: "worker", Instances: 2, GPUs: 3}}}
	_, err := r.Submit(auth.Identity{User: owner, Role: auth.Admin}, "file", []job.Spec{spec}, control.Mode{}, nil)
	return err
}

func (r *rig) kill(id string) error {
	_, err := r.KillAll(auth.Operator, []control.Target{{JobID: id}})
	return err
}

func (r *rig) page(filter client.JobFilter) client.JobPage {
	filter.Limit = cmp.Or(filter.Limit, 50)
	page, err := r.JobPage(auth.Operator, filter)
	require.NoError(r.t, err)
	return page
}

func TestJobsAreFilteredOrderedAndPaged(t *testing.T) {
	r := newRig(t)
	for i, owner := range []string{"ada", "bob", "ada", "bob"} {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), owner, i/2))
	}
	require.NoError(t, r.kill("/job3"))
	for _, test := range []struct {
		filter client.JobFilter
		total  int
		ids    []string
	}{
		{client.JobFilter{}, 4, []string{"/job3", "/job2", "/job1", "/job0"}},
		{client.JobFilter{Offset: 1, Limit: 2}, 4, []string{"/job2", "/job1"}},
		{client.JobFilter{Offset: 9}, 4, nil},
		{client.JobFilter{State: client.Waiting}, 3, []string{"/job2", "/job1", "/job0"}},
		{client.JobFilter{State: client.Queued, Owner: "bob"}, 1, []string{"/job1"}},
		{client.JobFilter{Text: "AD"}, 2, []string{"/job2", "/job0"}},
		{client.JobFilter{ID: "/job"}, 0, nil},
		{client.JobFilter{ID: "/job1"}, 1, []string{"/job1"}},
	} {
		page := r.page(test.filter)
		var ids []string
		for _, row := range page.Jobs {
			ids = append(ids, row.ID)
		}
		assert.Equal(t, test.ids, ids, "%+v", test.filter)
		assert.Equal(t, test.total, page.Total, "%+v", test.filter)
	}
}

func TestWaitingJobsAreInTheOrderInWhichOwnersTakeTurns(t *testing.T) {
	r := newRig(t)
	for i, owner := range []string{"ada", "ada", "ada", "bob"} {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), owner, 0))
	}
	rows := r.page(client.JobFilter{State: client.Waiting}).Jobs
	require.Equal(t, "/job3", rows[1].ID)
	require.NoError(t, r.View(func(s *scheduler.Scheduler) error {
		for i, row := range rows {
			standing, err := s.Standing(row.ID)
			assert.NoError(t, err)
			assert.Equal(t, i+1, standing.Position, row.ID)
		}
		assert.Equal(t, []string{"/job0", "/job3"}, s.QueueHead(2))
		return nil
	}))
}

func TestARowsRevisionChangesOnlyWithItsJob(t *testing.T) {
	r, two := newRig(t), client.JobFilter{Limit: 2}
	require.NoError(t, errors.Join(r.submit("/a", "", 0), r.submit("/b", "", 0)))
	before := r.page(two).Jobs
	require.NoError(t, r.kill("/b"))
	after := r.page(two).Jobs
	assert.Greater(t, after[0].Revision, before[0].Revision)
	assert.Equal(t, before[1], after[1])
}

func TestALongListTakesTheSchedulerOnlyForMomentsAndEndedJobsNotAtAll(t *testing.T) {
	r := newRig(t)
	for i := range 10 {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), "", 0))
	}
	r.cost, r.views = time.Millisecond, 0
	list, err := r.Jobs(auth.Operator, client.JobFilter{})
	require.NoError(t, err)
	assert.Equal(t, 10, r.views, "each job has used up a turn")
	for _, listed := range list.Jobs {
		assert.Contains(t, listed.Reason, "not connected")
		require.NoError(t, r.kill(listed.ID))
	}

	r.views = 0
	list, err = r.Jobs(auth.Operator, client.JobFilter{})
	require.NoError(t, err)
	assert.Equal(t, job.KilledOnRequest, list.Jobs[9].Reason)
	assert.Zero(t, r.views)
}

func TestReadersOfAgentsGetABoundedShareOfTheScheduler(t *testing.T) {
	r := newRig(t)
	r.cost = 15 * time.Millisecond
	for _, wantViews := range []int{1, 2} {
		for range 10 {
			_, err := r.AgentPage("", 0, 10)
			require.NoError(t, err)
		}
		assert.Equal(t, wantViews, r.views)
		r.now = r.now.Add(30 * r.cost)
	}
}

func TestReasonsComeFromTheSchedulerThatHasBeenRestored(t *testing.T) {
	r := newRig(t)
	r.cost = time.Millisecond // so that reasons are kept for a while
	require.NoError(t, r.submit("/before", "ada", 0))
	require.Error(t, r.Update(func(*scheduler.Scheduler, time.Time) error { panic("bug") }))

	require.NoError(t, r.submit("/after", "ada", 0))
	list, err := r.Job(auth.Operator, "/after", "")
	require.NoError(t, err)
	assert.Contains(t, list.Jobs[0].Reason, "bug")
}

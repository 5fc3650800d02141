package overview_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/engine"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/overview"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// nowhere is a store that keeps nothing and a cluster that never answers.
type nowhere struct{ engine.Cluster }

func (nowhere) Save(msg.Changes) error                             { return nil }
func (nowhere) Send([]msg.Call)                                    {}
func (nowhere) Run(context.Context, string, func(msg.Event)) error { return nil }

// rig has a clock that moves only while the scheduler is read, by cost each time.
type rig struct {
	t         require.TestingT
	engine    *engine.Engine
	agents    []client.Agent
	now       time.Time
	cost      time.Duration
	listed    int
	explained []string
	runs      int
}

func newRig(ctx context.Context, t require.TestingT) *rig {
	log := logrus.New()
	log.Out = io.Discard
	r := &rig{t: t, now: time.Unix(1_800_000_000, 0)}
	r.engine = engine.New(scheduler.New(scheduler.Config{}, msg.Snapshot{}), nowhere{}, nowhere{}, log)
	go r.engine.Run(ctx) //nolint:errcheck // it ends with the test
	return r
}

func (r *rig) index() *overview.Index {
	return overview.New(overview.Source{
		Engine: r.engine, Now: func() time.Time { return r.now },
		Agents: func(*scheduler.Scheduler) []client.Agent {
			r.listed, r.now = r.listed+1, r.now.Add(r.cost)
			return r.agents
		},
		Reason: func(_ *scheduler.Scheduler, sub *job.Submission) string {
			r.explained, r.now = append(r.explained, sub.Spec().ID), r.now.Add(r.cost)
			return "it is " + string(sub.State())
		},
	})
}

func (r *rig) submit(id, owner string, priority int) error {
	r.runs++
	spec := job.Spec{ID: id, Owner: owner, Priority: priority, Roles: []job.Role{{Name: "worker", Instances: 2, GPUs: 3}}}
	return r.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
		return s.Submit(now, []*job.Run{{ID: fmt.Sprint("r", r.runs), Spec: spec}})
	})
}

func (r *rig) kill(id string) error {
	return r.engine.Update(func(s *scheduler.Scheduler, now time.Time) error { return s.Kill(now, id) })
}

func (r *rig) page(x *overview.Index, filter client.JobFilter) client.JobPage {
	if filter.Limit == 0 {
		filter.Limit = 50
	}
	page, err := x.Jobs(filter)
	require.NoError(r.t, err)
	return page
}

func TestJobsAreFilteredOrderedAndPaged(t *testing.T) {
	r := newRig(t.Context(), t)
	for i, owner := range []string{"ada", "bob", "ada", "bob"} {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), owner, i/2))
	}
	require.NoError(t, r.kill("/job3"))
	x := r.index()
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
		page := r.page(x, test.filter)
		var ids []string
		for _, row := range page.Jobs {
			ids = append(ids, row.ID)
		}
		assert.Equal(t, test.ids, ids, "%+v", test.filter)
		assert.Equal(t, test.total, page.Total, "%+v", test.filter)
	}
}

func TestWaitingJobsAreInTheOrderInWhichOwnersTakeTurns(t *testing.T) {
	r := newRig(t.Context(), t)
	for i, owner := range []string{"ada", "ada", "ada", "bob"} {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), owner, 0))
	}
	rows := r.page(r.index(), client.JobFilter{State: client.Waiting}).Jobs
	require.Equal(t, "/job3", rows[1].ID)
	require.NoError(t, r.engine.View(func(s *scheduler.Scheduler) error {
		for i, row := range rows {
			standing, err := s.Standing(row.ID)
			assert.NoError(t, err)
			assert.Equal(t, i+1, standing.Position, row.ID)
		}
		assert.Equal(t, []string{"/job0", "/job3"}, s.QueueHead(2))
		return nil
	}))
}

func TestAnIndexThatFollowsChangesEqualsANewOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t.Context(), t)
		x, ids := r.index(), rapid.SampledFrom([]string{"/a", "/b", "/c", "/d"})
		// Some of these are refused, which changes nothing.
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) { _ = r.submit(ids.Draw(t, "id"), "", 0) },
			"kill":   func(t *rapid.T) { _ = r.kill(ids.Draw(t, "id")) },
			"prune": func(t *rapid.T) {
				require.NoError(t, r.engine.Update(func(s *scheduler.Scheduler, now time.Time) error {
					s.Prune(now.Add(time.Hour), job.Retention{For: time.Minute}, 2)
					return nil
				}))
			},
			"read": func(t *rapid.T) {
				followed, fresh := r.page(x, client.JobFilter{}), r.page(r.index(), client.JobFilter{})
				for i := range followed.Jobs {
					followed.Jobs[i].Revision = 1
				}
				require.Equal(t, fresh, followed)
			},
		})
	})
}

func TestOnlyWhatChangedIsCopiedAndOnlyWhatIsShownIsExplained(t *testing.T) {
	r := newRig(t.Context(), t)
	for i := range 100 {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), "", 0))
	}
	x, two := r.index(), client.JobFilter{Limit: 2}
	before := r.page(x, two).Jobs
	require.NoError(t, r.kill("/job99"))
	after := r.page(x, two).Jobs
	assert.Greater(t, after[0].Revision, before[0].Revision)
	assert.Equal(t, before[1], after[1])

	r.explained = nil
	assert.Equal(t, "it is killed", r.page(x, two).Jobs[0].Reason)
	assert.Equal(t, []string{"/job98"}, r.explained, "an ended job's reason stays")
}

func TestReadersGetABoundedShareOfTheScheduler(t *testing.T) {
	r := newRig(t.Context(), t)
	for i := range 4 {
		require.NoError(t, r.submit(fmt.Sprint("/job", i), "", 0))
	}
	r.cost = 15 * time.Millisecond
	x := r.index()
	r.page(x, client.JobFilter{})
	assert.Equal(t, []string{"/job3", "/job2"}, r.explained)
	for range 10 {
		r.page(x, client.JobFilter{})
		_, _, err := x.Summary()
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"/job3", "/job2", "/job1", "/job0"}, r.explained)
	assert.Equal(t, 1, r.listed)

	r.now = r.now.Add(30 * r.cost)
	_, _, err := x.Summary()
	require.NoError(t, err)
	assert.Equal(t, 2, r.listed)
}

func TestGPUsAreCountedAndFoundByOwner(t *testing.T) {
	r := newRig(t.Context(), t)
	require.NoError(t, r.submit("/train", "ada", 0))
	free := client.GPU{State: client.GPUFree, Health: client.Healthy}
	r.agents = []client.Agent{
		{Host: "busy", Simulated: true, GPUs: []client.GPU{
			free, {State: client.GPUHeld, Job: "/train", Health: client.Disabled}, {State: client.GPUFree, Health: client.Quarantined},
			{State: client.GPUUnconfirmed, Job: "/train", Use: &client.GPUUse{Idle: true}}, {State: client.GPULocked, Health: client.Healthy},
		}},
		{Host: "drained", Drained: true, GPUs: []client.GPU{free}},
		{Host: "unknown", Declared: 2, Problem: "its GPUs are being discovered"},
	}
	x := r.index()
	sum, _, err := x.Summary()
	require.NoError(t, err)
	assert.Equal(t, client.GPUCounts{Total: 8, Free: 1, Held: 2, Unavailable: 5, Idle: 1, Simulated: 5}, sum.GPUs)
	assert.Equal(t, map[string]int{"ada": 2}, sum.Owners)
	assert.Equal(t, []int{1, 2, 6}, []int{sum.Waiting, sum.Tasks[client.TaskQueued], sum.QueuedGPUs})

	for _, text := range []string{"Ada", "quarantined", "/train", "bus"} {
		page, err := x.Agents(text, 0, 10)
		require.NoError(t, err)
		assert.Equal(t, client.AgentPage{Total: 1, Agents: r.agents[:1], Owners: map[string]string{"/train": "ada"}}, page, text)
	}
}

package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestATaskRestartsWithBackoffUpToItsRetries(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.Restart, s.Retries, s.Backoff = job.RestartOnFailure, 3, job.Backoff{Seconds: 2, Factor: 2, MaxSeconds: 5}
	launch := h.start(s, setOffer("x"))
	for _, pause := range []time.Duration{2, 4, 5} {
		h.step(exited(launch, 1))
		h.pass((pause - 1) * time.Second)
		assert.Empty(t, h.offer(setOffer("x")))
		h.pass(time.Second)
		launch = h.offer(setOffer("x"))[0]
	}
	h.step(exited(launch, 1))
	assert.Equal(t, job.Failed, h.run("/a").State())
	assert.Equal(t, "It exited (attempt 4)", h.reason("/a"))
}

func TestAServiceRestartsForEverWithABoundedHistory(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.Restart, s.Retries = job.RestartAlways, job.Unlimited
	h.submit(s)
	for range 150 {
		h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskFinished))
	}
	assert.Len(t, h.run("/a").Tasks[0].Attempts, 100)
	assert.Equal(t, 151, h.run("/a").Tasks[0].NextNumber())
	h.kill("/a")
	assert.Equal(t, job.Killed, h.run("/a").State())
}

func TestATimeoutCountsFromTheFirstStartAndIsNotRetried(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.TimeoutSeconds, s.Restart, s.Retries = 60, job.RestartOnFailure, 3
	h.submit(s)
	h.pass(time.Hour)
	launch := h.offer(setOffer("x"))[0]
	h.step(fromAgent(launch, job.TaskRunning))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Empty(t, only[msg.Kill](h.pass(59*time.Second)))
	assert.Len(t, only[msg.Kill](h.pass(time.Second)), 1)
	h.step(exited(launch, 1))
	assert.Equal(t, job.Failed, h.run("/a").State())
	assert.Equal(t, "it ran past its tfmesos.timeout of 1m0s", h.reason("/a"))
}

func TestAJobThatFinishedDuringAnOutageDoesNotTimeOut(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.TimeoutSeconds = 60
	launch := h.start(s, setOffer("x"))
	h.crash()
	h.now = h.now.Add(time.Hour)
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.pass(time.Second)
	h.step(fromAgent(launch, job.TaskFinished))
	assert.Equal(t, job.Succeeded, h.run("/a").State())
}

func TestAJobWithNoInstancesPassesItsDependencyOn(t *testing.T) {
	for state, want := range map[job.TaskState]job.State{job.TaskFinished: job.Succeeded, job.TaskFailed: job.Failed} {
		h, empty := newHarness(t), after("/empty", "/a")
		empty.Roles[0].Instances = 0
		a := h.start(after("/a"), setOffer("x"))
		h.submit(empty)
		h.crash()
		assert.Equal(t, job.Queued, h.run("/empty").State())
		h.step(fromAgent(a, state))
		assert.Equal(t, want, h.run("/empty").State())
	}
}

func TestARetryThatWouldCloseACycleIsRefused(t *testing.T) {
	c, next := up(t, 0, serviceSpec("v1", 1, 0)), serviceSpec("v2", 1, 0)
	c.submitRuns(overDays(after("/a", "/web"), "mon", "tue")...)
	c.endRun("a-tue", job.TaskFailed)
	next.Dependencies = []string{"/a"}
	c.deploy(next)
	assert.ErrorContains(t, c.Apply(c.now, scheduler.Submit{Runs: []*job.Run{c.again("a-tue")}}), "which is waiting for it")
}

func after(id string, dependencies ...string) job.Spec {
	s := spec(id, 0)
	s.Dependencies = dependencies
	return s
}

func TestDependencies(t *testing.T) {
	h := newHarness(t)
	require.ErrorIs(t, h.trySubmit(after("/b", "/a")), refusal.UnknownDependency)
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{
		{ID: "d", Spec: after("/d", "/c")}, {ID: "c", Spec: after("/c", "/b")}, {ID: "b", Spec: after("/b", "/a")},
		{ID: "a", Spec: after("/a"), OutputDir: "/out/a"},
	}}))
	first := h.offer(setOffer("x"))
	require.Len(t, first, 1)
	assert.Equal(t, "Waiting for /a to finish.", h.reason("/b"))

	h.step(fromAgent(first[0], job.TaskFinished))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	second := h.offer(setOffer("x"))
	require.Len(t, second, 1)
	assert.Equal(t, "/out/a", second[0].Env["TFMESOS_INPUT_DIR"])

	h.step(exited(second[0], 1))
	h.submit(after("/late", "/b"))
	for id, dependency := range map[string]string{"/c": "/b", "/d": "/c", "/late": "/b"} {
		assert.Equal(t, job.Failed, h.run(id).State())
		assert.Contains(t, h.reason(id), "its dependency "+dependency+" ended failed")
	}
}

func TestASweepKeepsToItsCapAndRetriesInPlace(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.Sweep, s.Roles[0].Cmd, s.Roles[0].Args = &job.Sweep{MaxParallel: 2}, "", []string{"--lr={LR}"}
	experiment := func(id string, index int) *job.Run {
		return &job.Run{ID: id, Submission: "e0", Experiment: index, Spec: s, Params: []job.Param{{Name: "LR", Value: fmt.Sprint("1e-", index)}}}
	}
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{experiment("e0", 0), experiment("e1", 1), experiment("e2", 2)}}))
	launches := h.offer(setOffer("x"))
	require.Len(t, launches, 2)
	assert.Equal(t, []string{"--lr=1e-1"}, launches[1].Role.Args)
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Empty(t, h.offer(setOffer("x")))

	h.step(exited(launches[1], 1))
	require.ErrorIs(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{experiment("again", 0)}}), refusal.Conflict)
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{experiment("again", 1)}}))
	for _, want := range []string{"1e-2", "1e-1"} {
		next := h.offer(setOffer("x"))
		require.Len(t, next, 1)
		assert.Equal(t, want, next[0].Env["LR"])
		h.step(fromAgent(next[0], job.TaskFinished))
	}
	h.step(fromAgent(launches[0], job.TaskFinished))
	h.crash()
	assert.Equal(t, job.Succeeded, h.records.Jobs()[0].State())
	assert.Len(t, h.records.Jobs()[0].Runs, 3)
	replaced, err := h.records.Job("/a", "e1")
	require.NoError(t, err)
	assert.Equal(t, job.Failed, replaced.State())
}

func TestEveryTasksHistoryIsBoundedAndItsLossesStillCount(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.Restart, s.Retries, s.LostRetries = job.RestartOnFailure, 1_000_000, 1
	h.submit(s)
	h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskLost))
	for range 150 {
		failed := exited(h.offer(setOffer("x"))[0], 1)
		failed.Outcome.Message = "Traceback"
		h.step(failed)
	}
	attempts := h.run("/a").Tasks[0].Attempts
	require.Len(t, attempts, 100)
	assert.Equal(t, []string{"", "Traceback"}, []string{attempts[89].Message, attempts[90].Message})

	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskLost))
	assert.Equal(t, job.Failed, h.run("/a").State())
}

func TestARetryThatReportsNoMetricsHasNone(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.Restart, s.Retries = job.RestartOnFailure, 1
	failed := exited(h.start(s, setOffer("x")), 1)
	failed.Outcome.Metrics = []job.Metric{{Name: "loss", Number: new(9.0)}}
	h.step(failed)
	again := h.offer(setOffer("x"))[0]
	assert.Len(t, h.run("/a").Metrics(), 1)
	h.step(fromAgent(again, job.TaskFinished))
	assert.Empty(t, h.run("/a").Metrics())
}

func TestTheServersStopCostsAJobNothing(t *testing.T) {
	once := spec("/a", 0)
	once.LostRetries, once.AtMostOnce = 0, true
	for name, c := range map[string]struct {
		spec    job.Spec
		reached job.TaskState
		end     job.Outcome
		want    job.State
	}{
		"by default":                        {spec("/a", 0), job.TaskRunning, job.Outcome{}, job.Queued},
		"at most once, and begun":           {once, job.TaskRunning, job.Outcome{}, job.Failed},
		"at most once, and not begun":       {once, job.TaskStarting, job.Outcome{}, job.Queued},
		"at most once, and it is not known": {once, job.TaskStarting, job.Outcome{Cause: "lost"}, job.Failed},
	} {
		h := newHarness(t)
		h.submit(c.spec)
		for i := 0; i < 7 && h.run("/a").Result == nil; i++ {
			launch := h.offer(setOffer("x"))[0]
			h.step(fromAgent(launch, c.reached))
			require.NoError(t, h.Apply(h.now, scheduler.Interrupt{}))
			assert.Len(t, only[msg.Kill](h.flush().Calls), 1)
			end := fromAgent(launch, job.TaskKilled)
			end.Outcome = c.end
			h.step(end)
			assert.Empty(t, h.offer(setOffer("x")))
			h.crash()
			h.step(msg.Subscribed{FrameworkID: "framework"})
		}
		assert.Equal(t, c.want, h.run("/a").State(), name)
		assert.Contains(t, h.reason("/a"), "the server was restarted", name)
	}
}

func TestAShortTimeoutHoldsRightAfterSubscribing(t *testing.T) {
	h, s := newHarness(t), spec("/a", 0)
	s.TimeoutSeconds = 2
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.start(s, setOffer("x"))
	assert.Len(t, only[msg.Kill](h.pass(3*time.Second)), 1)
}

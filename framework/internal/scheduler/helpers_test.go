package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// gangOf has one task of each role, and the role board is a helper.
func gangOf(roles ...string) job.Spec {
	s := gang("/a", 1)
	like := s.Roles[0]
	s.Roles = nil
	for _, name := range roles {
		like.Name, like.Helper = name, name == "board"
		s.Roles = append(s.Roles, like)
	}
	return s
}

func (h *harness) startGang(s job.Spec) []msg.Launch {
	h.submit(s)
	launches := h.offer(setOffer("x", 0, 1, 2, 3))
	require.Len(h.t, launches, len(s.Roles))
	for _, launch := range launches {
		h.step(fromAgent(launch, job.TaskRunning))
	}
	return launches
}

func TestAHelperRestartsAlone(t *testing.T) {
	h, s := newHarness(t), gangOf("worker", "board")
	s.Owner, h.config.Sharing.Users = "ana", map[string]sharing.Share{"ana": {Limits: sharing.Limits{GPUs: new(2)}}}
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	launches := h.startGang(s)
	worker, board := launches[0], launches[1]
	for _, pause := range []time.Duration{time.Second, 2 * time.Second} {
		assert.Empty(t, only[msg.Kill](h.step(exited(board, 1))))
		assert.Contains(t, h.reason("/a"), "of the helper board:0 failed: It exited.")
		assert.Empty(t, h.offer(setOffer("y", 0)))
		h.pass(pause)
		again := h.offer(setOffer("y", 0))
		require.Len(t, again, 1, "its owner's limit has room for it, though not for a second gang")
		board = again[0]
		assert.Empty(t, only[msg.Start](h.step(fromAgent(board, job.TaskStarting))), "it has yet to pass its check")
		assert.Equal(t, []msg.Start{{TaskRef: ref(board)}}, only[msg.Start](h.step(ready(board))))
		h.step(fromAgent(board, job.TaskRunning))
		assert.Empty(t, h.reason("/a"))
	}

	h.step(exited(board, 1))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(fromAgent(worker, job.TaskFinished))
	assert.Equal(t, job.Succeeded, h.run("/a").State())
	assert.Equal(t, "Attempt 3 of the helper board:0 failed: It exited", h.reason("/a"))
}

func TestAHelperThatCannotStartHoldsNobodyUp(t *testing.T) {
	h := newHarness(t)
	h.submit(gangOf("worker", "board"))
	launches := h.offer(setOffer("x", 0, 1))
	failed := fromAgent(launches[1], job.TaskFailed)
	failed.Outcome = job.Outcome{Cause: "fetch-failed", Reason: "cannot fetch"}
	h.step(failed)
	assert.Equal(t, []msg.Start{{TaskRef: ref(launches[0])}}, only[msg.Start](h.step(ready(launches[0]))))
	h.step(fromAgent(launches[0], job.TaskRunning))
	h.pass(time.Minute)
	assert.Empty(t, h.offer(setOffer("x", 1)))
	assert.Equal(t, "Attempt 1 of the helper board:0 failed: cannot fetch.", h.reason("/a"))
}

func TestAHelperRestartsWithItsGangAndIsNeverTheFirstToFail(t *testing.T) {
	h, s := newHarness(t), gangOf("board", "worker")
	s.Restart, s.Retries = job.RestartOnFailure, 1
	launches := h.startGang(s)
	h.step(exited(launches[0], 137))
	h.step(exited(launches[1], 1))
	assert.Contains(t, h.reason("/a"), "worker:0 on x was the first to fail")
	assert.Empty(t, h.offer(setOffer("x", 0)))
	assert.Len(t, h.offer(setOffer("x", 0, 1)), 2)
}

func TestAGangWaitsForTheRolesThatItLists(t *testing.T) {
	h, s := newHarness(t), gangOf("chief", "worker", "ps", "evaluator")
	s.DecidingRoles = []string{"chief", "evaluator"}
	launches := h.startGang(s)
	h.step(fromAgent(launches[0], job.TaskFinished))
	assert.Empty(t, only[msg.Kill](h.pass(time.Minute)))
	h.step(fromAgent(launches[3], job.TaskFinished))
	h.step(fromAgent(launches[2], job.TaskKilled))
	assert.Len(t, only[msg.Kill](h.pass(5*time.Second)), 1)
	h.step(fromAgent(launches[1], job.TaskKilled))
	assert.Equal(t, &job.Result{State: job.Succeeded, At: h.now}, h.run("/a").Result)
}

func TestAGangsSuccessNamesWhatItDidNotWaitFor(t *testing.T) {
	for want, end := range map[string]func(msg.Launch) msg.Status{
		"evaluator:0 was stopped before it had ended; to wait for it, list its role in tfmesos.success":               func(l msg.Launch) msg.Status { return fromAgent(l, job.TaskKilled) },
		"evaluator:0 failed, which does not decide the job: It exited; to count it, list its role in tfmesos.success": func(l msg.Launch) msg.Status { return exited(l, 1) },
	} {
		h := newHarness(t)
		launches := h.startGang(gangOf("chief", "evaluator"))
		h.step(fromAgent(launches[0], job.TaskFinished))
		h.step(end(launches[1]))
		assert.Equal(t, &job.Result{State: job.Succeeded, Reason: want, At: h.now}, h.run("/a").Result)
	}
}

func TestDistinctHostsCountsEveryRole(t *testing.T) {
	h, s := newHarness(t), gangOf("chief", "worker", "board")
	s.DistinctHosts = true
	h.list(setOffer("x", 0, 1, 2), setOffer("y", 0, 1, 2))
	h.submit(s)
	assert.Empty(t, h.offer(setOffer("x", 0, 1, 2), setOffer("y", 0, 1, 2)))
	assert.Contains(t, h.reason("/a"), "Its 3 tasks must start together, each on a host of its own, and there is room for only 2.")

	h.launches = nil
	launches := h.offer(setOffer("x", 0, 1, 2), setOffer("y", 0, 1, 2), setOffer("z", 0, 1, 2))
	require.Len(t, launches, 3)
	assert.ElementsMatch(t, []string{"x", "y", "z"}, []string{launches[0].Agent.ID, launches[1].Agent.ID, launches[2].Agent.ID})
	board := h.run("/a").Tasks[2].Last()
	h.step(msg.Status{TaskID: board.ID, AgentID: board.AgentID, State: job.TaskFailed, Outcome: job.Outcome{ExitCode: new(1)}})
	h.pass(time.Second)
	again := h.offer(setOffer("x", 2), setOffer("y", 2), setOffer("z", 2))
	require.Len(t, again, 1)
	assert.Equal(t, board.AgentID, again[0].Agent.ID)
}

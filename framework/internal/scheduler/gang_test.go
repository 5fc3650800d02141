package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// gang has a ps, and workers with a GPU each.
func gang(id string, workers int) job.Spec {
	s := spec(id, 1)
	s.Gang, s.Roles[0].Instances = true, workers
	s.Roles[0].Ports = []job.Port{{Name: job.PeerPort}, {Name: job.TorchPort}}
	ps := s.Roles[0]
	ps.Name, ps.Instances, ps.GPUs = job.PSRole, 1, 0
	s.Roles = append(s.Roles, ps)
	return s
}

func ready(launch msg.Launch) msg.Status {
	status := fromAgent(launch, job.TaskStarting)
	status.Ready = true
	return status
}

func exited(launch msg.Launch, code int) msg.Status {
	status := fromAgent(launch, job.TaskFailed)
	status.Outcome = job.Outcome{Cause: "exit-code", Reason: "It exited.", ExitCode: &code}
	return status
}

// runGang has two workers and a ps running on one agent.
func (h *harness) runGang() (w0, w1, ps msg.Launch) {
	launches := h.offer(setOffer("x", 0, 1))
	require.Len(h.t, launches, 3)
	for _, launch := range launches {
		h.step(fromAgent(launch, job.TaskRunning))
	}
	return launches[0], launches[1], launches[2]
}

func (h *harness) list(offers ...*placement.Offer) {
	var agents []*placement.Agent
	for _, offer := range offers {
		offer.Agent.Total, agents = offer.Free, append(agents, offer.Agent)
	}
	h.step(msg.Agents{Agents: agents})
}

func TestAClusterWithNoAgentIsNotCalledTooSmall(t *testing.T) {
	h := newHarness(t)
	h.list()
	h.submit(gang("/a", 2))
	assert.Regexp(t, "^No agent has made an offer yet", h.reason("/a"))
}

func TestTwoGangsThatEachNeedMostOfTheClusterTakeTurns(t *testing.T) {
	h := newHarness(t)
	h.list(setOffer("x", 0, 1), setOffer("y", 0, 1))
	h.submit(gang("/a", 3))
	h.submit(gang("/b", 3))
	h.submit(gang("/never", 5))
	assert.Contains(t, h.reason("/never"), "The cluster is too small, even when it is empty. Its 6 tasks must start together, and there is room for only 4.")

	for _, id := range []string{"/a", "/b"} {
		launches := h.offer(setOffer("x", 0, 1), setOffer("y", 0, 1))
		require.Len(t, launches, 4)
		if id == "/a" {
			assert.Contains(t, h.reason("/b"), "Its 4 tasks must start together, and there is room for only 1.")
		}
		for _, launch := range launches {
			assert.Equal(t, id, launch.JobID)
			h.step(fromAgent(launch, job.TaskFinished))
		}
		assert.Equal(t, job.Succeeded, h.run(id).State())
	}
}

func TestOffersAreKeptForAGangOnlyBriefly(t *testing.T) {
	h := newHarness(t)
	h.list(setOffer("x", 0), setOffer("y", 0))
	h.submit(gang("/a", 2))
	offer := func(agent string) []msg.Accept {
		return only[msg.Accept](h.step(msg.Offers{Offers: []*placement.Offer{setOffer(agent, 0)}}))
	}

	assert.Empty(t, offer("x"))
	assert.Len(t, only[msg.Accept](h.pass(2*time.Second)), 1, "given back")
	assert.Len(t, offer("x"), 1, "and others have their turn")

	h.pass(4 * time.Second)
	assert.Empty(t, offer("x"))
	h.step(msg.Rescind{OfferID: "offer-x"})
	assert.Empty(t, offer("y"))
	assert.Len(t, offer("x"), 2)
	assert.Len(t, h.launches, 3)
}

func TestNoCommandStartsUntilEveryCheckHasPassed(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 2))
	launches := h.offer(setOffer("x", 0, 1))
	assert.True(t, launches[0].AwaitStart)
	h.step(ready(launches[0]))
	h.step(ready(launches[1]))
	assert.Empty(t, only[msg.Start](h.pass(time.Second)))
	assert.Len(t, only[msg.Start](h.step(ready(launches[2]))), 3)

	h.step(fromAgent(launches[0], job.TaskRunning))
	h.crash()
	assert.Len(t, only[msg.Start](h.step(msg.Subscribed{FrameworkID: "framework"})), 2, "it is sent until it takes effect")
}

func TestAMemberThatFailsItsCheckStartsNobody(t *testing.T) {
	h, restarting := newHarness(t), gang("/a", 1)
	restarting.Restart, restarting.Retries = job.RestartOnFailure, 3
	h.submit(restarting)
	launches := h.offer(setOffer("x", 0))
	h.step(ready(launches[1]))
	assert.Empty(t, only[msg.Start](h.step(fromAgent(launches[0], job.TaskStarting))))

	failure := fromAgent(launches[0], job.TaskFailed)
	failure.Outcome = job.Outcome{Cause: "missing-library", Reason: "No cuDNN."}
	assert.Contains(t, h.step(failure), msg.Kill{TaskRef: ref(launches[1])})
	h.step(fromAgent(launches[1], job.TaskKilled))
	assert.Equal(t, job.Failed, h.run("/a").State())
	assert.Equal(t, "worker:0 on x was the first to fail: No cuDNN", h.reason("/a"))
}

func TestTheDecidersEndAGang(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 2))
	w0, w1, ps := h.runGang()
	assert.Equal(t, []msg.Kill{{TaskRef: ref(ps)}}, only[msg.Kill](h.step(fromAgent(w0, job.TaskFinished))))
	h.step(fromAgent(ps, job.TaskKilled))
	assert.Equal(t, []msg.Kill{{TaskRef: ref(w1)}}, only[msg.Kill](h.pass(5*time.Second)))
	h.step(exited(w1, 1))
	assert.Equal(t, job.Succeeded, h.run("/a").State())

	all := gang("/all", 2)
	all.Deciders = job.AllWorkers
	h.submit(all)
	w0, w1, ps = h.runGang()
	assert.Empty(t, only[msg.Kill](h.step(fromAgent(w0, job.TaskFinished))))
	h.step(exited(w1, 1))
	h.step(fromAgent(ps, job.TaskKilled))
	assert.Equal(t, job.Failed, h.run("/all").State())
}

func TestAGangRestartsOnceAllAreGoneAndCountsOnlyTheFirstFailure(t *testing.T) {
	h, once := newHarness(t), gang("/a", 2)
	once.Restart, once.Retries, once.Backoff = job.RestartOnFailure, 1, job.Backoff{Seconds: 3, Factor: 2, MaxSeconds: 10}
	h.submit(once)
	for attempt := 1; attempt <= 2; attempt++ {
		w0, w1, ps := h.runGang()
		h.step(exited(w0, 1))
		h.pass(time.Millisecond)
		h.step(exited(w1, 137))
		h.crash()
		h.step(msg.Subscribed{FrameworkID: "framework"})
		assert.Empty(t, h.offer(setOffer("y", 0, 1)), "the ps is still there")

		h.step(fromAgent(ps, job.TaskKilled))
		assert.Contains(t, h.reason("/a"), "worker:1 on x was the first to fail")
		assert.Equal(t, "after worker:1 had failed: It exited.", h.run("/a").Tasks[0].Last().Reason)
		assert.Empty(t, h.offer(setOffer("y", 0, 1)), "the backoff")
		h.pass(3 * time.Second)
	}
	assert.Equal(t, job.Failed, h.run("/a").State())
}

func TestAGangWaitsForItsUnreachableMemberAndCountsItAsLost(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 2))
	w0, w1, ps := h.runGang()
	h.step(exited(w0, 1))
	h.step(fromMaster(w1, job.TaskUnreachable))
	h.step(fromAgent(ps, job.TaskKilled))
	assert.Empty(t, h.offer(setOffer("y", 0, 1)))

	h.pass(unreachableTimeout)
	assert.Len(t, h.offer(setOffer("y", 0, 1)), 3)
	assert.Contains(t, h.step(fromMaster(w1, job.TaskRunning)), msg.Kill{TaskRef: ref(w1)})
}

func TestADrainCostsAGangNothingEvenIfAPeerFailsFirst(t *testing.T) {
	h, strict := newHarness(t), gang("/a", 2)
	strict.LostRetries = 0
	h.submit(strict)
	launches := h.offer(setOffer("x", 0), setOffer("y", 0))
	require.NoError(t, h.Apply(h.now, scheduler.Drain{Host: launches[0].Agent.ID, Evict: true}))
	h.step(exited(launches[2], 1))
	for _, launch := range launches[:2] {
		h.step(fromAgent(launch, job.TaskKilled))
	}
	assert.Len(t, h.offer(setOffer("z", 0, 1)), 3)
}

func TestTheLeadersSuccessStandsEvenIfItsEchoIsHeardFirst(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 2))
	w0, w1, ps := h.runGang()
	h.step(exited(w1, 1))
	h.step(fromAgent(w0, job.TaskFinished))
	h.step(fromAgent(ps, job.TaskKilled))
	assert.Equal(t, job.Succeeded, h.run("/a").State())
}

func TestARoleGivesWayToOneThatFitsNowhereElse(t *testing.T) {
	h, s := newHarness(t), gang("/a", 1)
	s.Roles[0].Mem, s.Roles[1].Mem = 4000, 14000
	h.submit(s)
	small := setOffer("y", 0, 1)
	small.Free.Mem = 8_000_000
	assert.Len(t, h.offer(setOffer("x", 0), small), 2)
}

func TestAGangsFailedCheckIsTriedAgainAfterACrash(t *testing.T) {
	h := newHarness(t)
	h.submit(gang("/a", 1))
	launches := h.offer(setOffer("x", 0, 1))
	failure := fromAgent(launches[0], job.TaskFailed)
	failure.Outcome.Cause = "missing-gpu"
	h.step(failure)
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.step(fromAgent(launches[1], job.TaskKilled))
	assert.Len(t, h.offer(setOffer("x", 0, 1)), 2)
}

func TestALaunchThatIsTurnedBackCostsAGangNothing(t *testing.T) {
	h, strict := newHarness(t), gang("/a", 1)
	strict.LostRetries = 0
	h.submit(strict)
	launches := h.offer(setOffer("x", 0))
	h.step(fromMaster(launches[0], job.TaskQueued))
	h.step(fromAgent(launches[1], job.TaskKilled))
	assert.Equal(t, "1", h.offer(setOffer("x", 0))[0].Env["TFMESOS_ATTEMPT"])
}

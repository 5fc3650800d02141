package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestOffersAreSuppressedWhenIdleAndRevivedForWork(t *testing.T) {
	h := newHarness(t)
	assert.Contains(t, h.step(msg.Subscribed{FrameworkID: "framework"}), msg.Suppress{})
	assert.Equal(t, []msg.Call{msg.Revive{}}, h.submit(spec("/a", 2)))
	h.submit(spec("/b", 2))

	a := h.offer(setOffer("x", 0, 1))[0]
	assert.Empty(t, h.pass(time.Second), "nothing has changed")
	assert.Contains(t, h.step(fromAgent(a, job.TaskFinished)), msg.Revive{})
	assert.Contains(t, h.step(msg.Offers{Offers: []*placement.Offer{setOffer("x", 0, 1)}}), msg.Suppress{})
}

func TestTheLedgerOfAScalarAgentSurvivesACrash(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 2), scalarOffer("x", 4))
	h.crash()
	calls := h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Equal(t, []msg.Reconcile{{Tasks: []msg.TaskRef{ref(a)}}, {}}, only[msg.Reconcile](calls))

	b := h.start(spec("/b", 2), scalarOffer("x", 2))
	assert.Equal(t, []string{uuid("x", 0), uuid("x", 1)}, gpu.IDs(a.GPUs))
	assert.Equal(t, []string{uuid("x", 2), uuid("x", 3)}, gpu.IDs(b.GPUs))
}

func TestFreedGPUsWaitForTheStatusThatTheirOfferOvertook(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 1), setOffer("x", 0))
	h.submit(spec("/b", 1))
	assert.Empty(t, h.offer(setOffer("x", 0)))
	h.step(fromAgent(a, job.TaskFinished))
	assert.Len(t, h.offer(setOffer("x", 0)), 1)
}

func TestAJobThatDoesNotFitHoldsUpNoOther(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/large", 8))
	assert.Equal(t, "/small", h.start(spec("/small", 1), setOffer("x", 0, 1)).JobID)
	assert.Contains(t, h.reason("/large"), "No agent has more than 2 GPUs, and this job asks for 8.")
}

func TestALiveIDIsRefusedAndAnEndedOneRunsAgain(t *testing.T) {
	h := newHarness(t)
	first := h.start(spec("/a", 0), setOffer("x"))
	both := []*job.Run{{ID: "b1", Spec: spec("/b", 0)}, {ID: "a2", Spec: spec("/a", 0)}}
	require.ErrorIs(t, h.Apply(h.now, scheduler.Submit{Runs: both}), refusal.Conflict)
	assert.Len(t, h.records.Jobs(), 1, "a file is taken whole or not at all")

	h.step(fromAgent(first, job.TaskFinished))
	assert.NotEqual(t, first.TaskID, h.start(spec("/a", 0), setOffer("x")).TaskID)
	old, err := h.records.Job("/a", "r1")
	require.NoError(t, err)
	assert.Equal(t, job.Succeeded, old.State())
}

func TestAJobWithNoInstancesEndsAtOnce(t *testing.T) {
	h, empty := newHarness(t), spec("/a", 0)
	empty.Roles[0].Instances = 0
	assert.Empty(t, h.submit(empty))
	h.crash()
	assert.Equal(t, job.Succeeded, h.run("/a").State())
}

func TestOneFailureFailsTheJobOnceTheOtherTasksHaveEnded(t *testing.T) {
	h, three := newHarness(t), spec("/a", 1)
	three.Roles[0].Instances = 3
	h.submit(three)
	launches := h.offer(setOffer("x", 0, 1))
	require.Len(t, launches, 2)

	failure := fromAgent(launches[1], job.TaskFailed)
	failure.Outcome.Reason = "The command exited with code 3."
	h.step(failure)
	assert.Equal(t, job.Running, h.run("/a").State())
	assert.Contains(t, h.reason("/a"), "first worker:1: The command exited with code 3. 1 of 3 tasks have not started.")

	h.step(fromAgent(h.offer(setOffer("x", 1))[0], job.TaskFinished))
	h.step(fromAgent(launches[0], job.TaskFinished))
	assert.Equal(t, job.Failed, h.run("/a").State())
	assert.Equal(t, "1 of 3 tasks failed, first worker:1: The command exited with code 3", h.reason("/a"))
}

func TestUpdatesMayRepeatOrComeLate(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 0), setOffer("x"))
	starting := fromAgent(a, job.TaskStarting)
	starting.Report = &job.Report{Source: "tensorflow"}
	assert.Equal(t, []msg.Call{msg.Acknowledge{TaskRef: ref(a), UUID: starting.UUID}}, h.step(starting))
	assert.Equal(t, job.TaskRunning, h.run("/a").Tasks[0].State)

	h.step(fromAgent(a, job.TaskFinished))
	assert.Len(t, only[msg.Acknowledge](h.step(fromAgent(a, job.TaskFinished))), 1)
	assert.Empty(t, h.step(fromMaster(a, job.TaskLost)), "an acknowledged task reconciles as gone")
	h.crash()
	assert.Equal(t, job.Succeeded, h.run("/a").State())
	assert.Equal(t, starting.Report, h.run("/a").Tasks[0].Last().Report)
}

func TestTheReportOfACheckAfterTheCommandReplacesTheFirst(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 0), setOffer("x"))
	starting, failed := fromAgent(a, job.TaskStarting), fromAgent(a, job.TaskFailed)
	starting.Report, failed.Report = &job.Report{Source: "device-nodes"}, &job.Report{Source: "tensorflow"}
	h.step(starting)
	h.step(failed)
	h.step(starting)
	assert.Equal(t, failed.Report, h.run("/a").Tasks[0].Last().Report)
}

func TestTheMastersWordWaitsForTheExecutors(t *testing.T) {
	for name, wait := range map[string]time.Duration{"in time": time.Minute, "late": time.Hour} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			a := h.start(spec("/a", 0), setOffer("x"))
			rumour := fromMaster(a, job.TaskFailed)
			rumour.Secondhand = true
			h.step(rumour)
			h.pass(wait)
			assert.Equal(t, name == "late", h.run("/a").Result != nil)

			exit := fromAgent(a, job.TaskFailed)
			exit.Outcome.ExitCode = new(3)
			h.step(exit)
			h.crash()
			assert.Equal(t, job.Failed, h.run("/a").State())
			assert.Equal(t, new(3), h.run("/a").Tasks[0].Last().ExitCode)
		})
	}
}

func TestAFailureKnownOnlyToTheMasterCostsNoJobWhileItsAgentIsAway(t *testing.T) {
	for name, next := range map[string]job.TaskState{"it returns": job.TaskLost, "it does not": job.TaskUnreachable} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			a := h.start(spec("/a", 0), setOffer("x"))
			rumour := fromMaster(a, job.TaskFailed) // in truth, its executor was killed
			rumour.Secondhand = true
			h.step(rumour)
			h.pass(75 * time.Second)
			h.step(fromMaster(a, next))
			h.pass(unreachableTimeout)
			assert.Equal(t, job.TaskQueued, h.run("/a").Tasks[0].State)
		})
	}
}

func TestAnUnexplainedFailureIsNotAcknowledgedUntilExplained(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/a", 0))
	a := h.offer(setOffer("x"))[0]
	failure := fromAgent(a, job.TaskFailed)
	failure.Unexplained = true
	h.Step(h.now, failure)

	sandbox := msg.Sandbox{AgentURL: "http://x:5051", FrameworkID: "framework", ExecutorID: a.TaskID}
	assert.Equal(t, msg.Effects{Inquiries: []msg.Inquiry{{Status: failure, Sandbox: sandbox}}}, h.flush())
}

func TestAnUnknownTaskIsKilled(t *testing.T) {
	stranger := msg.Launch{TaskID: "stranger", Agent: placement.Agent{ID: "x"}}
	calls := newHarness(t).step(fromAgent(stranger, job.TaskRunning))
	assert.Len(t, only[msg.Acknowledge](calls), 1)
	assert.Contains(t, calls, msg.Kill{TaskRef: ref(stranger)})
	assert.NotContains(t, calls, msg.Shutdown{TaskRef: ref(stranger)})
	assert.Contains(t, newHarness(t).step(fromMaster(stranger, job.TaskRunning)), msg.Shutdown{TaskRef: ref(stranger)}, "its executor may be frozen")
}

func TestReconciliationSparesTheOpenerOfALiveAttempt(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 1), setOffer("x", 0))
	opener := msg.Launch{TaskID: a.TaskID + msg.OpenerSuffix, Agent: a.Agent}
	assert.Empty(t, h.step(fromMaster(opener, job.TaskStaging)))
	h.step(exited(a, 0))
	assert.Contains(t, h.step(fromMaster(opener, job.TaskStaging)), msg.Kill{TaskRef: ref(opener)})
}

func TestAnAgentThatRegistersAfterTheSubscriptionIsReconciledSoon(t *testing.T) {
	h := newHarness(t)
	assert.NotContains(t, h.pass(time.Minute), msg.Reconcile{})
	h.offer(setOffer("late", 0))
	assert.Contains(t, h.pass(30*time.Second), msg.Reconcile{}, "an unknown task may have its GPUs")
	h.offer(setOffer("late", 0))
	assert.NotContains(t, h.pass(time.Minute), msg.Reconcile{})
}

func TestAKillIsRepeatedThroughACrashAndThenForced(t *testing.T) {
	for name, c := range map[string]struct {
		stopping, keeping bool
		want              int
	}{
		"a frozen executor":                   {want: 10},
		"one that outlives its grace period":  {stopping: true, want: 40},
		"one that copies results for a while": {keeping: true, want: 130},
	} {
		h := newHarness(t)
		a := h.start(spec("/a", 1), setOffer("x", 0))
		kill := msg.Kill{TaskRef: ref(a)}
		assert.Equal(t, []msg.Call{kill}, h.kill("/a"))
		h.crash()
		assert.Contains(t, h.step(msg.Subscribed{FrameworkID: "framework"}), kill)

		seconds := 5
		for ; len(only[msg.Shutdown](h.pass(5*time.Second))) == 0 && seconds < 1000; seconds += 5 {
			answer := fromAgent(a, job.TaskRunning)
			answer.Stopping, answer.Keeping = c.stopping || c.keeping, c.keeping && seconds <= 100
			h.step(answer)
		}
		assert.Equal(t, c.want, seconds, name)
		h.step(fromAgent(a, job.TaskLost))
		assert.Equal(t, job.Killed, h.run("/a").State())
	}
}

func TestAKillThatComesTooLateLeavesTheResult(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 0), setOffer("x"))
	h.kill("/a")
	h.step(fromAgent(a, job.TaskFinished))
	assert.Equal(t, job.Succeeded, h.run("/a").State())
}

func TestATaskThatTheClusterEndsRunsAgainUpToLostRetries(t *testing.T) {
	for _, state := range []job.TaskState{job.TaskLost, job.TaskKilled} {
		h, twice := newHarness(t), spec("/a", 1)
		twice.LostRetries = 1
		h.step(fromAgent(h.start(twice, setOffer("x", 0)), state))

		second := h.offer(setOffer("x", 0))[0]
		assert.Equal(t, "2", second.Env["TFMESOS_ATTEMPT"])
		h.step(fromAgent(second, state))
		assert.Equal(t, job.Failed, h.run("/a").State())
	}
}

func TestALostTaskPrefersAnotherAgentAndWaitsLongerEachTime(t *testing.T) {
	h := newHarness(t)
	h.step(fromAgent(h.start(spec("/a", 1), setOffer("bad", 0)), job.TaskLost))
	second := h.offer(setOffer("bad", 0), setOffer("good", 0, 1, 2, 3))[0]
	assert.Equal(t, "good", second.Agent.ID)

	h.step(fromAgent(second, job.TaskLost))
	assert.Empty(t, h.offer(setOffer("bad", 0)))
	assert.Contains(t, h.reason("/a"), "Pausing before the next attempt, until 08:00:01 UTC. Attempt 2 ended lost")
	h.pass(time.Second)
	assert.Len(t, h.offer(setOffer("bad", 0)), 1)
}

func TestALaunchThatGetsNoAnswerIsReconciledWithBackoff(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/a", 0))
	h.offer(setOffer("x"))
	var asked []int
	for second := 1; second <= 40; second++ {
		for _, call := range only[msg.Reconcile](h.pass(time.Second)) {
			if len(call.Tasks) > 0 {
				asked = append(asked, second)
			}
		}
	}
	assert.Equal(t, []int{20, 22, 26, 34}, asked)
}

func TestALockedGPUCostsNoAttemptAndIsTriedAgainLater(t *testing.T) {
	h, strict := newHarness(t), spec("/a", 3)
	strict.LostRetries = 0
	h.submit(strict)
	first := h.offer(scalarOffer("x", 4))[0]
	busy := fromAgent(first, job.TaskQueued)
	busy.BusyGPUs = []string{uuid("x", 0), uuid("x", 1)}
	h.step(busy)

	assert.Empty(t, h.offer(scalarOffer("x", 4)))
	assert.Contains(t, h.reason("/a"), "another scheduler's tasks have locked 2 of its GPUs")
	assert.Contains(t, h.pass(2*time.Second), msg.Revive{})
	second := h.offer(scalarOffer("x", 4))[0]
	assert.NotEqual(t, first.TaskID, second.TaskID)
	assert.Equal(t, "1", second.Env["TFMESOS_ATTEMPT"])
}

// cutOff returns a harness whose job /a was given up on agent x.
func cutOff(t *testing.T, offer *placement.Offer) (*harness, msg.Launch) {
	h := newHarness(t)
	a := h.start(spec("/a", 1), offer)
	h.step(fromMaster(a, job.TaskUnreachable))
	h.pass(unreachableTimeout - time.Second)
	require.Contains(t, h.reason("/a"), "Agent x is unreachable")
	h.pass(time.Second)
	require.Equal(t, job.TaskQueued, h.run("/a").Tasks[0].State)
	return h, a
}

func claims(h *harness) int {
	count := 0
	for _, agent := range h.GPUs() {
		for _, device := range agent.GPUs {
			if device.Claimant != nil {
				count++
			}
		}
	}
	return count
}

func TestAReplacedTaskKeepsItsClaimAndIsKilledIfItReturns(t *testing.T) {
	h, old := cutOff(t, scalarOffer("x", 4))
	h.offer(setOffer("y", 0))
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Equal(t, 2, claims(h))

	assert.Contains(t, h.step(fromMaster(old, job.TaskRunning)), msg.Kill{TaskRef: ref(old)})
	assert.Contains(t, h.pass(5*time.Second), msg.Kill{TaskRef: ref(old)})
	h.step(fromAgent(old, job.TaskKilled))
	assert.Equal(t, 1, claims(h))
	assert.Equal(t, job.TaskStaging, h.run("/a").Tasks[0].State)
}

func TestATaskThatReturnsBeforeItsReplacementStartsGoesOn(t *testing.T) {
	h, old := cutOff(t, setOffer("x", 0))
	assert.Empty(t, only[msg.Kill](h.step(fromMaster(old, job.TaskRunning))))
	assert.Empty(t, h.offer(setOffer("y", 0)))
	h.pass(time.Hour)
	h.step(fromAgent(old, job.TaskFinished))
	assert.Equal(t, job.Succeeded, h.run("/a").State())
	assert.Len(t, h.run("/a").Tasks[0].Attempts, 1)
}

// The offer of its GPU overtakes the news that it ended during the outage.
func TestATaskThatEndedWhileCutOffIsNotRunAgain(t *testing.T) {
	for state, want := range map[job.TaskState]job.State{job.TaskFinished: job.Succeeded, job.TaskFailed: job.Failed} {
		h, old := cutOff(t, setOffer("x", 0))
		assert.Empty(t, h.offer(setOffer("x", 0)))
		end := fromAgent(old, state)
		end.Outcome.ExitCode = new(0)
		h.step(end)
		assert.Equal(t, want, h.run("/a").State())
	}
}

func TestAnOfferOfItsSetItemFreesAnAbandonedClaim(t *testing.T) {
	h, old := cutOff(t, setOffer("x", 0))
	assert.Empty(t, h.offer(setOffer("x", 0)), "the attempt's own end may be on its way")
	assert.Contains(t, h.pass(3*time.Second), msg.Revive{})
	assert.Equal(t, old.GPUs, h.offer(setOffer("x", 0))[0].GPUs)
}

func TestAnOperatorFreesOnlyAbandonedClaims(t *testing.T) {
	h, old := cutOff(t, scalarOffer("x", 4))
	live := h.offer(setOffer("y", 0))[0]
	require.ErrorIs(t, h.Apply(h.now, scheduler.ReleaseGPU{Name: live.GPUs[0].ID}), refusal.Conflict)
	require.NoError(t, h.Apply(h.now, scheduler.ReleaseGPU{Name: old.GPUs[0].ID}))
	require.ErrorIs(t, h.Apply(h.now, scheduler.ReleaseGPU{Name: old.GPUs[0].ID}), refusal.NotFound)
	h.flush()
	h.crash()
	assert.Equal(t, 1, claims(h))
}

func TestKillingAnUnreachableJobEndsItAndKeepsItsClaim(t *testing.T) {
	h := newHarness(t)
	a := h.start(spec("/a", 1), setOffer("x", 0))
	h.step(fromMaster(a, job.TaskUnreachable))
	h.kill("/a")
	assert.Equal(t, job.Killed, h.run("/a").State())
	assert.Equal(t, 1, claims(h))
	assert.Contains(t, h.step(fromMaster(a, job.TaskRunning)), msg.Kill{TaskRef: ref(a)})
	h.step(fromMaster(a, job.TaskUnreachable))
	assert.Empty(t, only[msg.Kill](h.pass(time.Minute)), "not while it is away again")
}

func TestOutputsThatWereGivenUpStaySoWhenTheirAgentReturns(t *testing.T) {
	h := newHarness(t)
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "r", Spec: spec("/a", 1), CopyOutputs: true}}}))
	h.flush()
	a := h.offer(setOffer("x", 0))[0]
	h.step(fromAgent(a, job.TaskRunning))
	h.step(fromMaster(a, job.TaskUnreachable))
	h.kill("/a")
	require.NoError(t, h.Apply(h.now, scheduler.Copied{TaskID: a.TaskID, EndedAt: h.now, Lost: "not all copied"}))

	late := fromAgent(a, job.TaskKilled)
	late.Outcome = job.Outcome{ExitCode: new(143), Warnings: []string{"its own"}, KeptDir: "/out/work"}
	h.step(late)
	assert.Equal(t, job.Outcome{ExitCode: new(143), Warnings: []string{"its own", "not all copied"}}, h.run("/a").Tasks[0].Last().Outcome)
}

func TestNoTimerRunsWithoutASubscription(t *testing.T) {
	h := newHarness(t)
	h.step(fromMaster(h.start(spec("/a", 1), setOffer("x", 0)), job.TaskUnreachable))
	h.step(msg.Disconnected{Why: "connection refused"})
	assert.Empty(t, h.pass(time.Hour))
	assert.Contains(t, h.reason("/a"), "connection refused")
	h.step(msg.Subscribed{FrameworkID: "framework"})
	assert.Equal(t, job.TaskUnreachable, h.run("/a").Tasks[0].State)
}

func TestTheTasksOfARemovedFrameworkRunAgain(t *testing.T) {
	h := newHarness(t)
	h.start(spec("/a", 1), setOffer("x", 0))
	h.step(msg.Disconnected{Why: "removed"})
	h.step(msg.FrameworkRemoved{})
	assert.Empty(t, h.stored().FrameworkID)

	h.step(msg.Subscribed{FrameworkID: "next"})
	assert.Equal(t, "next", h.stored().FrameworkID)
	assert.Len(t, h.offer(setOffer("x", 0)), 1)
}

func TestManyLaunchesAreSpreadOverCommits(t *testing.T) {
	const agents, tasks = 1000, 10_000
	h, many := newHarness(t), spec("/many", 0)
	many.Roles[0].Instances = tasks
	h.submit(many)
	offers := make([]*placement.Offer, agents)
	for i := range offers {
		offers[i] = setOffer(fmt.Sprint("agent-", i))
	}
	answers := len(only[msg.Accept](h.step(msg.Offers{Offers: offers})))
	assert.Less(t, len(h.launches), tasks)
	answers += len(only[msg.Accept](h.flush().Calls))
	assert.Len(t, h.launches, tasks, "with no new offer")
	assert.Equal(t, agents, answers)
}

func TestATaskLostInARebootStaysDownIfItsJobSaysSo(t *testing.T) {
	h, once := newHarness(t), spec("/a", 1)
	once.LostRetries = 0
	launch := h.start(once, setOffer("x", 0))
	h.step(fromAgent(launch, job.TaskRunning))
	h.step(fromMaster(launch, job.TaskLost))
	assert.Equal(t, job.Failed, h.run("/a").State())
	h.pass(time.Minute)
	assert.Empty(t, h.offer(setOffer("x", 0)))
}

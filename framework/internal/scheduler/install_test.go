package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tfmesos/tfmesos/proto/cause"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// installing returns a host whose launches are written down: "find", "fetch", or a task's executor.
func installing(t *testing.T, fails func(what string) cause.Code) (*host, *[]string) {
	h, launched := newHost(t), new([]string)
	h.config.Fleet.InstallExecutor = true
	h.crash()
	h.step(msg.Subscribed{FrameworkID: "framework"})
	h.fails = func(launch msg.Launch) cause.Code {
		what := fmt.Sprintf("task %q", launch.Executor)
		if launch.System == msg.Install {
			what = map[bool]string{false: "find", true: "fetch"}[launch.Fetch]
		}
		*launched = append(*launched, what)
		return fails(what)
	}
	return h, launched
}

func failing(causes map[string]cause.Code) func(string) cause.Code {
	return func(what string) cause.Code { return causes[what] }
}

func TestTheExecutorIsFetchedOnlyIfTheAgentLacksItAndOnlyOnce(t *testing.T) {
	const task = `task "/kept"`
	for _, c := range []struct {
		causes map[string]cause.Code
		want   []string
	}{
		{nil, []string{"find", task, task}},
		{map[string]cause.Code{"find": "executor-died"}, []string{"find", "fetch", task, task}},
		{map[string]cause.Code{"find": "no-container", "fetch": "launch-failed"}, []string{"find", "fetch", `task ""`, `task ""`}},
	} {
		h, launched := installing(t, failing(c.causes))
		h.submitAndOffer(spec("/a", 0))
		h.submitAndOffer(spec("/b", 0))
		assert.Equal(t, c.want, *launched)
	}
}

func TestNoTaskStartsOnAnExecutorThatWasNotVerified(t *testing.T) {
	for _, code := range []cause.Code{"executor-corrupt", "executor-not-verified", "no-container", "executor-not-fetched"} {
		h, launched := installing(t, failing(map[string]cause.Code{"find": "executor-died", "fetch": code}))
		once := spec("/a", 0)
		once.LostRetries = 1
		h.submitAndOffer(once)
		h.wait(time.Second)
		assert.Equal(t, []string{"find", "fetch", "find", "fetch"}, *launched)
		require.Equal(t, job.Failed, h.run("/a").State())
		assert.Equal(t, code, h.run("/a").Tasks[0].Last().Cause)
	}
}

func TestAnExecutorThatHasGoneIsInstalledAgainAtNoCost(t *testing.T) {
	gone := 2
	h, launched := installing(t, func(what string) cause.Code {
		if what == `task "/kept"` && gone > 0 {
			gone--
			return cause.ExecutorChanged
		}
		return ""
	})
	h.submitAndOffer(strict("/a", 0))
	assert.Equal(t, []string{"find", `task "/kept"`, "find", `task "/kept"`, "fetch", `task "/kept"`}, *launched)
	assert.Len(t, h.run("/a").Tasks[0].Attempts, 1)

	gone = 100
	h.submitAndOffer(strict("/b", 0))
	assert.Equal(t, job.Failed, h.run("/b").State(), "it does not go on for ever")
}

func TestAnExecutorThatGoesOnlyNowAndThenNeverCostsAnAttempt(t *testing.T) {
	gone := false
	h, _ := installing(t, func(what string) cause.Code {
		if gone && what == `task "/kept"` {
			gone = false
			return cause.ExecutorChanged
		}
		return ""
	})
	for week := range 6 {
		plain := spec(fmt.Sprint("/week", week), 0)
		plain.LostRetries, gone = 0, week > 0
		h.submitAndOffer(plain)
		require.Equal(t, job.Running, h.run(plain.ID).State(), week)
		h.finishFirst()
		h.wait(7 * 24 * time.Hour)
	}
}

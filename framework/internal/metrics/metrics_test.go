package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func get(handler http.HandlerFunc) (status int, body string) {
	answer := httptest.NewRecorder()
	handler(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	return answer.Code, answer.Body.String()
}

func scrape(events *metrics.Events, sum client.Summary, err error) (status int, body string) {
	return get(metrics.Handler(events, func() (client.Summary, []client.Agent, error) { return sum, nil, err }, &metrics.Health{}, metrics.Drops{}).ServeHTTP)
}

func TestEachEventCountsOnceHoweverOftenItsTaskIsStored(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1_800_000_000+seconds, 0) }
	first := &job.Attempt{ID: "a", State: job.TaskStaging, LaunchedAt: at(5)}
	task := &job.Task{Attempts: []*job.Attempt{first}}
	run := &job.Run{SubmittedAt: at(0), Tasks: []*job.Task{task}}
	events := metrics.NewEvents([]*job.Run{run}) // the first was launched before a restart
	store := func() {
		for range 2 {
			events.Note(msg.Changes{Tasks: []msg.TaskOf{{Run: run, Task: task}}}, time.Millisecond)
		}
	}
	store()
	second := &job.Attempt{ID: "b", State: job.TaskStaging, LaunchedAt: at(17)}
	first.State, first.Cause, first.EndedAt, task.Attempts = job.TaskFailed, "wrong-gpu", at(10), append(task.Attempts, second)
	store()
	second.State, second.StartedAt = job.TaskRunning, at(20)
	store()
	second.State, second.Cause = job.TaskFailed, "made up by a task"
	store()

	_, body := scrape(events, client.Summary{}, nil)
	for _, line := range []string{
		`launches_total 1`, `queue_wait_seconds_sum 7`, `task_start_seconds_sum 3`, `attempts_ended_total{state="failed"} 2`,
		`attempts_ended_total{state="lost"} 0`, `check_failures_total{cause="wrong-gpu"} 1`, `store_commit_seconds_count 8`,
	} {
		assert.Contains(t, body, "\ntfmesos_"+line+"\n")
	}
	assert.NotContains(t, body, "made up")
}

func TestOwnersAreBoundedAndStayText(t *testing.T) {
	sum := client.Summary{Offline: "connecting", Owners: map[string]int{"a\"} 9\nb": 5}}
	for i := range 1000 {
		sum.Owners[fmt.Sprint("user", i)] = 1
	}
	_, body := scrape(metrics.NewEvents(nil), sum, nil)
	assert.Equal(t, 51, strings.Count(body, "\ntfmesos_owner_gpus{"))
	assert.Contains(t, body, `tfmesos_owner_gpus{owner="(others)"} 951`)
	assert.Contains(t, body, `tfmesos_owner_gpus{owner="a\"} 9\nb"} 5`)
	assert.Contains(t, body, "tfmesos_mesos_connected 0")
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestAScrapeFailsRatherThanReportZeros(t *testing.T) {
	status, _ := scrape(metrics.NewEvents(nil), client.Summary{}, errors.New("stopped"))
	assert.Equal(t, http.StatusInternalServerError, status)
}

func TestProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sched := scheduler.New(scheduler.Config{}, msg.Snapshot{})
		health := &metrics.Health{Patience: time.Second, Connection: func() (control.Connection, error) { return sched.Connection(), nil }}
		expect := func(live, ready string) {
			t.Helper()
			for want, probe := range map[*string]http.HandlerFunc{&live: health.Live, &ready: health.Ready} {
				status, body := get(probe)
				assert.Equal(t, *want+"\n", body)
				assert.Equal(t, *want == "ok", status == http.StatusOK)
			}
		}
		sched.Step(time.Now(), msg.Disconnected{Why: "secret-host refused"})
		expect("ok", "not connected to a Mesos master")
		sched.Step(time.Now(), msg.Subscribed{FrameworkID: "f"})
		expect("ok", "the agents are not known yet")
		sched.Step(time.Now(), msg.Agents{})
		expect("ok", "ok")

		hung := make(chan struct{})
		health.CanKeep = func() error { <-hung; return nil }
		expect("ok", "the data folder or the output root is full, gone or hung; see the server's log")
		close(hung)

		stuck, questions := make(chan struct{}), 0
		health.Connection = func() (control.Connection, error) {
			questions++
			<-stuck
			return control.Connection{}, nil
		}
		expect("the scheduler has not answered for 1s", "the scheduler has not answered for 1s")
		close(stuck)
		synctest.Wait()
		assert.Equal(t, 1, questions)
	})
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// restarts ends a task's every attempt in the same way, and returns the backoff before each of its first four restarts.
func restarts(spec job.Spec, end job.Attempt) (backoffs []time.Duration) {
	spec.Roles, spec.Backoff = []job.Role{{Name: job.DefaultRole, Instances: 1}}, job.Backoff{Seconds: 2, Factor: 3, MaxSeconds: 20}
	r := state.New(msg.Snapshot{}, sharing.Config{}).Submit(time.Now(), &job.Run{ID: "r", Spec: spec, StartedAt: end.StartedAt}, nil)
	for task := r.Tasks[0]; len(backoffs) < 4; {
		task.Attempts = append(task.Attempts, new(end))
		backoff, again := runsAgain(&state.Attempt{Attempt: task.Last(), Run: r, Task: task}, end.Uncounted)
		if !again {
			break
		}
		backoffs = append(backoffs, backoff/time.Second)
	}
	return backoffs
}

func TestWhatRunsAgain(t *testing.T) {
	exit := func(code int) job.Attempt {
		return job.Attempt{State: job.TaskFailed, Outcome: job.Outcome{ExitCode: &code}}
	}
	finished, lost, start := job.Attempt{State: job.TaskFinished}, job.Attempt{State: job.TaskLost}, time.Unix(1000, 0)
	twice, service := job.Spec{Restart: job.RestartOnFailure, Retries: 2}, job.Spec{Restart: job.RestartAlways, Retries: job.Unlimited, LostRetries: 1}
	listed, once := job.Spec{Restart: job.RestartOnFailure, Retries: 1, RetryOn: []int{75}}, job.Spec{AtMostOnce: true}
	for name, c := range map[string]struct {
		spec job.Spec
		end  job.Attempt
		want []time.Duration // in seconds
	}{
		"a failure, by default":                  {job.Spec{LostRetries: 2}, exit(1), nil},
		"a failure, with retries":                {twice, exit(1), []time.Duration{2, 6}},
		"a success, with retries":                {twice, finished, nil},
		"a command that never started":           {twice, job.Attempt{State: job.TaskFailed}, nil},
		"a listed exit code":                     {listed, exit(75), []time.Duration{2}},
		"another exit code":                      {listed, exit(1), nil},
		"a loss":                                 {job.Spec{LostRetries: 3}, lost, []time.Duration{0, 1, 3}},
		"a drain":                                {job.Spec{}, job.Attempt{State: job.TaskLost, Uncounted: true}, []time.Duration{0, 0, 0, 0}},
		"at most once, a drain":                  {once, job.Attempt{State: job.TaskLost, Uncounted: true}, nil},
		"at most once, a drain before the start": {once, job.Attempt{State: job.TaskLost, Uncounted: true, NeverBegan: true}, []time.Duration{0, 0, 0, 0}},
		"at most once, a loss":                   {once, lost, nil},
		"at most once, a loss before the start":  {once, job.Attempt{State: job.TaskLost, NeverBegan: true}, []time.Duration{0, 1, 3, 7}},
		"at most once, a preemption":             {once, job.Attempt{State: job.TaskLost, Uncounted: true, Outcome: job.Outcome{Cause: cause.Preempted}}, []time.Duration{0, 0, 0, 0}},
		"at most once, a failed health check":    {once, job.Attempt{State: job.TaskFailed, Outcome: job.Outcome{Cause: cause.Unhealthy}}, nil},
		"a failed health check":                  {job.Spec{LostRetries: 1}, job.Attempt{State: job.TaskFailed, Outcome: job.Outcome{Cause: cause.Unhealthy}}, []time.Duration{2}},
		"a service's exit":                       {service, finished, []time.Duration{2, 6, 18, 20}},
		"a service's loss":                       {service, lost, []time.Duration{0, 1, 3, 7}},
		"a stable service's exit":                {service, job.Attempt{State: job.TaskFinished, StartedAt: start, EndedAt: start.Add(time.Hour)}, []time.Duration{2, 2, 2, 2}},
		"a service that never started":           {service, job.Attempt{State: job.TaskFailed}, nil},
		"a service that has started":             {service, job.Attempt{State: job.TaskFailed, StartedAt: start}, []time.Duration{2, 6, 18, 20}},
	} {
		assert.Equal(t, c.want, restarts(c.spec, c.end), name)
		if c.spec.Gang = true; c.spec.Retries != job.Unlimited {
			assert.Equal(t, c.want, restarts(c.spec, c.end), "in a gang, %s", name)
		}
	}
}

package simulation

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func TestAnAttemptThatWasGivenUpAndConfirmedInOneCommitMayHaveFinished(t *testing.T) {
	finishAfter := func(code cause.Code) func() {
		w := &world{counts: Counts{}, master: &master{}, server: &server{}}
		o := newOracle(w)
		record := &job.Task{Role: job.DefaultRole, Attempts: []*job.Attempt{{ID: "a", State: job.TaskLost, Outcome: job.Outcome{Cause: code}}}}
		run := &job.Run{ID: "r", Spec: job.Spec{Roles: []job.Role{{Name: job.DefaultRole}}}, Tasks: []*job.Task{record}}
		o.stored(msg.Changes{Runs: []*job.Run{run}, Tasks: []msg.TaskOf{{Run: run, Task: record}}})
		return func() {
			o.acknowledged(&task{Launch: msg.Launch{TaskID: "a"}, slot: slot{runID: "r"}}, msg.Status{State: job.TaskFinished})
		}
	}
	assert.NotPanics(t, finishAfter("unreachable"))
	assert.Panics(t, finishAfter("lost"))
}

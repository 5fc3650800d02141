package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestAQueuedRunThatChangesIsNotLoggedAsSubmittedAgain(t *testing.T) {
	var lines strings.Builder
	log, run := logrus.New(), &job.Run{SubmittedAt: time.Now()}
	log.Out = &lines
	logChanges(log, msg.Changes{Runs: []*job.Run{run}}, run.SubmittedAt, nil)
	logChanges(log, msg.Changes{Runs: []*job.Run{run}}, run.SubmittedAt.Add(time.Millisecond), nil)
	assert.Equal(t, 1, strings.Count(lines.String(), "job submitted"))
}

func TestATaskIsLoggedOnceInEachState(t *testing.T) {
	var lines strings.Builder
	log, logged, attempt := logrus.New(), loggedTasks{}, &job.Attempt{Number: 1}
	log.Out = &lines
	task := &job.Task{Attempts: []*job.Attempt{attempt}}
	store := func(state job.TaskState) {
		task.State = state
		logChanges(log, msg.Changes{Tasks: []msg.TaskOf{{Run: &job.Run{}, Task: task}}}, time.Now(), logged)
	}
	store(job.TaskRunning)
	store(job.TaskRunning)
	attempt.EndedAt, attempt.Copying = time.Now(), true
	store(job.TaskFinished)
	attempt.Copying = false
	store(job.TaskFinished)
	assert.Equal(t, 1, strings.Count(lines.String(), "task running"))
	assert.Equal(t, 1, strings.Count(lines.String(), "task finished"))
	assert.Empty(t, logged)
}

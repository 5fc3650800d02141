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
	logChanges(log, msg.Changes{Runs: []*job.Run{run}}, run.SubmittedAt)
	logChanges(log, msg.Changes{Runs: []*job.Run{run}}, run.SubmittedAt.Add(time.Millisecond))
	assert.Equal(t, 1, strings.Count(lines.String(), "job submitted"))
}

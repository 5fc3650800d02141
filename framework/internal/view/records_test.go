package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func definition(id string, seq uint64) *job.Run {
	return &job.Run{ID: id, Seq: seq, Spec: job.Spec{ID: "/web", Roles: []job.Role{{Name: "worker"}}}, Service: &job.Service{}}
}

func replacedBy(t *testing.T, records *Records, runID string) (ids []string) {
	j, err := records.Job("/web", runID)
	require.NoError(t, err)
	for _, run := range j.Replaced {
		ids = append(ids, run.ID)
	}
	return ids
}

func TestAServiceKeepsItsOldRunWhenALaterOneEndsFirst(t *testing.T) {
	first, second, third := definition("r1", 1), definition("r2", 2), definition("r3", 3)
	records := NewRecords(msg.Snapshot{Runs: []*job.Run{first, second}})
	second.Result = &job.Result{State: job.Killed} // it had launched nothing, so it ends as it is replaced
	records.Apply(msg.Changes{Runs: []*job.Run{third, second}})
	assert.Equal(t, []string{"r1"}, replacedBy(t, records, "r3"))

	restarted := NewRecords(msg.Snapshot{Runs: []*job.Run{first, second, third}})
	assert.Equal(t, []string{"r1"}, replacedBy(t, restarted, "r3"))

	first.Result = second.Result
	records.Apply(msg.Changes{Runs: []*job.Run{first}})
	assert.Empty(t, replacedBy(t, records, "r3"))
}

func TestOnlyAServicesLatestRunReplacesOthers(t *testing.T) {
	records := NewRecords(msg.Snapshot{Runs: []*job.Run{definition("r1", 1), definition("r2", 2)}})
	records.Apply(msg.Changes{Runs: []*job.Run{definition("r3", 3)}})
	assert.Equal(t, []string{"r1", "r2"}, replacedBy(t, records, "r3"))
	assert.Empty(t, replacedBy(t, records, "r2"))
}

package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

func TestRetriedExperimentsKeepTheSpecWithWhichTheyWereAdmitted(t *testing.T) {
	dir := t.TempDir()
	first, retried := job.Spec{ID: "/sweep", Sweep: &job.Sweep{}}, job.Spec{ID: "/sweep", Sweep: &job.Sweep{}, TimeoutSeconds: 60}
	db, _, err := store.Open(dir)
	require.NoError(t, err)
	require.NoError(t, db.Save(msg.Changes{Runs: []*job.Run{
		{ID: "a", Seq: 1, Submission: "a", Spec: first},
		{ID: "b", Seq: 2, Submission: "a", Experiment: 1, Spec: first},
		{ID: "c", Seq: 3, Submission: "a", SpecOf: "c", Spec: retried},
		{ID: "d", Seq: 4, Submission: "a", SpecOf: "c", Experiment: 1, Spec: retried},
	}}))
	require.NoError(t, db.Close())

	db, stored, err := store.Open(dir)
	require.NoError(t, err)
	defer db.Close()
	var timeouts []int
	for _, run := range stored.Runs {
		timeouts = append(timeouts, run.Spec.TimeoutSeconds)
	}
	assert.Equal(t, []int{0, 0, 60, 60}, timeouts)
}

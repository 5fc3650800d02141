package api_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestASummaryAgreesWithTheFullAnswer(t *testing.T) {
	c, _ := serve(t, "")
	list, err := c.Submit(t.Context(), "a.json", []byte(`{"id": "team/a", "cmd": "true", "gpus": 2, "tfmesos": {"sweep": {"A": [1, 2, 3]}}}`))
	require.NoError(t, err)
	page, err := c.JobPage(t.Context(), client.JobFilter{ID: "team/a", State: client.Waiting})
	require.NoError(t, err)
	require.Len(t, page.Jobs, 1)
	row, full := page.Jobs[0], list.Jobs[0]
	assert.Equal(t, []any{full.Run, full.State, full.Reason, 3, 6}, []any{row.Run, row.State, row.Reason, row.Experiments, row.QueuedGPUs})

	summary, err := c.Summary(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "connecting", summary.Offline)
	assert.Equal(t, map[client.TaskState]int{client.TaskQueued: 3}, summary.Tasks)
}

func TestABadPageIsRefused(t *testing.T) {
	c, _ := serve(t, "")
	for query, says := range map[string]string{
		"jobs?state=done": "give queued", "jobs?limit=0": "1 to 500", "agents?limit=501": "1 to 500", "agents?offset=-1": "0 or more",
	} {
		code, answer := request(t, c, "GET /v1/summary/"+query, "")
		assert.Equal(t, http.StatusBadRequest, code, query)
		assert.Contains(t, answer["error"], says)
	}
}

func TestAValidationSaysWhatASubmissionWouldAndChangesNothing(t *testing.T) {
	c, outputRoot := serve(t, "")
	code, answer := request(t, c, "POST /v1/validations", aJob)
	require.Equal(t, http.StatusOK, code)
	assert.NotContains(t, answer, "refusal")
	assert.Len(t, answer["jobs"], 1)
	folders, err := os.ReadDir(outputRoot)
	require.NoError(t, err)
	assert.Empty(t, folders)

	code, _ = request(t, c, "POST /v1/jobs", aJob)
	require.Equal(t, http.StatusCreated, code)
	for _, file := range []string{aJob, "", `{"id": "b", "cmd": "true", "gpus": 0.5}`, `{"id": "b", "cmd": "true", "dependencies": ["/none"]}`} {
		code, answer = request(t, c, "POST /v1/validations", file)
		assert.Equal(t, http.StatusOK, code)
		_, refusal := request(t, c, "POST /v1/jobs", file)
		assert.Equal(t, refusal, answer["refusal"], file)
	}
}

package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
)

// runOf sends a request with a key, and returns the run of the first job in the answer.
func runOf(t *testing.T, c *client.Client, line, body, key string) any {
	t.Helper()
	code, answer := request(t, c, line, body, client.IdempotencyKeyHeader, key)
	require.Equal(t, http.StatusCreated, code, answer)
	return answer["jobs"].([]any)[0].(map[string]any)["run"]
}

func TestASubmissionWithItsKeyRunsOnce(t *testing.T) {
	c, _ := serve(t, "")
	options := client.SubmitOptions{IdempotencyKey: "k", Sweep: &client.File{Name: "s.csv", Data: []byte("A\n1\n2\n")}}
	file := []byte(`[{"id": "a", "cmd": "true"}, {"id": "b", "cmd": "true"}]`)
	answers := make([]client.JobList, 8)
	var senders sync.WaitGroup
	for i := range answers {
		senders.Go(func() {
			var err error
			answers[i], err = c.SubmitWith(t.Context(), "f.json", file, options)
			assert.NoError(t, err)
		})
	}
	senders.Wait()
	require.Len(t, answers[0].Jobs, 2)
	for _, answer := range answers {
		assert.Equal(t, answers[0], answer)
	}

	_, err := c.KillAll(t.Context(), []client.JobRef{{ID: "a"}, {ID: "b"}})
	require.NoError(t, err)
	_, err = c.Submit(t.Context(), "f.json", file)
	require.NoError(t, err)
	again, err := c.SubmitWith(t.Context(), "f.json", file, options)
	require.NoError(t, err)
	assert.Equal(t, []any{answers[0].Jobs[1].Run, client.Killed}, []any{again.Jobs[1].Run, again.Jobs[1].State}, "its own run, not the latest")

	options.Sweep.Data = []byte("A\n3\n")
	_, err = c.SubmitWith(t.Context(), "f.json", file, options)
	assert.ErrorContains(t, err, "came with another request before")
}

func TestARetryAndARestartWithTheirKeysHappenOnce(t *testing.T) {
	c, _ := serve(t, "")
	runOf(t, c, "POST /v1/jobs", `[{"id": "a", "cmd": "true"}, {"id": "web", "cmd": "true", "tfmesos": {"restart": "always"}}]`, "first")
	assert.Equal(t, runOf(t, c, "POST /v1/restarts/web", "{}", "k1"), runOf(t, c, "POST /v1/restarts/web", "", `"k1"`))

	request(t, c, "DELETE /v1/jobs/a", "")
	retried := runOf(t, c, "POST /v1/retries/a", "{}", "k2")
	request(t, c, "DELETE /v1/jobs/a", "")
	assert.Equal(t, retried, runOf(t, c, "POST /v1/retries/a", "{}", "k2"))
	assert.NotEqual(t, retried, runOf(t, c, "POST /v1/retries/a", "{}", "k3"))

	for key, want := range map[string]int{"k1": http.StatusUnprocessableEntity, "": http.StatusBadRequest, strings.Repeat("k", 256): http.StatusBadRequest} {
		code, _ := request(t, c, "POST /v1/retries/web", "{}", client.IdempotencyKeyHeader, key)
		assert.Equal(t, want, code)
	}
}

func TestARepeatedScalingDoesNotUndoALaterOne(t *testing.T) {
	c, _ := serve(t, "")
	instances := func(line, body, key string) any {
		code, answer := request(t, c, line, body, client.IdempotencyKeyHeader, key)
		require.Less(t, code, http.StatusMultipleChoices, answer)
		return answer["jobs"].([]any)[0].(map[string]any)["service"].(map[string]any)["instances"]
	}
	replace := func(n int, key string) any {
		return instances("POST /v1/jobs?replace=true", fmt.Sprintf(`{"id": "web", "cmd": "true", "instances": %d, "tfmesos": {"restart": "always"}}`, n), key)
	}
	scale := func(n int, key string) any {
		return instances("POST /v1/scales/web", fmt.Sprintf(`{"instances": %d}`, n), key)
	}
	assert.Equal(t, []any{1.0, 1.0, 2.0, 3.0, 4.0}, []any{replace(1, "new"), replace(1, "same"), replace(2, "more"), scale(3, "scale"), scale(4, "last")})
	assert.Equal(t, []any{4.0, 4.0, 4.0, 4.0}, []any{replace(1, "new"), replace(1, "same"), replace(2, "more"), scale(3, "scale")})
	code, _ := request(t, c, "POST /v1/scales/web", `{"instances": 9}`, client.IdempotencyKeyHeader, "scale")
	assert.Equal(t, http.StatusUnprocessableEntity, code)

	for i := range 100 {
		scale(4, fmt.Sprint(i))
	}
	assert.Equal(t, []any{4.0, 3.0}, []any{replace(1, "new"), scale(3, "scale")}, "only the latest scalings are recorded")
}

func TestARefusedRequestDoesNotUseItsKeyUp(t *testing.T) {
	c, _ := serve(t, "")
	first := runOf(t, c, "POST /v1/jobs", aJob, "k1")
	code, _ := request(t, c, "POST /v1/jobs", aJob, client.IdempotencyKeyHeader, "k2")
	require.Equal(t, http.StatusConflict, code)
	request(t, c, "DELETE /v1/jobs/team/a", "")
	assert.NotEqual(t, first, runOf(t, c, "POST /v1/jobs", aJob, "k2"))
}

func TestAKillOfOneRunSparesTheNext(t *testing.T) {
	c, _ := serve(t, "")
	first := fmt.Sprint(runOf(t, c, "POST /v1/jobs", aJob, "k1"))
	request(t, c, "DELETE /v1/jobs/team/a", "")
	runOf(t, c, "POST /v1/jobs", aJob, "k2")

	request(t, c, "DELETE /v1/jobs/team/a?run="+first, "")
	list, err := c.KillAll(t.Context(), []client.JobRef{{ID: "team/a", Run: first}, {ID: "/team/a", Run: first}})
	require.NoError(t, err)
	assert.Len(t, list.Jobs, 1)
	for _, body := range []string{`{"jobs": [{"id": "team/a", "runs": "x"}]}`, `{"jobs": [{"id": "team/a"}, {"id": "typo"}]}`, `{}`} {
		code, _ := request(t, c, "POST /v1/kills", body)
		assert.GreaterOrEqual(t, code, http.StatusBadRequest, body)
	}
	latest, err := c.Job(t.Context(), "team/a", client.JobOptions{})
	require.NoError(t, err)
	assert.Equal(t, client.Queued, latest.State)
}

func TestEachUserHasKeysOfTheirOwn(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	for _, user := range []string{"ada", "root"} {
		s.client.Token = s.tokens[user]
		list, err := s.client.SubmitWith(t.Context(), "f.json", []byte(`{"id": "`+user+`", "cmd": "true"}`), client.SubmitOptions{IdempotencyKey: "k"})
		require.NoError(t, err)
		assert.Equal(t, user, list.Jobs[0].Owner)
	}
	s.expect(http.StatusForbidden, "bob", "POST /v1/kills", `{"jobs": [{"id": "ada"}]}`)
	s.expect(http.StatusForbidden, "ada-ro", "POST /v1/kills", `{"jobs": [{"id": "ada"}]}`)
}

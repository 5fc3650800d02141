package api_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// failedPipeline is ada's. Its second step has failed, and the third with it.
func failedPipeline(t *testing.T) []*job.Run {
	data := endedAs(t, job.Succeeded, "data", 1, `{"id": "/g/data", "cmd": "true"}`)
	train := endedAs(t, job.Failed, "train", 2, `{"id": "/g/train", "cmd": "true", "dependencies": ["data"]}`)
	check := endedAs(t, job.Failed, "check", 3, `{"id": "/g/check", "cmd": "true", "dependencies": ["train"]}`)
	train.After, check.After = []job.Input{{Run: "data"}}, []job.Input{{Run: "train"}}
	return []*job.Run{data, train, check}
}

func ids(jobs []client.Job) (ids []string) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func TestARetryGoesDownstreamOnlyToTheSameOwnersJobs(t *testing.T) {
	bobs := endedAs(t, job.Failed, "bobs", 4, `{"id": "/bobs", "cmd": "true", "dependencies": ["/g/train"]}`)
	bobs.Spec.Owner, bobs.After = "bob", []job.Input{{Run: "train"}}
	s := serveUsers(t, &api.Server{}, append(failedPipeline(t), bobs)...)
	s.expect(403, "bob", "POST /v1/retries/g?downstream=true", "")
	s.expect(403, "bob", "POST /v1/retries/g/train", "")

	s.client.Token = s.tokens["root"]
	options := client.RetryOptions{Downstream: true, IdempotencyKey: "k"}
	for range 2 {
		list, err := s.client.RetryAll(t.Context(), []string{"/g/train"}, options)
		require.NoError(t, err)
		assert.Equal(t, []string{"/g/train", "/g/check"}, ids(list.Jobs))
	}
	assert.Len(t, s.Control.Records.Submissions("/g/train"), 2, "a key makes it run once")
	assert.Equal(t, []job.Input{{Run: s.stored("/g/train").ID}}, s.stored("/g/check").Runs[0].After)
	assert.Equal(t, []string{"data", "ada", "bobs"}, []string{s.stored("/g/data").ID, s.stored("/g/check").Runs[0].Spec.Owner, s.stored("/bobs").ID})
}

func TestAGroupIsKilledWholeOrNotAtAll(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", `[{"id": "/g/b", "cmd": "true", "dependencies": ["a"]}, {"id": "/g/a", "cmd": "true"}, {"id": "/g", "cmd": "true"}, {"id": "/g2/a", "cmd": "true"}]`)
	s.expect(201, "bob", "POST /v1/jobs", `{"id": "/g/bobs", "cmd": "true"}`)
	states := func() (states []job.State) {
		for _, id := range []string{"/g/a", "/g/b", "/g/bobs", "/g", "/g2/a"} {
			states = append(states, s.stored(id).Runs[0].State())
		}
		return states
	}
	s.expect(403, "ada", "DELETE /v1/groups/g", "")
	s.expect(404, "root", "DELETE /v1/groups/", "")
	assert.Equal(t, slices.Repeat([]job.State{job.Queued}, 5), states())
	assert.Regexp(t, "id:/g/a .*id:/g/b ", s.expect(200, "bob", "GET /v1/groups/g", ""))

	s.expect(200, "root", "DELETE /v1/groups/g", "")
	assert.Equal(t, []job.State{job.Killed, job.Killed, job.Killed, job.Queued, job.Queued}, states())
}

func TestOnlyTheSameJobExtendsASweep(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	const extend, file = "POST /v1/jobs?extend=true&set=N=1&set=N=3", `{"id": "s", "cmd": "true"}`
	s.expect(201, "ada", "POST /v1/jobs?set=N=1&set=N=2", file)
	s.expect(403, "bob", extend, file)
	for other, differs := range map[string]string{`"cmd": "false"`: "its command", `"cmd": "true", "env": {"A": "1"}`: "its variable A"} {
		assert.Contains(t, s.expect(409, "ada", extend, `{"id": "s", `+other+`}`), differs)
	}
	assert.Len(t, s.stored("/s").Runs, 2)

	assert.Contains(t, s.expect(201, "ada", extend, `{"id": "s", "cmd": "true", "mem": 99}`), "added:1")
	assert.Contains(t, s.expect(201, "ada", extend, file), "unchanged:true")
	runs := s.stored("/s").Runs
	assert.Equal(t, []any{3, []job.Param{{Name: "N", Value: "3"}}, 99.0}, []any{len(runs), runs[2].Params, runs[2].Spec.Roles[0].Mem})
}

func TestOnlyItsOwnerRollsAServiceBack(t *testing.T) {
	s := serveUsers(t, &api.Server{}, failedPipeline(t)...)
	s.expect(201, "ada", "POST /v1/jobs", `{"id": "s", "cmd": "one", "tfmesos": {"restart": "always"}}`)
	first := s.stored("/s").ID
	assert.Contains(t, s.expect(409, "ada", "POST /v1/rollbacks/s", ""), "no earlier definition that was ever ready")
	s.expect(201, "ada", "POST /v1/jobs?replace=true", `{"id": "s", "cmd": "two", "instances": 3, "tfmesos": {"restart": "always"}}`)
	s.expect(403, "bob", "POST /v1/rollbacks/s?run="+first, "")
	s.expect(409, "ada", "POST /v1/rollbacks/g/train", "")

	s.expect(201, "ada", "POST /v1/rollbacks/s?run="+first, "")
	back := s.stored("/s")
	assert.Equal(t, []any{first, 1}, []any{back.ID, back.Runs[0].Spec.Roles[0].Instances}, "the replacement is given up whole")
}

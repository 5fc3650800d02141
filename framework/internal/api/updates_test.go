package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestJobsAreSelectedByOwnerStateGroupAndLabel(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", with("g/a", "", `, "labels": {"model": "a=b, c", "big": ""}`))
	s.expect(201, "ada", "POST /v1/jobs", with("gg", "", `, "labels": {"model": "bert"}`))
	s.expect(201, "bob", "POST /v1/jobs", with("g/h/b", ""))
	s.expect(200, "ada", "DELETE /v1/jobs/gg", "")
	s.expect(200, "bob", "POST /v1/updates", `{"jobs": [{"id": "g/h/b"}], "deferred": true}`)
	for _, c := range []struct {
		filter client.JobFilter
		want   []string
	}{
		{client.JobFilter{Mine: true}, []string{"/g/a", "/gg"}},
		{client.JobFilter{Group: "/g/"}, []string{"/g/a", "/g/h/b"}},
		{client.JobFilter{Group: "g", Owner: "bob"}, []string{"/g/h/b"}},
		{client.JobFilter{State: "killed,deferred"}, []string{"/gg", "/g/h/b"}},
		{client.JobFilter{Labels: []string{"model"}}, []string{"/g/a", "/gg"}},
		{client.JobFilter{Labels: []string{"model=a=b, c", "big="}}, []string{"/g/a"}},
		{client.JobFilter{Labels: []string{"model=bert", "big"}}, nil},
	} {
		assert.Equal(t, c.want, s.ids("ada", c.filter), "%+v", c.filter)
	}
	for _, query := range []string{"state=queued,", "state=held", "group=/", "mine=me"} {
		s.expect(400, "ada", "GET /v1/jobs?"+query, "")
	}
}

func TestAnUpdateIsForAllItsJobsOrNone(t *testing.T) {
	s := serveUsers(t, &api.Server{}, endedAs(t, job.Failed, "r", 1, with("ended", "")))
	s.expect(201, "ada", "POST /v1/jobs", with("a", ""))
	s.expect(201, "bob", "POST /v1/jobs", with("b", ""))
	for _, change := range []string{`"deferred": true`, `"priority": 3`} {
		for other, status := range map[string]int{"b": 403, "ended": 409, "absent": 404} {
			s.expect(status, "ada", "POST /v1/updates", `{"jobs": [{"id": "a"}, {"id": "`+other+`"}], `+change+`}`)
		}
	}
	for _, change := range []string{`"ifPossible": true`, `"deferred": true, "priority": 1`, `"priority": 1001`, `"timeoutSeconds": -1`, `"timeout": 5`} {
		s.expect(400, "ada", "POST /v1/updates", `{"jobs": [{"id": "a"}], `+change+`}`)
	}
	assert.False(t, s.stored("/a").Runs[0].Deferred)
	assert.Zero(t, s.spec("/a").Priority)

	list, err := s.as("ada").Update(t.Context(), []client.JobRef{{ID: "ended"}, {ID: "a"}}, client.JobUpdate{Deferred: new(true), IfPossible: true})
	require.NoError(t, err)
	require.Len(t, list.Jobs, 1)
	assert.Equal(t, []any{client.Queued, true}, []any{list.Jobs[0].State, list.Jobs[0].Deferred})
	assert.Contains(t, list.Warnings[0], "/ended has ended")
}

func TestOnlyAnAdminUpdatesAJobPastItsOwnersLimits(t *testing.T) {
	limits := sharing.Limits{Priority: new(2), TimeoutSeconds: 60, GPUs: new(1)}
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{Sharing: sharing.Config{Default: sharing.Share{Limits: limits}}}}, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", aSweep)
	s.expect(200, "ada", "DELETE /v1/jobs/sweep?experiment=0", "")
	update := func(status int, user, change string) string {
		return s.expect(status, user, "POST /v1/updates", `{"jobs": [{"id": "sweep"}], `+change+`}`)
	}
	assert.Contains(t, update(403, "ada", `"priority": 3`), "allows user ada at most 2")
	assert.Contains(t, update(403, "ada", `"timeoutSeconds": 61`), "at most 1m0s")
	assert.Contains(t, update(403, "ada", `"timeoutSeconds": 0`), "must have a timeout")
	assert.Contains(t, update(200, "root", `"priority": 9`), "priority:9")
	assert.Regexp(t, `priority:9 .* timeoutSeconds:30`, update(200, "ada", `"timeoutSeconds": 30`))
	s.expect(200, "ada", "DELETE /v1/jobs/sweep", "")
	assert.NotContains(t, s.expect(201, "ada", "POST /v1/retries/sweep", "{}"), "priority")
}

func TestAKillOfExperimentsLeavesTheOthers(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", with("s", `"array": 3`))
	s.expect(201, "ada", "POST /v1/jobs", with("a", ""))
	for body, status := range map[string]int{
		`[{"id": "s"}], "experiments": []`: 400, `[{"id": "s"}, {"id": "a"}], "experiments": [0]`: 400,
		`[{"id": "a"}], "experiments": [0]`: 400, `[{"id": "s"}], "experiments": [1, 3]`: 404,
	} {
		s.expect(status, "ada", "POST /v1/kills", `{"jobs": `+body+"}")
	}
	s.expect(400, "ada", "DELETE /v1/jobs/s?experiment=", "")
	s.expect(403, "bob", "POST /v1/kills", `{"jobs": [{"id": "s"}], "experiments": [1]}`)
	list, err := s.as("ada").KillExperiments(t.Context(), client.JobRef{ID: "s"}, 2, 0)
	require.NoError(t, err)
	var states []client.JobState
	for _, e := range list.Jobs[0].Experiments {
		states = append(states, e.State)
	}
	assert.Equal(t, []client.JobState{client.Killed, client.Queued, client.Killed}, states)
}

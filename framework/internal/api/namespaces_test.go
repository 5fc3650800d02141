package api_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func (s shared) ids(user string, filter client.JobFilter) (ids []string) {
	list, err := s.as(user).SelectJobs(s.t.Context(), filter)
	require.NoError(s.t, err)
	for _, j := range list.Jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func TestEachUserHasTheIDsUnderTheirName(t *testing.T) {
	s := serveTeam(t, true)
	for user, id := range map[string]string{"ada": "/ada/mnist", "bob": "/bob/mnist", "cy": "/cy-d/mnist", "root": "/root/mnist"} {
		assert.Contains(t, s.expect(201, user, "POST /v1/jobs", with("/mnist", "")), "id:"+id+" ")
		for _, line := range []string{"GET /v1/jobs/mnist", "GET /v1/jobs" + id, "GET /v1/why/mnist", "GET /v1/jobs?id=mnist"} {
			assert.Contains(t, s.expect(200, user, line, ""), "id:"+id+" ")
		}
	}
	s.expect(409, "ada", "POST /v1/jobs", with("/ada/mnist", ""))
	for _, line := range []string{"GET /v1/outputs/ada/mnist", "DELETE /v1/jobs/ada/mnist", "DELETE /v1/groups/ada", "GET /v1/events?job=/ada/mnist&topic=logs"} {
		s.expect(403, "bob", line, "")
	}
	s.expect(403, "bob", "POST /v1/jobs", with("eval", "", after("/ada/mnist")))
	assert.Contains(t, s.expect(403, "bob", "POST /v1/jobs", with("/ada/other", "")), "under another user's name; for one of your own, write /bob/ada/other")

	s.expect(200, "ada", "POST /v1/kills", `{"jobs": [{"id": "mnist"}]}`)
	assert.Equal(t, []string{"/ada/mnist"}, s.ids("root", client.JobFilter{State: client.Killed}))
	s.expect(403, "bob", "POST /v1/jobs", with("/ada/mnist", ""))
	s.expect(201, "ada", "POST /v1/retries", `{"ids": ["mnist"]}`)
	assert.Contains(t, s.expect(404, "ada", "GET /v1/jobs/absent", ""), `no job "/ada/absent"`)
	s.expect(201, "ada", "POST /v1/jobs", with("hers", ""))
	assert.Contains(t, s.expect(404, "root", "GET /v1/jobs/hers", ""), "did you mean /ada/hers?")
	assert.Equal(t, []string{"ada submit /ada/hers"}, s.audit("root", client.AuditFilter{Name: "/hers"}))
}

func TestDependenciesAndGroupsMoveWithTheirJobs(t *testing.T) {
	s := serveTeam(t, true)
	s.expect(201, "bob", "POST /v1/jobs", with("data", `"shared": true`))
	s.expect(201, "ada", "POST /v1/jobs", with("data", ""))
	s.expect(201, "ada", "POST /v1/jobs", `{"id": "g", "apps": [`+with("a", "")+", "+with("b", "", `, "dependencies": ["a", "/ada/g/a", "/data", "/bob/data"]`)+"]}")
	assert.Equal(t, []string{"/bob/data", "/ada/data", "/ada/g/a"}, s.spec("/ada/g/b").Dependencies, "in the order of the ids without her name")
	s.expect(201, "ada", "POST /v1/jobs", with("bob", ""))
	assert.Equal(t, []string{"/bob/data"}, s.ids("ada", client.JobFilter{Group: "bob"}))
	assert.Equal(t, []string{"/ada/g/a", "/ada/g/b"}, s.ids("ada", client.JobFilter{Group: "g"}))
	assert.Contains(t, s.expect(200, "ada", "GET /v1/groups/g", ""), "id:/ada/g ")
	assert.Contains(t, s.expect(200, "ada", "GET /v1/groups/ada", ""), "id:/ada ")

	for says, file := range map[string]string{
		"are both the job /ada/x": "[" + with("x", "") + "," + with("/ada/x", "") + "]",
		"/ada/x":                  with("x", "", after("/ada/x")),
		"shorten it to 200":       with(strings.Repeat("x", 198), ""),
	} {
		assert.Contains(t, s.expect(422, "ada", "POST /v1/jobs?name=f.json", file), says)
	}
}

func TestJobsFromBeforeNamespacesKeepTheirIDs(t *testing.T) {
	squatter := endedAs(t, job.Failed, "squat", 3, with("/bob/x", ""))
	s := serveTeam(t, true, endedAs(t, job.Succeeded, "data", 1, with("data", "")), endedAs(t, job.Failed, "old", 2, with("mnist", "")), squatter, storedServiceAt(t, 4))
	web := s.ids("ada", client.JobFilter{})[3]

	s.expect(201, "ada", "POST /v1/jobs", with("eval", "", after("/data")))
	assert.Equal(t, []string{"/data"}, s.spec("/ada/eval").Dependencies)
	assert.Contains(t, s.expect(201, "ada", "POST /v1/jobs?replace=true", with(web, `"restart": "always"`)), "id:"+web+" ")
	assert.Contains(t, s.expect(201, "bob", "POST /v1/jobs?replace=true", with(web, `"restart": "always"`)), "id:/bob"+web+" ")

	assert.Contains(t, s.expect(201, "ada", "POST /v1/retries/mnist", "{}"), "id:/mnist ")
	s.expect(409, "ada", "POST /v1/jobs", with("mnist", ""))
	s.expect(403, "bob", "DELETE /v1/jobs/mnist", "")
	s.expect(200, "ada", "DELETE /v1/jobs/mnist", "")
	assert.Contains(t, s.expect(201, "ada", "POST /v1/jobs", with("mnist", "")), "id:/ada/mnist ")
	assert.Contains(t, s.expect(200, "ada", "GET /v1/outputs/mnist?run=old", ""), "job:/mnist ")

	s.expect(403, "bob", "GET /v1/outputs/x", "")
	s.expect(201, "bob", "POST /v1/jobs", with("x", ""))
	s.expect(403, "bob", "GET /v1/outputs/x?run=squat", "")
}

func storedServiceAt(t *testing.T, seq uint64) *job.Run {
	run := storedService(t, "ada")
	run.Seq = seq
	return run
}

func TestAColleagueTakesOverAPipelineUnderItsOwnersName(t *testing.T) {
	s := serveTeam(t, true)
	pipeline := func(steps ...string) string {
		return `{"id": "nightly", "tfmesos": {"team": "vision"}, "apps": [` + strings.Join(steps, ",") + "]}"
	}
	train, eval := with("train", ""), with("eval", "", after("train"))
	s.expect(201, "ada", "POST /v1/jobs", pipeline(train))
	s.expect(200, "bob", "DELETE /v1/groups/ada/nightly", "")
	s.expect(201, "bob", "POST /v1/jobs?prefix=/ada", pipeline(train, eval))
	assert.Equal(t, []string{"/ada/nightly/train", "/ada/nightly/eval"}, s.ids("bob", client.JobFilter{Mine: true}))
	s.expect(403, "bob", "POST /v1/jobs", with("/ada/beside", ofVision))
	s.expect(403, "cy", "POST /v1/jobs", with("/ada/nightly/more", ""))

	s.expect(200, "ada", "DELETE /v1/groups/nightly", "")
	assert.Contains(t, s.expect(403, "bob", "POST /v1/jobs", with("/ada/nightly/train", `"team": "speech"`)), `must be "vision"`)

	_, err := s.file.Revoke("ada")
	require.NoError(t, err)
	s.expect(201, "bob", "POST /v1/jobs?prefix=/ada", pipeline(train, eval))
	assert.Len(t, s.ids("bob", client.JobFilter{}), 2)
}

package api_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// auditLog keeps records as the store does.
type auditLog struct {
	mu      sync.Mutex
	records []audit.Record
}

func (l *auditLog) add(records []audit.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, record := range records {
		record.Seq = uint64(len(l.records) + 1)
		l.records = append(l.records, record)
	}
}

func (l *auditLog) read(q audit.Query) (found []audit.Record, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range slices.Backward(l.records) {
		if len(found) < q.Limit && (q.Before == 0 || r.Seq < q.Before) && !r.At.Before(q.Since) && strings.Contains(fmt.Sprint(r), q.Text) && q.Match(&r) {
			found = append(found, r)
		}
	}
	return found, nil
}

const aSweep = `{"id": "sweep", "cmd": "true", "tfmesos": {"sweep": {"A": [1, 2]}}}`

// auditCases has requests that succeed in this order on the exampleServer, each with its route and the records that it must leave.
// A route that takes a body only to answer a question must leave none, and store nothing.
var auditCases = []struct{ route, example, records string }{
	{"POST /v1/events", "", ""}, // the guard takes it for a read, as it does a GET
	{"POST /v1/validations", "/v1/validations " + aSweep, ""},
	{"POST /v1/previews", "/v1/previews " + aSweep, ""},
	{"POST /v1/uploads", "/v1/uploads", "upload upload"},
	{"POST /v1/jobs", "/v1/jobs " + aSweep, "submit job /sweep experiments 2"},
	{"POST /v1/jobs", "/v1/jobs?extend=true " + strings.Replace(aSweep, "2", "3", 1), "extend job /sweep experiments 1"},
	{"POST /v1/boards", `/v1/boards {"jobs": [{"id": "/sweep"}]}`, ""},
	{"POST /v1/updates", `/v1/updates {"jobs": [{"id": "sweep"}], "deferred": true}`, "defer job /sweep"},
	{"POST /v1/updates", `/v1/updates {"jobs": [{"id": "sweep"}], "deferred": false}`, "undefer job /sweep"},
	{"POST /v1/updates", `/v1/updates {"jobs": [{"id": "sweep"}], "priority": 2, "timeoutSeconds": 90}`, "update job /sweep priority 2, timeout 1m30s"},
	{"DELETE /v1/jobs/{id}", "/v1/jobs/sweep?experiment=1", "kill job /sweep experiment 1"},
	{"DELETE /v1/jobs/{id}", "/v1/jobs/sweep", "kill job /sweep"},
	{"POST /v1/retries/{id}", "/v1/retries/sweep {}", "retry job /sweep experiments 3"},
	{"POST /v1/kills", `/v1/kills {"jobs": [{"id": "sweep"}]}`, "kill job /sweep"},
	{"POST /v1/reruns/{id}", "/v1/reruns/sweep {}", "rerun job /sweep experiments 3"},
	{"POST /v1/jobs", `/v1/jobs {"id": "g", "apps": [{"id": "a", "cmd": "true"}, {"id": "b", "cmd": "true"}]}`, "submit job /g/a; submit job /g/b"},
	{"DELETE /v1/groups/{group}", "/v1/groups/g", "kill job /g/a; kill job /g/b"},
	{"DELETE /v1/outputs/{job}", "/v1/outputs/g/a", "delete-outputs job /g/a"},
	{"POST /v1/retries", `/v1/retries {"ids": ["/g/b"]}`, "retry job /g/b"},
	{"POST /v1/restarts/{id}", "/v1/restarts/team/web {}", "restart job /team/web"},
	{"POST /v1/rollbacks/{id}", "/v1/rollbacks/team/web {}", "rollback job /team/web"},
	{"POST /v1/jobs", `/v1/jobs?replace=true {"id": "team/web", "cmd": "new", "tfmesos": {"restart": "always"}}`, "replace job /team/web"},
	{"POST /v1/scales/{id}", `/v1/scales/team/web {"instances": 0}`, "scale job /team/web instances 0"},
	{"DELETE /v1/claims/{gpu}", "/v1/claims/" + exampleGPU, "release gpu " + exampleGPU},
	{"PUT /v1/disabled/{gpu}", "/v1/disabled/GPU-0000?reason=hot", "disable gpu " + exampleGPU + " hot"},
	{"DELETE /v1/disabled/{gpu}", "/v1/disabled/GPU-0000", "enable gpu " + exampleGPU},
	{"PUT /v1/drained/{host}", "/v1/drained/gpu-1", "drain host gpu-1"},
	{"DELETE /v1/drained/{host}", "/v1/drained/gpu-1", "undrain host gpu-1"},
	{"POST /v1/pulls", `/v1/pulls {"images": ["tf"], "keep": true}`, "pull image tf agents are to keep it"},
	{"DELETE /v1/images", "/v1/images?image=tf", "forget image tf"},
	{"POST /v1/examinations", "/v1/examinations", "doctor cluster"},
	{"POST /v1/examinations/full", "/v1/examinations/full", "doctor cluster with checks on every free GPU"},
}

func TestEveryRouteThatChangesSomethingLeavesAnAuditRecord(t *testing.T) {
	var mu sync.Mutex
	var records []string
	commits := 0
	send := watchedExampleServer(t, func(changes msg.Changes) {
		mu.Lock()
		defer mu.Unlock()
		commits++
		for _, r := range changes.Audit {
			if r.Kind == audit.Upload {
				r.Name = ""
			}
			records = append(records, strings.Join(strings.Fields(fmt.Sprint(r.Action, " ", r.Kind, " ", r.Name, " ", r.Detail)), " "))
		}
	})
	take := func() (string, int) {
		mu.Lock()
		defer mu.Unlock()
		defer func() { records, commits = nil, 0 }()
		return strings.Join(records, "; "), commits
	}

	untried := api.Rights()
	for _, c := range auditCases {
		if delete(untried, c.route); c.example == "" {
			continue
		}
		take()
		method, _, _ := strings.Cut(c.route, " ")
		reply := send(method, c.example)
		require.Less(t, reply.Code, 300, "%s: %s", c.example, reply.Body)
		left, stored := take()
		assert.Equal(t, c.records, left, c.example)
		assert.True(t, c.records != "" || stored == 0, "%s has changed something", c.example)
	}
	for route := range untried {
		assert.True(t, strings.HasPrefix(route, "GET "), "%s needs a case in auditCases", route)
	}
}

func (s shared) as(user string) *client.Client {
	c := *s.client
	c.Token = s.tokens[user]
	return &c
}

func (s shared) audit(user string, filter client.AuditFilter) (lines []string) {
	log, err := s.as(user).Audit(s.t.Context(), filter)
	require.NoError(s.t, err)
	for _, r := range log.Records {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(r.User, " ", r.Action, " ", r.Name, " ", r.Detail)))
	}
	return lines
}

func TestAUserSeesTheRecordsOfTheirOwnActionsAndJobs(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", aJob)
	s.expect(201, "bob", "POST /v1/jobs", `{"id": "team-b", "cmd": "true"}`)
	s.expect(403, "bob", "DELETE /v1/jobs/team/a", "")
	s.expect(200, "root", "DELETE /v1/jobs/team/a", "")
	s.expect(200, "ada", "DELETE /v1/jobs/team/a", "") // it has ended, so she has not killed it

	ofAdas := []string{"root kill /team/a", "ada submit /team/a"}
	assert.Equal(t, ofAdas, s.audit("ada-ro", client.AuditFilter{}))
	assert.Equal(t, []string{"bob submit /team-b"}, s.audit("bob", client.AuditFilter{}))
	assert.Equal(t, ofAdas, s.audit("root", client.AuditFilter{Name: "team"}))
	assert.Equal(t, ofAdas[1:], s.audit("root", client.AuditFilter{User: "ada", Action: "submit", Kind: "job"}))
	assert.Empty(t, s.audit("root", client.AuditFilter{Until: time.Now().Add(-time.Hour)}))

	first, err := s.as("ada").Audit(t.Context(), client.AuditFilter{Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, []string{"", "", s.stored("/team/a").ID}, []string{first.Records[0].From, first.Records[0].Token, first.Records[0].Run})
	second, err := s.as("ada").Audit(t.Context(), client.AuditFilter{Limit: 1, Before: first.Next})
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.1", auth.TokenID(s.tokens["ada"])}, []string{second.Records[0].From, second.Records[0].Token})
	assert.Zero(t, second.Next)
	s.expect(400, "ada", "GET /v1/audit?limit=10001", "")
}

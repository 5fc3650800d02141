package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func (s *server) fetchText(path, token string) (status int, body string) {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, s.api.URL()+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(data)
}

func TestMetricsProbesAndJSONLogs(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 4})
	admin, scraper := c.pageToken("ada", "--role", "admin"), c.pageToken("prometheus", "--role", "read-only")
	s := c.serve("--log-format", "json")
	for _, probe := range []string{"/healthz", "/readyz"} {
		await(t, probe, func() bool {
			status, body := s.fetchText(probe, "")
			return status == http.StatusOK && body == "ok\n"
		})
	}
	status, _ := s.fetchText("/metrics", "")
	assert.Equal(t, http.StatusUnauthorized, status)

	s.submitAs(admin, c.app("/unchecked", "true", 1).with("tfmesos.python", []string{"/no/python"}))
	s.awaitJob("/unchecked", "to fail", func(job client.Job) bool { return job.State == client.Failed })
	s.submitAs(admin, c.app("/runs", untilReleased, 3).with("tfmesos.check", "off"), c.app("/waits", "true", 2))
	s.awaitRunning("/runs")
	var scraped string
	for _, line := range []string{
		`mesos_connected 1`, `agents{state="active"} 1`, `gpus{state="held"} 3`, `gpus{state="free"} 1`, `gpus_simulated 4`,
		`owner_gpus{owner="ada"} 3`, `jobs{state="running"} 1`, `jobs{state="failed"} 1`, `tasks{state="queued"} 1`, `queue_jobs 1`,
		`queue_gpus 2`, `launches_total 2`, `queue_wait_seconds_count 2`, `task_start_seconds_count 1`,
		`attempts_ended_total{state="failed"} 1`, `check_failures_total{cause="bad-python"} 1`, `runs_ended_total{state="failed"} 1`,
	} {
		await(t, line, func() bool {
			_, scraped = s.fetchText("/metrics", scraper)
			return strings.Contains(scraped, "\ntfmesos_"+line+"\n")
		}, func() string { return scraped })
	}
	manual := read(t, "..", "docs", "monitoring.md")
	for line := range strings.Lines(scraped) {
		if name, ok := strings.CutPrefix(line, "# TYPE tfmesos_"); ok {
			assert.Contains(t, manual, "`tfmesos_"+strings.Fields(name)[0]+"`")
		}
	}

	// Even the error that stops a second server is JSON.
	second := logEntries(t, c.run(s.args...).expect(2))
	assert.Equal(t, "error", second[len(second)-1]["level"])
	s.stop(syscall.SIGTERM)
	entries := logEntries(t, s.process)
	for _, entry := range entries {
		assert.NotEmpty(t, entry["time"])
		delete(entry, "time")
		delete(entry, "run")
	}
	assert.Contains(t, entries, map[string]any{"level": "info", "msg": "job submitted", "job": "/waits"})
}

func logEntries(t testing.TB, p *process) (entries []map[string]any) {
	for line := range strings.Lines(p.stderr.String()) {
		var entry map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		entries = append(entries, entry)
	}
	return entries
}

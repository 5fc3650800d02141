package cli

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// hostile is a formula, three ways to steer a terminal, a change of direction, and a forged line.
const hostile = "=1+1\x1b[2J\x1b]0;title\a\u009b31m\u202e\r\nforged"

// fill sets every string that can be reached from v to the hostile text, and so covers fields that are yet to come.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(hostile)
	case reflect.Interface:
		v.Set(reflect.ValueOf(hostile))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	}
}

func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem())
	return value
}

// serveAnswers points the commands at a server that gives each route one answer.
func serveAnswers(t *testing.T, answers map[string]any) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := strings.Split(r.URL.Path, "/")[2]
		answer, known := answers[route]
		switch {
		case route == "logs":
			w.Header().Set(client.NextOffsetHeader, "0")
			_, _ = w.Write([]byte("a line\n"))
			return
		case !known:
			w.WriteHeader(http.StatusConflict)
			answer = client.Error{Message: strings.ReplaceAll(hostile, "\n", "")}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(server.Close)
	t.Setenv(cmdutil.ServerEnv, server.URL)
}

func serveHostile(t *testing.T, sweep bool) {
	jobs := filled[client.JobList]()
	job := &jobs.Jobs[0]
	job.State, job.Tasks[0].State, job.Tasks[0].StartedAt = client.Failed, client.TaskFailed, time.Now()
	job.Tasks = append(job.Tasks, job.Tasks[0])
	job.Tasks[1].Index, job.Tasks[1].Reason = 1, "another "+hostile
	job.Service.ReplacedBy = "" // or it would be followed for ever
	if !sweep {
		job.Experiments = nil
	}
	preview := filled[client.Preview]()
	preview.Launches[0].TaskInfo, _ = json.Marshal(filled[map[string][]string]())
	preview.Launches[0].Executor = preview.Launches[0].TaskInfo
	operation := filled[client.Operation]()
	operation.Done = true
	gpus := filled[client.GPUList]()
	serveAnswers(t, map[string]any{
		"jobs": jobs, "retries": jobs, "kills": jobs, "summary": filled[client.JobPage](), "gpus": gpus, "disabled": gpus, "usage": filled[client.Usage](), "previews": preview,
		"pulls": operation, "images": filled[client.StandingList](),
	})
}

func assertText(t *testing.T, output, line string) {
	t.Helper()
	assert.Contains(t, output, "=1+1", "%s shows none of the text", line)
	for printed := range strings.SplitSeq(output, "\n") {
		if strings.ContainsFunc(printed, tty.Steers) {
			t.Errorf("%s printed %q", line, printed)
		}
	}
}

func TestEscapesInAnyFieldStayTextInEveryCommand(t *testing.T) {
	inFolder(t)
	lines := []string{
		"submit good.json", "submit good.json --wait", "submit good.json --dry-run", "run -- true", "tfrun -w 1 -s 0 -- true",
		"ls", "status a --tasks --sort x", "retry a --wait", "logs a -f", "cp a:f . --task 1",
		"gpus", "gpus disable g", "gpus enable g", "gpus release g", "top", "usage", "pull image", "pull --list", "drain h", "undrain h",
	}
	for _, cmd := range newRoot().Commands() {
		if usage := strings.Fields(cmd.Use); len(usage) == 2 && strings.TrimSuffix(usage[1], "...") == "ID" {
			lines = append(lines, cmd.Name()+" a")
		}
	}
	for _, sweep := range []bool{false, true} {
		serveHostile(t, sweep)
		for _, line := range lines {
			_, stdout, stderr := run("", line)
			assertText(t, stdout+stderr, line)
			assert.False(t, strings.Contains(stdout+stderr, "\nforged"), line)
			if !strings.HasPrefix(line, "logs") && !strings.HasPrefix(line, "tfrun") {
				_, stdout, stderr = run("", "--output json "+line)
				assertText(t, stdout+stderr, line)
				assert.True(t, json.Valid([]byte(stdout)), line)
			}
		}
	}
	_, stdout, _ := run("", "ls --output json")
	var list client.JobList
	require.NoError(t, json.Unmarshal([]byte(stdout), &list))
	assert.Equal(t, hostile, list.Jobs[0].Reason, "JSON loses nothing")
}

func TestEscapesInAJobFileStayText(t *testing.T) {
	inFolder(t)
	quoted, _ := json.Marshal(hostile)
	for _, fields := range []string{
		`"cmd": X, "env": {"A": X}, "labels": {X: X}, X: 1, "tfmesos": {"sweep": {"B": [X]}}`,
		`"args": [X], "user": X, "gpus": X, "constraints": [[X, X, X]], "container": {"docker": {"image": X}}, "dependencies": [X]`,
	} {
		require.NoError(t, os.WriteFile("job.json", []byte(`{"id": "a", `+strings.ReplaceAll(fields, "X", string(quoted))+`}`), 0o644))
		for _, line := range []string{"validate", "validate --output json", "convert"} {
			_, stdout, stderr := run("", line+" job.json")
			assertText(t, stdout+stderr, line)
		}
	}
}

func TestFormulasInEveryCSVStayText(t *testing.T) {
	inFolder(t)
	serveHostile(t, true)
	for _, line := range []string{"status a --csv", "usage --csv", "usage --csv --by user"} {
		_, stdout, _ := run("", line)
		assertText(t, stdout, line)
		rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
		require.NoError(t, err)
		for _, cell := range append(rows[0], rows[1]...) {
			assert.Equal(t, strings.Contains(cell, "=1+1"), strings.HasPrefix(cell, "'=1+1") || strings.HasPrefix(cell, "metrics.=1+1"), "%s: %q", line, cell)
		}
	}
}

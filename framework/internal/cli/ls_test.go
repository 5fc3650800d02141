package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine/enginetest"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// serveSweep points the commands at a server with one queued sweep of 200 parameters. It returns the count of the bytes in its answers.
func serveSweep(t testing.TB, experiments int) *atomic.Int64 {
	spec := job.Spec{ID: "/sweep", Sweep: &job.Sweep{}, Roles: []job.Role{{Name: "worker", Instances: 1}}}
	params := make([]job.Param, 200)
	for i := range params {
		params[i] = job.Param{Name: fmt.Sprint("P", i), Value: "1"}
	}
	var stored msg.Snapshot
	for i := range experiments {
		stored.Runs = append(stored.Runs, &job.Run{
			ID: fmt.Sprint("r", i), Seq: uint64(i + 1), Submission: "r0", Experiment: i, Params: params, Spec: spec, Tasks: spec.NewTasks(),
		})
	}
	e := enginetest.New(stored)
	handler := (&api.Server{Control: control.New(control.Config{Rules: control.Rules{MaxRequestRate: 1 << 30}}, e, stored)}).Handler()
	go e.Run(t.Context()) //nolint:errcheck // it ends with the test

	var sent atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(countingWriter{w, &sent}, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv(cmdutil.ServerEnv, server.URL)
	return &sent
}

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

var listings = []string{"ls", "__complete status /s"}

func TestLsAndCompletionFetchNoExperiment(t *testing.T) {
	inFolder(t)
	sent := serveSweep(t, 2000)
	for _, line := range listings {
		_, stdout, _ := run("", line)
		assert.Regexp(t, `/sweep\s+queued`, stdout)
		assert.Less(t, sent.Swap(0), int64(1000), line)
	}
	_, stdout, _ := run("", "ls")
	assert.Regexp(t, `0/2000 .* experiments: 2000 queued; the next: \w`, stdout)
}

// BenchmarkLs measures the command and the server together.
func BenchmarkLs(b *testing.B) {
	for _, experiments := range []int{10, 1000, 10_000} {
		for _, line := range listings {
			b.Run(fmt.Sprint(strings.Trim(strings.Fields(line)[0], "_"), "/", experiments), func(b *testing.B) {
				sent := serveSweep(b, experiments)
				b.ReportAllocs()
				for b.Loop() {
					code, _, stderr := run("", line)
					require.Zero(b, code, stderr)
				}
				b.ReportMetric(float64(sent.Load())/float64(b.N), "B-sent/op")
			})
		}
	}
}

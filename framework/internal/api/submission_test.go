package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// parseSent returns what a server reads of what the client sends.
func parseSent(t *testing.T, file string, options client.SubmitOptions) (parsed spec.Result, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sub spec.Submission
		if sub, err = readSubmission(r); err == nil {
			parsed, err = serverWith(spec.Settings{}).parseJobs(auth.Operator, sub, r.URL.RawQuery)
		}
		_, _ = io.WriteString(w, `{"jobs": []}`)
	}))
	c, newErr := client.New(server.URL)
	require.NoError(t, newErr)
	_, sendErr := c.SubmitWith(t.Context(), "job.json", []byte(file), options)
	server.Close()
	require.NoError(t, sendErr)
	return parsed, err
}

func sweeping(path string) string {
	return `{"id": "a", "cmd": "true", "tfmesos": {"sweep": ` + strconv.Quote(path) + `}}`
}

func TestSweepFilesAndFlagsArriveAsSent(t *testing.T) {
	const name = "../größe \"1\"\r\n.csv"
	parsed, err := parseSent(t, sweeping(name), client.SubmitOptions{
		Files: map[string][]byte{name: []byte("\xff\xfeA\x00\n\x001\x00")}, Set: []string{"B=a&b; c"}, MaxParallel: 2,
	})
	require.NoError(t, err)
	assert.Equal(t, &job.Sweep{Sets: [][]job.Param{{{Name: "A", Value: "1"}, {Name: "B", Value: "a&b; c"}}}, MaxParallel: 2}, parsed.Jobs[0].Sweep)

	parsed, err = parseSent(t, string(plainJob.Data), client.SubmitOptions{Sweep: &client.File{Name: "s.csv", Data: []byte("A\n1\n2")}, Array: 3})
	require.NoError(t, err)
	assert.Len(t, parsed.Jobs[0].Sweep.Sets, 6)
}

func TestAServerOpensNoSweepFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.csv")
	require.NoError(t, os.WriteFile(path, []byte("A\n1\n"), 0o644))
	_, err := parseSent(t, sweeping(path), client.SubmitOptions{})
	assert.ErrorContains(t, err, "a server opens no file")
}

func TestBodiesThatAreRefused(t *testing.T) {
	part := func(name, text string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n" + text + "\r\n"
	}
	const mixed, end = "multipart/mixed; boundary=b", "--b--\r\n"
	file := part("job", string(plainJob.Data))
	for _, tc := range []struct {
		kind, body string
		status     int
		says       string
	}{
		{"multipart/form-data; boundary=b", file + end, 415, "application/json"},
		{"application/x-www-form-urlencoded", string(plainJob.Data), 415, "application/json"},
		{"multipart/mixed", file + end, 400, "boundary"},
		{mixed, file, 400, "cannot read"},
		{mixed, part("sweep", "A\n1") + end, 400, `no part named "job"`},
		{mixed, file + file + end, 400, "unknown or repeated"},
		{mixed, file + part("swep", "") + end, 400, `"swep"`},
		{mixed, file + part("sweep", strings.Repeat("a", maxPartsSize)) + end, 413, "32 MiB"},
	} {
		r := httptest.NewRequest(http.MethodPost, "/v1/jobs", strings.NewReader(tc.body))
		r.Header.Set("Content-Type", tc.kind)
		_, err := readSubmission(r)
		require.ErrorContains(t, err, tc.says)
		assert.Equal(t, tc.status, ToError(err).Status, tc.says)
	}
}

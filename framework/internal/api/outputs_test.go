package api_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestOutputsAreForTheOwnerAndAdmins(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "page.html"), []byte("0123456789"), 0o644))
	require.NoError(t, os.Symlink("..", filepath.Join(dir, "up")))
	s := serveUsers(t, &api.Server{}, &job.Run{
		ID: "1", Spec: job.Spec{ID: "/a", Owner: "ada", Roles: []job.Role{{}}}, OutputDir: dir, Result: &job.Result{State: job.Succeeded, At: time.Now()},
	})
	for _, route := range []string{"outputs", "output-files", "output-archives"} {
		s.expect(401, "nobody", "GET /v1/"+route+"/a?path=page.html", "")
		s.expect(403, "bob", "GET /v1/"+route+"/a?path=page.html", "")
		s.expect(404, "ada", "GET /v1/"+route+"/a?path=none", "")
		for _, query := range []string{"path=../x", "path=/etc/hostname", "path=up/x", "experiment=0"} {
			s.expect(400, "ada", "GET /v1/"+route+"/a?"+query, "")
		}
	}
	s.expect(403, "bob", "DELETE /v1/outputs/a", "")
	s.expect(400, "ada", "DELETE /v1/outputs/a?path=page.html", "")

	s.client.Token = s.tokens["root"]
	file, err := s.client.OutputFile(t.Context(), client.OutputRef{ID: "/a"}, "page.html")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	list, err := s.client.Outputs(t.Context(), client.OutputRef{ID: "/a"}, "", "")
	require.NoError(t, err)
	for version, want := range map[string]string{list.Entries[0].Version: "789", "earlier": "0123456789"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.client.URL()+"/v1/output-files/a?path=page.html", nil)
		require.NoError(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + s.tokens["ada"]}, "Range": {"bytes=7-"}, "If-Range": {`"` + version + `"`}}
		res, err := s.client.HTTP.Do(req)
		require.NoError(t, err)
		text, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Equal(t, []string{want, "application/octet-stream"}, []string{string(text), res.Header.Get("Content-Type")})
	}

	s.expect(200, "ada", "DELETE /v1/outputs/a", "")
	s.expect(410, "ada", "GET /v1/output-archives/a", "")
	assert.NoDirExists(t, dir)
}

package api_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

func TestAJobNamesOnlyAStoredUpload(t *testing.T) {
	c, _ := serve(t, "")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.py"), nil, 0o600))
	archive, err := upload.Options{}.Pack(dir)
	require.NoError(t, err)
	stored, err := c.Upload(t.Context(), archive.Data)
	require.NoError(t, err)

	for _, id := range []string{strings.Repeat("0", 64), "./" + stored.ID} {
		_, err = c.SubmitWith(t.Context(), "a.json", []byte(aJob), client.SubmitOptions{Upload: id})
		assert.ErrorContains(t, err, "there is no upload")
	}
	_, err = c.SubmitWith(t.Context(), "a.json", []byte(aJob), client.SubmitOptions{Upload: stored.ID})
	assert.NoError(t, err)
}

func TestToKnowAnUploadsIDGivesNoRightToIt(t *testing.T) {
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	s, dir := serveUsersUnder(t, control.Config{Uploads: uploads}, &api.Server{Uploads: uploads}), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.py"), nil, 0o600))
	archive, err := upload.Options{}.Pack(dir)
	require.NoError(t, err)
	_, stored := request(t, s.client, "POST /v1/uploads", string(archive.Data), "Content-Type", client.UploadType, "Authorization", "Bearer "+s.tokens["ada"])

	submit := fmt.Sprint("POST /v1/jobs?upload=", stored["id"])
	assert.Contains(t, s.expect(400, "bob", submit, aJob), "there is no upload")
	s.expect(201, "ada", submit, aJob)
}

func TestUploadsThatAreRefused(t *testing.T) {
	c, _ := serve(t, "")
	for kind, want := range map[string]int{
		"text/plain": http.StatusUnsupportedMediaType, "multipart/form-data": http.StatusUnsupportedMediaType, client.UploadType: http.StatusBadRequest,
	} {
		status, _ := request(t, c, "POST /v1/uploads", "not an archive", "Content-Type", kind)
		assert.Equal(t, want, status, kind)
	}
}

func TestALargeUploadHearsOfAWrongToken(t *testing.T) {
	c, _ := serve(t, "secret")
	_, err := c.Upload(t.Context(), make([]byte, 64<<20))
	assert.ErrorContains(t, err, "the token is missing or wrong")
}

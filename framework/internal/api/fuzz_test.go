package api

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// FuzzSubmission holds that a bad request is always blamed on its sender.
func FuzzSubmission(f *testing.F) {
	const aJob = `{"id": "a", "cmd": "true"}`
	f.Add("application/json", "image=tf&volume=/a:/b:ro&dockerParameter=env=A=1&set=LR=1,2&maxParallel=1", "Basic YTpi", []byte(aJob))
	f.Add(client.PartsType+"; boundary=b", "array=2", "token=a",
		[]byte("--b\r\nContent-Disposition: form-data; name="+client.JobPart+"\r\n\r\n"+aJob+"\r\n--b--\r\n"))
	f.Fuzz(func(t *testing.T, kind, query, authorization string, body []byte) {
		r := httptest.NewRequest(http.MethodPost, "/v1/jobs", bytes.NewReader(body))
		r.Header.Set("Content-Type", kind)
		r.Header.Set("Authorization", authorization)
		require.LessOrEqual(t, len(token(r)), len(authorization))
		submission, err := readSubmission(r)
		if err == nil {
			_, err = serverWith(spec.Settings{}).parseJobs(auth.Operator, submission, query)
		}
		if err != nil {
			require.Less(t, ToError(err).Status, http.StatusInternalServerError, err)
		}
	})
}

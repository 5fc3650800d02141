package api_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
)

func TestOnlyAnAdminRunsACheckOnEveryGPU(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	for line, body := range map[string]string{"POST /v1/examinations": aJob, "POST /v1/examinations/full": ""} {
		assert.Contains(t, s.expect(403, "bob", line, body), "only an admin may run a check on every GPU")
	}
}

func TestAShortTokenIsNotCheckedForAnAddressThatGuesses(t *testing.T) {
	for token, want := range map[string]int{"short": http.StatusTooManyRequests, "long-enough-not-to-be-guessed": http.StatusOK} {
		c, _ := start(t, control.Config{Rules: control.Rules{MaxRequestRate: 1}})
		handler := (&api.Server{Keyring: auth.NewKeyring(token), Control: c}).Handler()
		send := func(token string) int {
			r, reply := httptest.NewRequest(http.MethodGet, "/v1/session", nil), httptest.NewRecorder()
			r.Header.Set("Authorization", "Bearer "+token)
			handler.ServeHTTP(reply, r)
			return reply.Code
		}
		assert.Equal(t, http.StatusOK, send(token))
		codes := map[int]bool{}
		for range 3 { // a pause of the machine may give the address one more request
			for i := 0; i < 1000 && send("wrong") != http.StatusTooManyRequests; i++ {
				continue
			}
			codes[send(token)] = true
		}
		assert.True(t, codes[want], token)
	}
}

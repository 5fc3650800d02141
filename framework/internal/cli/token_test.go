package cli

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestTokensAreMadeListedAndRevoked(t *testing.T) {
	inFolder(t)
	code, stdout, _ := run("", "token create ada --run-as ada:1000:100 --expires 1h -o json")
	require.Equal(t, cmdutil.ExitOK, code)
	var made struct {
		ID, Token            string
		RunAs                *job.Account
		CreatedAt, ExpiresAt time.Time
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &made))
	assert.Equal(t, &job.Account{Name: "ada", IDs: "1000:100"}, made.RunAs)
	assert.Equal(t, time.Hour, made.ExpiresAt.Sub(made.CreatedAt))

	_, stdout, _ = run("", "token ls")
	assert.Regexp(t, made.ID+` +ada +user +ada 1000:100 `, stdout)
	assert.NotContains(t, stdout, made.Token)
	for line, says := range map[string]string{
		"token create ../ada":                "cannot name a user",
		"token create ada --role root":       "read-only, user or admin",
		"token create ada --run-as ada:ada":  "two numbers",
		"token create ada --run-as=":         "no account",
		"token create ada --expires 0":       "such as 720h",
		"token revoke bob":                   "no token with the id or user",
		"token revoke ada --data /not/there": "with its --data",
		"serve --listen 0.0.0.0:0 --data x":  "needs a token",
		"serve --tls-cert good.json":         "go together",
		"ls --server-ca good.json":           "no certificate in PEM",

		"serve --tls-cert good.json --tls-key good.json": "are not a certificate and its key",
	} {
		code, _, stderr := run("", line)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
	code, _, _ = run("", "token revoke ada")
	assert.Equal(t, cmdutil.ExitOK, code)
	_, stdout, _ = run("", "token ls -o json")
	assert.JSONEq(t, `{"tokens": []}`, stdout)
}

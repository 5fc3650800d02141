package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplacedLoginsKeepTheVariablesThatWereTaken(t *testing.T) {
	t.Setenv("TEST_PASSWORD", "hunter2")
	broken := Source{Username: "ada", PasswordEnv: "TEST_UNSET"}
	first := New(map[string]Source{"a.test": {Username: "ada", PasswordEnv: "TEST_PASSWORD"}, "broken.test": broken}, "")
	next := first.Replaced(map[string]Source{"b.test": {Username: "bob", PasswordEnv: "TEST_PASSWORD"}, "broken.test": broken}, "")
	require.NoError(t, next.CheckNew(first), "one that was broken before holds up no reload")
	login, err := next.For(t.Context(), "b.test/tf")
	require.NoError(t, err)
	assert.Equal(t, "hunter2", login.GetPassword())
	require.ErrorContains(t, next.Replaced(map[string]Source{"c.test": broken}, "").CheckNew(next), "the login for c.test: the variable")
}

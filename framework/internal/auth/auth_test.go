package auth

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

func create(t testing.TB, file File, record Token) string {
	token, err := file.Create(&record)
	require.NoError(t, err)
	return token
}

func TestAKeyringFollowsItsFile(t *testing.T) {
	file, keyring := File(filepath.Join(t.TempDir(), "data", FileName)), NewKeyring("")
	var warnings []error
	require.NoError(t, keyring.Follow(file, func(err error) { warnings = append(warnings, err) }))
	assert.False(t, keyring.Required())

	account := &job.Account{Name: "ada", IDs: "1000:100"}
	ada, bob := create(t, file, Token{User: "ada", Role: User, RunAs: account}), create(t, file, Token{User: "bob", Role: Reader})
	expired := create(t, file, Token{User: "eve", Role: Admin, ExpiresAt: time.Now()})
	// As an old file, which is not read at each request.
	require.NoError(t, os.Chtimes(string(file), time.Time{}, time.Now().Add(-time.Hour)))
	assert.Equal(t, Identity{User: "ada", Role: User, RunAs: account}, keyring.Identify(ada))
	for _, wrong := range []string{"", expired, hash(ada), ada + " "} {
		assert.Zero(t, keyring.Identify(wrong))
	}
	stored, err := os.ReadFile(string(file))
	require.NoError(t, err)
	assert.NotContains(t, string(stored), ada[len(prefix):])

	_, err = file.Revoke(hash(ada)[:12])
	require.NoError(t, err)
	assert.Zero(t, keyring.Identify(ada))
	assert.Equal(t, "bob", keyring.Identify(bob).User)

	require.NoError(t, os.WriteFile(string(file), []byte("{"), 0o600))
	assert.Zero(t, keyring.Identify(bob))
	assert.Zero(t, keyring.Identify(bob))
	require.Len(t, warnings, 1)
	_, err = file.Create(&Token{User: "bob", Role: User})
	require.ErrorContains(t, err, "is damaged", "a damaged file is not replaced")
	require.ErrorContains(t, NewKeyring("").Follow(file, nil), "is damaged")

	require.NoError(t, os.Remove(string(file)))
	assert.True(t, keyring.Required(), "losing the file does not open the server")
}

func TestCommandsAtOnceLoseNoToken(t *testing.T) {
	file := File(filepath.Join(t.TempDir(), FileName))
	var commands sync.WaitGroup
	for i := range 8 {
		commands.Go(func() {
			_, err := file.Create(&Token{User: fmt.Sprint("user", i), Role: User})
			assert.NoError(t, err)
		})
	}
	commands.Wait()
	tokens, err := file.Read()
	require.NoError(t, err)
	assert.Len(t, tokens, 8)
}

func TestNobodyOwnsTheOperatorsJobs(t *testing.T) {
	for _, who := range []Identity{{}, {Role: User}, {User: "ada", Role: User}} {
		require.ErrorIs(t, who.CheckJob(Own, Ownership{Job: "/a"}), refusal.Forbidden)
	}
	assert.NoError(t, Identity{User: "root", Role: Admin}.CheckJob(Own, Ownership{Job: "/a", Owner: "ada"}))
}

func FuzzTokensFile(f *testing.F) {
	good, err := json.Marshal(fileFormat{Tokens: []Token{{SHA256: hash("a"), User: "ada", Role: User, RunAs: &job.Account{IDs: "1:1"}}}})
	require.NoError(f, err)
	f.Add(good)
	f.Add([]byte(`{"tokens": [{"user": "../x", "role": "admin"}, null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, _ := parse(data)
		for _, token := range file.Tokens {
			require.NotEmpty(t, token.ID())
			require.NotEmpty(t, token.Role)
			require.True(t, filepath.IsLocal(token.User) && filepath.Base(token.User) == token.User && token.User != ".", token.User)
		}
	})
}

func TestAKeyringThatLosesTheOperatorsTokenStaysClosed(t *testing.T) {
	keyring := NewKeyring("first")
	keyring.SetOperator("")
	assert.True(t, keyring.Required())
	assert.Zero(t, keyring.Identify("first"))
	assert.Zero(t, keyring.Identify(""))
}
